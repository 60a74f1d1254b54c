//! Measuring how well a system finds the deficient sentences of reviews.

pub mod leaderboard;
pub mod predictions;
pub mod runs;
pub mod scoring;
