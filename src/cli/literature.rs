//! The literature-review benchmark.

use sqlx::PgPool;

use super::output::Output;
use crate::config::Config;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Literature {}

impl Literature {
    pub async fn run(self, _: &PgPool, _: &Config, _: Output) -> Result<()> {
        match self {}
    }
}
