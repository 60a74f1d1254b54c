//! Measuring how well a system finds the deficient sentences of reviews.

pub mod leaderboard;
pub mod predictions;
pub mod replies;
pub mod review_form;
pub mod runs;
pub mod scoring;
