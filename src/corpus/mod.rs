//! Projects and what is labelled in them: papers, reviews, error types, guidelines and usage terms.

pub mod documents;
pub mod embeddings;
pub mod evidence;
pub mod fetching;
pub mod guidelines;
pub mod openreview;
pub mod origins;
pub mod pasted;
pub mod projects;
pub mod reading;
pub mod removal;
pub mod review_table;
pub mod reviewcritique;
pub mod sources;
pub mod store;
pub mod submissions;
pub mod taxonomy;
pub mod terms;
