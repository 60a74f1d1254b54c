//! Human against generated reviews.

use crate::error::{Error, Result};
use crate::runs::Job;

pub async fn execute(_: Job) -> Result<()> {
    Err(Error::invalid("Analyses cannot be run yet."))
}
