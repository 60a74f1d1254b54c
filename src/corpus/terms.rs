//! Usage terms of the data in a project. They are shown with it and go into every export.

use serde::{Deserialize, Serialize};
use sqlx::{PgExecutor, PgPool};
use utoipa::ToSchema;

use crate::accounts::{Access, Role, audit};
use crate::error::{Result, required};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Terms {
    pub text: String,
    /// Whether the data may be shown to a model as an example. Terms forbid it unless they say so here.
    #[serde(default)]
    pub allows_prompt_examples: bool,
}

pub async fn list(db: impl PgExecutor<'_>, project: i64) -> Result<Vec<Terms>> {
    let terms = sqlx::query_as!(
        Terms,
        "select text, allows_prompt_examples from usage_terms where project_id = $1 order by id",
        project
    );
    Ok(terms.fetch_all(db).await?)
}

/// Terms are never removed, and the same text is stored once.
pub async fn store(db: impl PgExecutor<'_>, project: i64, terms: &Terms) -> Result<()> {
    sqlx::query!(
        "insert into usage_terms (project_id, text, allows_prompt_examples) values ($1, $2, $3) on conflict do nothing",
        project,
        required("text of the usage terms", &terms.text, 100_000)?.replace("\r\n", "\n"),
        terms.allows_prompt_examples
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn add(db: &PgPool, access: &Access, terms: &Terms) -> Result<()> {
    access.require(Role::Admin)?;
    store(db, access.project.id, terms).await?;
    audit::record(db, access, None, "Added usage terms").await
}
