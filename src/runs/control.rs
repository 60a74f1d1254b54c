//! Pausing, cancelling, resuming and archiving. Each change outdates the attempt, which makes its job stop.

use serde::Deserialize;
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Kind, Run, models};
use crate::accounts::{Access, audit};
use crate::corpus::{projects, removal};
use crate::db::queue::{self, Attempt};
use crate::error::{Error, Result};

pub async fn require_own(db: &PgPool, access: &Access, id: Uuid) -> Result<Run> {
    Some(super::get(db, access, id).await?)
        .filter(|run| run.own)
        .ok_or_else(|| Error::forbidden("Only an admin or whoever started a run can change it."))
}

/// Calls in flight still end, and their replies are stored.
pub async fn pause(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    stop(db, access, id, "paused").await
}

pub async fn cancel(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    stop(db, access, id, "cancelled").await
}

async fn stop(db: &PgPool, access: &Access, id: Uuid, status: &str) -> Result<()> {
    require_own(db, access, id).await?;
    let stopped = sqlx::query!(
        "update runs set status = $2, attempt = attempt + 1, error = null, finished_at = now()
         where id = $1 and status in ('queued', 'running', 'paused') returning id",
        id,
        status
    );
    stopped.fetch_optional(db).await?.map(drop).ok_or_else(|| Error::conflict("This run has ended already."))
}

#[derive(Default, Deserialize, ToSchema)]
pub struct Resumption {
    /// A new spending cap.
    pub cap: Option<f64>,
}

pub async fn resume(db: &PgPool, access: &Access, id: Uuid, resumption: &Resumption) -> Result<()> {
    require_own(db, access, id).await?;
    models::check_amount("spending cap", resumption.cap)?;
    let mut tx = db.begin().await?;
    go_on(&mut tx, access, id, resumption.cap).await?.ok_or_else(|| {
        Error::conflict("Only a run that is paused, has failed or was cancelled, or has failed calls, can go on.")
    })?;
    Ok(tx.commit().await?)
}

/// Begins a new attempt, if the run has stopped short.
pub(super) async fn go_on(
    tx: &mut PgConnection,
    access: &Access,
    id: Uuid,
    cap: Option<f64>,
) -> Result<Option<Attempt>> {
    // A command takes over at once from an earlier one. If that is still alive, it stops.
    let run = sqlx::query!(
        r#"update runs r set status = 'queued', attempt = attempt + 1, error = null, finished_at = null, seen_at = now(),
                             cap = coalesce($2, cap), by_command = $3
           where id = $1 and not archived and (run_status(r) in ('paused', 'failed', 'cancelled') or $3 and status <> 'done'
                                               or status = 'done' and (usage -> 'failed')::int > 0)
           returning attempt, kind as "kind: Kind""#,
        id,
        cap,
        access.user.is_none()
    );
    let Some(run) = run.fetch_optional(&mut *tx).await? else { return Ok(None) };
    let attempt = Attempt { id, attempt: run.attempt };
    if access.user.is_some() {
        queue::enqueue(tx, run.kind.task(), attempt).await?;
    }
    Ok(Some(attempt))
}

/// Stops a run, and takes it off the lists and leaderboards. Its inputs, replies and scores are kept.
/// Reviews that it wrote go, unless someone has been assigned them.
pub async fn archive(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    require_own(db, access, id).await?;
    let mut tx = db.begin().await?;
    projects::lock(&mut tx, access.project.id).await?;
    sqlx::query!(
        "update runs set archived = true, attempt = attempt + 1,
                         status = case when status in ('done', 'failed') then status else 'cancelled' end where id = $1",
        id
    )
    .execute(&mut *tx)
    .await?;
    removal::remove_written(&mut tx, id).await?;
    audit::record(&mut *tx, access, None, "Archived a run").await?;
    Ok(tx.commit().await?)
}
