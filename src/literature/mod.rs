//! The literature-review benchmark.

use crate::error::{Error, Result};
use crate::runs::Job;
use crate::runs::prompts::Purpose;

pub const PROMPTS: &[Purpose] = &[];

pub async fn execute(_: Job) -> Result<()> {
    Err(Error::invalid("The literature benchmark cannot be run yet."))
}
