//! Second Read: blind expert labelling of peer reviews, and leaderboards of language models against the labels.
//!
//! `docs/architecture.md` maps the modules. Each uses only those in the groups below its own.

pub mod cli;
pub mod demo;
pub mod jobs;
pub mod web;

pub mod analysis;
pub mod critique;
pub mod literature;

pub mod report;
pub mod runs;

pub mod annotation;

pub mod accounts;
pub mod corpus;

pub mod encoders;
pub mod llm;
pub mod metrics;
pub mod scholar;
pub mod text;

pub mod config;
pub mod db;
pub mod error;
pub mod outside;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() }
}
