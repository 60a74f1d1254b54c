//! Who did what. An entry never holds a label or an origin.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{PgExecutor, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Access, Role, User, blindness, users};
use crate::db::paging::{Listing, Paged};
use crate::error::Result;

pub async fn record(db: impl PgExecutor<'_>, access: &Access, paper: Option<Uuid>, action: &str) -> Result<()> {
    write(db, Some(access.project.id), access.user.as_ref(), paper, action).await
}

pub async fn record_for_site(db: impl PgExecutor<'_>, actor: Option<&User>, action: &str) -> Result<()> {
    write(db, None, actor, None, action).await
}

pub(super) async fn write(
    db: impl PgExecutor<'_>,
    project: Option<i64>,
    actor: Option<&User>,
    paper: Option<Uuid>,
    action: &str,
) -> Result<()> {
    let actor = actor.map(|user| user.id);
    sqlx::query!(
        "insert into audit_log (project_id, user_id, paper_id, action) values ($1, $2, $3, $4)",
        project,
        actor,
        paper,
        action
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub struct AuditEntry {
    pub at: DateTime<Utc>,
    /// Null for the command line.
    pub person: Option<String>,
    pub action: String,
    pub paper: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditLog {
    pub entries: Paged<AuditEntry>,
    pub withheld_papers: usize,
}

pub async fn of_project(db: &PgPool, access: &Access, listing: &Listing) -> Result<AuditLog> {
    access.require(Role::Admin)?;
    read(db, Some(access.project.id), &blindness::withheld(db, access).await?, listing).await
}

pub async fn of_site(db: &PgPool, actor: &User, listing: &Listing) -> Result<AuditLog> {
    users::require_site_admin(Some(actor))?;
    read(db, None, &[], listing).await
}

async fn read(db: &PgPool, project: Option<i64>, withheld: &[Uuid], listing: &Listing) -> Result<AuditLog> {
    let entries = sqlx::query_as!(
        AuditEntry,
        r#"select l.at, u.name as "person?", l.action, p.title as "paper?"
           from audit_log l left join users u on u.id = l.user_id left join papers p on p.id = l.paper_id
           where (l.project_id = $1 or $1 is null and l.project_id is null) and (l.paper_id is null or l.paper_id <> all ($2))
             and strpos(lower(concat_ws(' ', u.name, l.action, p.title)), lower($3)) > 0
           order by l.id desc limit $4 offset $5"#,
        project,
        withheld,
        listing.search(),
        Listing::LIMIT,
        listing.offset()
    );
    Ok(AuditLog { entries: listing.paged(entries.fetch_all(db).await?), withheld_papers: withheld.len() })
}
