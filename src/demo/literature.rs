//! The demo's literature project.

use sqlx::PgPool;

use crate::accounts::Access;
use crate::config::Config;
use crate::error::Result;

/// `people` are the demo's, with their roles in its other project.
pub async fn build(_: &PgPool, _: &Config, _people: &[Access]) -> Result<()> {
    Ok(())
}
