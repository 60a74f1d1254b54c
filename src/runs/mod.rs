//! Background work that a researcher starts: its life cycle, and the models that it may ask.
//!
//! A study makes a run with `create`, and `jobs::perform` hands it back to the study as a `Job`.

pub mod asking;
pub mod control;
pub mod fitting;
pub mod job;
pub mod models;
mod pacing;
pub mod prompts;
pub mod providers;
pub mod transcript;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{PgConnection, PgPool, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

pub use self::job::{Job, Outcome};
use crate::accounts::{Access, Role, audit, blindness};
use crate::corpus::projects;
use crate::db::paging::{Listing, Paged};
use crate::db::queue::{self, Attempt};
use crate::error::{Error, Result, required};

/// Runs that may take hours have a task of their own, so that they never hold up the others.
pub const TASK: &str = "run";
pub const LONG_TASK: &str = "long_run";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = RunKind)]
pub enum Kind {
    Upload,
    Critique,
    Vote,
    Generate,
    Analysis,
    /// A model does the tasks of the literature benchmark.
    LiteratureTasks,
    LiteratureScores,
}

impl Kind {
    fn task(self) -> &'static str {
        if self.is_long() { LONG_TASK } else { TASK }
    }

    pub fn is_long(self) -> bool {
        !matches!(self, Self::Upload | Self::Vote)
    }

    pub fn title(&self) -> &'static str {
        match self {
            Self::Upload => "Uploaded predictions",
            Self::Critique => "Meta-review",
            Self::Vote => "Vote",
            Self::Generate => "Writing reviews",
            Self::Analysis => "Analysis",
            Self::LiteratureTasks => "Literature tasks",
            Self::LiteratureScores => "Scoring",
        }
    }

    /// Whether it is scored against gold that its owner may not see.
    pub fn is_submission(self) -> bool {
        matches!(self, Self::Upload | Self::Critique | Self::Vote)
    }
}

pub struct NewRun {
    pub kind: Kind,
    pub name: String,
    pub release: Option<i64>,
    /// Those that it touches, if it has no release. It is withheld from whoever works on one.
    pub papers: Vec<Uuid>,
    /// All that its result depends on.
    pub settings: Value,
    /// The most that it may spend on calls.
    pub cap: Option<f64>,
}

/// Queues a run, unless the caller is the command line, which does the work itself with `jobs::perform_here`.
///
/// The same name and settings are the same run: one that has stopped short goes on, and any other is left as it is.
pub async fn create(tx: &mut PgConnection, access: &Access, new: &NewRun) -> Result<Attempt> {
    access.require(Role::Researcher)?;
    projects::lock(tx, access.project.id).await?;
    let name = required("run's name", &new.name, 200)?;
    let same = sqlx::query_as!(
        Attempt,
        "select id, attempt from runs where project_id = $1 and kind = $2 and name = $3 and release_id is not distinct from $4
           and settings = $5 and paper_ids = $6 and user_id is not distinct from $7 and not archived order by created_at desc limit 1",
        access.project.id,
        new.kind as _,
        name,
        new.release,
        new.settings,
        &new.papers,
        access.user_id()
    );
    if let Some(same) = same.fetch_optional(&mut *tx).await? {
        return Ok(control::go_on(tx, access, same.id, new.cap).await?.unwrap_or(same));
    }
    if new.kind.is_submission() {
        require_allowance(tx, access).await?;
    }
    let attempt = sqlx::query_as!(
        Attempt,
        "insert into runs (project_id, kind, name, release_id, settings, paper_ids, user_id, by_command, cap)
         values ($1, $2, $3, $4, $5, $6, $7, $7::bigint is null, $8) returning id, attempt",
        access.project.id,
        new.kind as _,
        name,
        new.release,
        new.settings,
        &new.papers,
        access.user_id(),
        new.cap
    );
    let attempt = attempt.fetch_one(&mut *tx).await?;
    if access.user.is_some() {
        queue::enqueue(tx, new.kind.task(), attempt).await?;
    }
    audit::record(tx, access, None, "Started a run").await?;
    Ok(attempt)
}

/// `create`, in a transaction of its own.
pub async fn start(db: &PgPool, access: &Access, new: &NewRun) -> Result<Run> {
    let mut tx = db.begin().await?;
    let attempt = create(&mut tx, access, new).await?;
    tx.commit().await?;
    get(db, access, attempt.id).await
}

