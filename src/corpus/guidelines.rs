//! The instructions for annotators. Every edit is a new version, and a label records the one it was made under.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor, PgPool};
use utoipa::ToSchema;

use super::projects;
use crate::accounts::{Access, Role, audit};
use crate::error::{Error, Result, required};
use crate::text::markdown;

pub const DEFAULT: &str = include_str!("default_guidelines.md");

#[derive(Serialize, ToSchema)]
pub struct Guidelines {
    pub version: i32,
    pub latest_version: i32,
    pub created_at: DateTime<Utc>,
    /// Markdown.
    pub text: String,
    pub html: String,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Version {
    /// By default the latest.
    pub version: Option<i32>,
}

/// One version, or the latest.
pub async fn read(db: impl PgExecutor<'_>, access: &Access, version: Option<i32>) -> Result<Guidelines> {
    let row = sqlx::query!(
        r#"select version, latest as "latest!", created_at, text
           from guidelines, (select max(version) as latest from guidelines where project_id = $1) newest
           where project_id = $1 and version = coalesce($2, latest)"#,
        access.project.id,
        version
    );
    let row = row.fetch_optional(db).await?.ok_or_else(|| Error::not_found("version"))?;
    let html = markdown::document(&row.text);
    Ok(Guidelines {
        version: row.version,
        latest_version: row.latest,
        created_at: row.created_at,
        text: row.text,
        html,
    })
}

#[derive(Deserialize, ToSchema)]
pub struct GuidelinesEdit {
    pub text: String,
    /// The latest version when the edit began.
    pub version: i32,
}

pub async fn edit(db: &PgPool, access: &Access, edit: &GuidelinesEdit) -> Result<()> {
    access.require(Role::Admin)?;
    let text = required("text", &edit.text, 100_000)?;
    let mut tx = db.begin().await?;
    projects::lock(&mut tx, access.project.id).await?;
    let latest = read(&mut *tx, access, None).await?;
    if latest.text.trim() == text {
        return Ok(());
    }
    if latest.version != edit.version {
        return Err(Error::conflict(
            "Someone saved a newer version meanwhile. Copy your text, reload, and merge the two.",
        ));
    }
    add(&mut tx, access, text).await?;
    audit::record(&mut *tx, access, None, &format!("Saved version {} of the guidelines", latest.version + 1)).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn add(tx: &mut PgConnection, access: &Access, text: &str) -> Result<()> {
    sqlx::query!(
        "insert into guidelines (project_id, version, text, user_id)
         select $1, coalesce(max(version), 0) + 1, $2, $3 from guidelines where project_id = $1",
        access.project.id,
        text,
        access.user_id()
    )
    .execute(tx)
    .await?;
    Ok(())
}
