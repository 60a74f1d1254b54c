//! Human validation of the reference checker.

use sqlx::PgPool;

use crate::accounts::Access;
use crate::error::Result;

/// Whatever shows a reference's verdict or a model's reference list calls this first.
pub async fn require_open(_: &PgPool, _: &Access) -> Result<()> {
    Ok(())
}
