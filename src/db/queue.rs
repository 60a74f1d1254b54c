//! Adding jobs to the queue. `jobs` runs them.

use serde_json::json;
use sqlx::PgConnection;

use crate::error::Result;

pub const SCHEMA: &str = "graphile_worker";
pub const MOST_ATTEMPTS: i32 = 5;

/// The payload of a job that works on a row of ours. Cancelling or restarting the work outdates the attempt.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Attempt {
    pub id: uuid::Uuid,
    pub attempt: i32,
}

/// Call it in the transaction that causes the job, so that both happen or neither does.
pub async fn enqueue(tx: &mut PgConnection, task: &str, payload: impl serde::Serialize) -> Result<()> {
    // Unchecked, as the queue's schema is not among our migrations.
    sqlx::query("select from graphile_worker.add_job($1, $2::json, max_attempts => $3)")
        .bind(task)
        .bind(json!(payload))
        .bind(MOST_ATTEMPTS)
        .execute(tx)
        .await?;
    Ok(())
}