/// Enough scores would give the hidden gold away. Archived runs count, and so do those that can still be resumed.
pub async fn require_allowance(tx: &mut PgConnection, access: &Access) -> Result<()> {
    let spent = sqlx::query_scalar!(
        r#"select daily_submissions as "most!" from projects where id = $1 and daily_submissions <= (
               select count(*) from runs where project_id = $1 and user_id = $2 and kind in ('upload', 'critique', 'vote')
                 and created_at > now() - interval '1 day' and not (kind = 'upload' and status = 'failed'))"#,
        access.project.id,
        access.user_id()
    );
    match spent.fetch_optional(tx).await? {
        Some(most) if !access.has(Role::Admin) => Err(Error::forbidden(format!(
            "This project scores {} of yours in 24 hours, and you have reached that. Each counts for 24 hours from its start.",
            crate::text::counted(most, "run")
        ))),
        _ => Ok(()),
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Those that got a reply.
    pub calls: u64,
    pub failed: u64,
    /// Replies that an earlier run had stored.
    pub reused: u64,
    /// Prompts that held only the start of the paper.
    pub bodies_cut: u64,
    /// Null where the provider counted none, as the costs are without prices.
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Of all its replies, whichever run paid for them.
    pub cost: Option<f64>,
    pub spent: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct Run {
    pub id: Uuid,
    pub kind: Kind,
    pub name: String,
    pub release: Option<i32>,
    /// `queued`, `running`, `paused`, `done`, `failed` or `cancelled`.
    pub status: String,
    /// From 0 to 1.
    pub progress: f32,
    pub started_by: Option<String>,
    pub created_at: DateTime<Utc>,
    /// Whether the caller may pause, cancel, resume, rescore or archive it.
    pub own: bool,
    /// Whether all that follows is left out, because the caller is working on one of its papers.
    pub withheld: bool,
    /// Why it failed or paused.
    pub error: Option<String>,
    /// Its result. For an upload or a vote, that is its score on the widest origin that it covers.
    #[schema(value_type = Option<Object>)]
    pub score: Option<Value>,
    pub summary: Option<String>,
    /// The project's page that shows the result.
    pub link: Option<String>,
    #[schema(value_type = Option<Usage>)]
    pub usage: Option<Json<Usage>>,
    pub cap: Option<f64>,
    /// Left out of lists.
    #[schema(value_type = Option<Object>)]
    pub settings: Option<Value>,
}

impl Run {
    pub fn under_way(&self) -> bool {
        self.status == "queued" || self.status == "running"
    }

    pub fn failed_calls(&self) -> u64 {
        self.usage.as_ref().map_or(0, |usage| usage.failed)
    }
}

pub async fn list(db: &PgPool, access: &Access, listing: &Listing) -> Result<Paged<Run>> {
    Ok(listing.paged(select(db, access, None, listing).await?))
}

pub async fn get(db: &PgPool, access: &Access, id: Uuid) -> Result<Run> {
    select(db, access, Some(id), &Listing::default()).await?.pop().ok_or_else(|| Error::not_found("run"))
}

async fn select(db: &PgPool, access: &Access, id: Option<Uuid>, listing: &Listing) -> Result<Vec<Run>> {
    access.require(Role::Researcher)?;
    // That a paper has generated reviews must not show, so a withheld run that wrote them is left out altogether.
    Ok(sqlx::query_as!(
        Run,
        r#"select r.id, r.kind as "kind: Kind", r.name, l.number as "release?", run_status(r) as "status!", r.progress,
                  u.name as "started_by?", r.created_at, ($3 or r.user_id = $2) is true as "own!", withheld as "withheld!",
                  shown.error as "error?", shown.score as "score?", shown.summary as "summary?", shown.link as "link?",
                  shown.usage as "usage?: _", shown.cap as "cap?", shown.settings as "settings?"
           from runs r left join releases l on l.id = r.release_id left join users u on u.id = r.user_id
           cross join lateral (
               select cardinality($4::uuid[]) > 0 and (r.paper_ids && $4
                      or l.snapshot_ids && array(select id from snapshots where paper_id = any ($4))) is true as withheld
           ) w left join lateral (
               select r.error, r.summary, r.link, r.usage, r.cap, case when r.id = $5 then r.settings end as settings,
                      case when r.id = $5 or r.kind in ('upload', 'vote') then r.result end as score where not withheld
           ) shown on true
           where r.project_id = $1 and (r.id = $5 or $5 is null and not r.archived) and not (withheld and r.kind = 'generate')
           order by r.created_at desc limit $6 offset $7"#,
        access.project.id,
        access.user_id(),
        access.has(Role::Admin),
        &blindness::withheld(db, access).await?,
        id,
        Listing::LIMIT,
        listing.offset()
    )
    .fetch_all(db)
    .await?)
}
