//! Creating a project, and its settings.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor, PgPool};
use utoipa::ToSchema;

use super::{guidelines, taxonomy};
use crate::accounts::access::ProjectKind;
use crate::accounts::{Access, Project, Role, User, audit, members, users};
use crate::error::{Error, Result, limited, required};

#[derive(Deserialize, ToSchema)]
pub struct NewProject {
    /// Lower-case letters, digits, `-` and `_`. It names the project in addresses and commands.
    pub slug: String,
    pub name: String,
    #[serde(default)]
    pub kind: ProjectKind,
}

pub async fn create(tx: &mut PgConnection, actor: Option<&User>, new: &NewProject) -> Result<Access> {
    users::require_site_admin(actor)?;
    let slug = required("short name", &new.slug, 60)?;
    if !slug.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')) {
        return Err(Error::invalid("A project's short name holds only lower-case letters, digits, \"-\" and \"_\"."));
    }
    let project = sqlx::query_as!(
        Project,
        r#"insert into projects (slug, name, kind) values ($1, $2, $3) returning id, slug, name, kind as "kind: ProjectKind", demo"#,
        slug,
        name(&new.name)?,
        new.kind as _
    );
    let access = Access::new(project.fetch_one(&mut *tx).await?, actor.cloned(), Vec::new());
    if let Some(actor) = actor {
        members::grant(tx, access.project.id, actor.id, &[Role::Admin]).await?;
    }
    taxonomy::add_defaults(tx, access.project.id).await?;
    guidelines::add(tx, &access, guidelines::DEFAULT).await?;
    audit::record(tx, &access, None, "Created the project").await?;
    Ok(access)
}

/// On one line, as it goes into mail subjects.
fn name(name: &str) -> Result<String> {
    Ok(required("project's name", name, 200)?.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Makes changes that number or deduplicate things in a project take turns. It blocks no reader and no save.
pub async fn lock(tx: &mut PgConnection, project: i64) -> Result<()> {
    sqlx::query!("select from projects where id = $1 for no key update", project).execute(tx).await?;
    Ok(())
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Settings {
    pub name: String,
    /// 1 to 5. A change applies to the bundles that have had no annotator yet.
    pub annotators_per_bundle: i16,
    /// The most papers that someone can claim or be auto-assigned in seven days.
    pub weekly_quota: Option<i32>,
    /// Days from an assignment to its due date.
    pub days_to_label: Option<i32>,
    #[serde(default)]
    pub require_practice: bool,
    /// People agree to it when they accept an invitation.
    #[serde(default)]
    pub consent_text: String,
    /// Papers may go only to models on your own machines. Left out, it stays as it is.
    pub forbid_hosted: Option<bool>,
    /// The most runs that a researcher can have scored in 24 hours.
    pub daily_submissions: Option<i32>,
}

pub async fn settings(db: impl PgExecutor<'_>, access: &Access) -> Result<Settings> {
    access.require(Role::Admin)?;
    Ok(sqlx::query_as!(
        Settings,
        r#"select name, annotators_per_bundle, weekly_quota, days_to_label, require_practice, consent_text,
                  forbid_hosted as "forbid_hosted?", daily_submissions from projects where id = $1"#,
        access.project.id
    )
    .fetch_one(db)
    .await?)
}

pub async fn configure(db: &PgPool, access: &Access, settings: &Settings) -> Result<()> {
    access.require(Role::Admin)?;
    let mut tx = db.begin().await?;
    let practice = sqlx::query!("select id from bundles where project_id = $1 and practice limit 1", access.project.id);
    if settings.require_practice && practice.fetch_optional(&mut *tx).await?.is_none() {
        return Err(Error::conflict(
            "Nobody could start work: first offer a final bundle for practice, on its page under Papers.",
        ));
    }
    sqlx::query!(
        "with resized as (
             update bundles set slots = $3 where project_id = $1 and state = 'open' and not fixed
                and $3 <> (select annotators_per_bundle from projects where id = $1)
         )
         update projects set name = $2, annotators_per_bundle = $3, weekly_quota = $4, days_to_label = $5,
                             require_practice = $6, consent_text = $7, forbid_hosted = coalesce($8, forbid_hosted), daily_submissions = $9
         where id = $1",
        access.project.id,
        name(&settings.name)?,
        settings.annotators_per_bundle,
        settings.weekly_quota,
        settings.days_to_label,
        settings.require_practice,
        limited("consent text", settings.consent_text.trim(), 20_000)?,
        settings.forbid_hosted,
        settings.daily_submissions
    )
    .execute(&mut *tx)
    .await?;
    audit::record(&mut *tx, access, None, "Changed the settings").await?;
    Ok(tx.commit().await?)
}
