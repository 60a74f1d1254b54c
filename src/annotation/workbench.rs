//! An annotator's view of an assignment, and all that they do there besides saving labels.

use std::collections::HashMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::bundles::{self, Context};
use super::judgement::require_complete;
use super::labels::{self, Label};
use super::practice::{self, Feedback};
use super::questions::{self, Answer};
use super::saving::Versioned;
use super::settlement::Settlement;
use crate::accounts::access::ProjectKind;
use crate::accounts::{Access, Role, audit, blindness};
use crate::error::{Error, Result, limited};

/// It has no field for anyone else's labels. `feedback` is filled only for practice.
#[derive(Serialize, ToSchema)]
pub struct Workbench {
    #[serde(flatten)]
    pub context: Context,
    pub id: Uuid,
    pub state: String,
    pub can_reopen: bool,
    pub practice: bool,
    pub due_on: Option<NaiveDate>,
    pub labels: Vec<Versioned<Label>>,
    pub notes: Notes,
    /// The segment where the annotator left off.
    pub place: Option<Uuid>,
    /// Reviews that they flagged as machine-written.
    pub flagged_reviews: Vec<Uuid>,
    pub answers: Vec<Answer>,
    pub feedback: Option<Vec<Feedback>>,
}

pub(super) struct Own {
    pub bundle_id: Uuid,
    pub paper_id: Uuid,
    pub state: String,
    pub practice: bool,
    pub due_on: Option<NaiveDate>,
}

/// The caller's own assignment.
pub(super) async fn own(db: &mut PgConnection, access: &Access, id: Uuid) -> Result<Own> {
    let own = sqlx::query_as!(
        Own,
        "select bundle_id, paper_id, state, practice, due_on from assignments where id = $1 and user_id = $2",
        id,
        access.user_id()
    );
    match own.fetch_optional(db).await? {
        Some(own) if own.state == "withdrawn" => {
            Err(Error::conflict("This assignment has been withdrawn. The labels that were saved are kept."))
        }
        Some(own) => access.require(Role::Annotator).map(|()| own),
        None => Err(Error::not_found("assignment")),
    }
}

pub async fn view(db: &PgPool, access: &Access, id: Uuid) -> Result<Workbench> {
    let db = &mut *db.acquire().await?;
    let own = own(db, access, id).await?;
    let row = sqlx::query!(
        r#"select b.locked, w.notes as "notes?", w.notes_version as "notes_version?", w.place,
                  array(select distinct review_id from reports where assignment_id = $1 and kind = 'machine_written') as "flagged!"
           from bundles b left join workspaces w on w.assignment_id = $1 where b.id = $2"#,
        id,
        own.bundle_id
    );
    let row = row.fetch_one(&mut *db).await?;
    let submitted = own.state == "submitted";
    let shows_gold = own.practice && submitted && !blindness::withheld(&mut *db, access).await?.contains(&own.paper_id);
    Ok(Workbench {
        context: Context::load(db, access, own.bundle_id).await?,
        id,
        can_reopen: submitted && !row.locked,
        practice: own.practice,
        due_on: own.due_on,
        labels: labels::of_assignment(&mut *db, id).await?,
        notes: Notes { text: row.notes.unwrap_or_default(), version: row.notes_version.unwrap_or_default() },
        place: row.place,
        flagged_reviews: row.flagged,
        answers: questions::answers(db, id).await?,
        feedback: if shows_gold { Some(practice::feedback(db, own.bundle_id).await?) } else { None },
        state: own.state,
    })
}

pub async fn submit(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    let mut tx = db.begin().await?;
    let own = own(&mut tx, access, id).await?;
    let bundle = bundles::lock(&mut tx, access, own.bundle_id).await?;
    // This waits for saves in flight and stops later ones, so what is checked below is what stays.
    let changed = sqlx::query!(
        "update assignments set state = 'submitted', submitted_at = now() where id = $1 and state = 'labelling'",
        id
    );
    if changed.execute(&mut *tx).await?.rows_affected() == 0 {
        return Ok(());
    }
    let labels: HashMap<Uuid, Label> =
        labels::of_assignment(&mut *tx, id).await?.into_iter().map(|label| (label.segment, label.content)).collect();
    let segments = sqlx::query_scalar!(
        "select id from segments where bundle_id = $1 and not archived order by review_id, position",
        bundle.id
    );
    // A reference is real or not: it has no error type or explanation, and no adjudicator.
    let by_vote = access.project.kind == ProjectKind::Literature;
    let missing = |segment| labels.get(&segment).map_or(Some("verdict"), |label| label.judgement.missing());
    let gaps = segments.fetch_all(&mut *tx).await?.into_iter().filter_map(|segment| Some((segment, missing(segment)?)));
    require_complete(gaps.filter(|(_, missing)| !by_vote || *missing == "verdict").collect())?;
    if !own.practice && bundle.refresh(&mut tx).await? && by_vote {
        Settlement::load(&mut tx, bundle.id).await?.by_vote().freeze(&mut tx).await?;
    }
    let action = if own.practice { "Submitted practice labels" } else { "Submitted labels" };
    audit::record(&mut *tx, access, Some(own.paper_id), action).await?;
    Ok(tx.commit().await?)
}

pub async fn reopen(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    let mut tx = db.begin().await?;
    let own = own(&mut tx, access, id).await?;
    let bundle = bundles::lock(&mut tx, access, own.bundle_id).await?;
    bundle.require_unlocked()?;
    sqlx::query!(
        "update assignments set state = 'labelling', submitted_at = null where id = $1 and state = 'submitted'",
        id
    )
    .execute(&mut *tx)
    .await?;
    bundle.refresh(&mut tx).await?;
    audit::record(&mut *tx, access, Some(own.paper_id), "Reopened submitted labels").await?;
    Ok(tx.commit().await?)
}

/// Private to the annotator.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Notes {
    pub text: String,
    /// In a change, the version that it is based on.
    pub version: i32,
}

#[derive(Serialize, ToSchema)]
pub struct SavedNotes {
    /// False for a conflict.
    pub saved: bool,
    pub current: Notes,
}

pub async fn save_notes(db: &PgPool, access: &Access, id: Uuid, notes: &Notes) -> Result<SavedNotes> {
    let db = &mut *db.acquire().await?;
    own(db, access, id).await?;
    let current = sqlx::query_as!(
        Notes,
        "insert into workspaces as w (assignment_id, notes, notes_version) values ($1, $2, 1)
         on conflict (assignment_id) do update
         set notes = case when w.notes_version = $3 then $2 else w.notes end, notes_version = w.notes_version + (w.notes_version = $3)::int
         returning notes as text, notes_version as version",
        id,
        limited("text of the notes", &notes.text, 100_000)?,
        notes.version
    );
    let current = current.fetch_one(db).await?;
    Ok(SavedNotes { saved: current.text == notes.text, current })
}

#[derive(Deserialize, ToSchema)]
pub struct Place {
    pub segment: Option<Uuid>,
    /// Seconds of activity since the last report.
    #[serde(default)]
    pub active_seconds: u16,
}

/// No more time is counted than has passed, so two tabs do not count double.
pub async fn save_place(db: &PgPool, access: &Access, id: Uuid, place: &Place) -> Result<()> {
    let db = &mut *db.acquire().await?;
    let labelling = own(db, access, id).await?.state == "labelling";
    sqlx::query!(
        "insert into workspaces as w (assignment_id, place, active_seconds) values ($1, $2, $3)
         on conflict (assignment_id) do update set place = coalesce($2, w.place), seen_at = now(),
             active_seconds = w.active_seconds + least($3, extract(epoch from now() - w.seen_at))",
        id,
        place.segment,
        if labelling { i32::from(place.active_seconds.min(300)) } else { 0 }
    )
    .execute(db)
    .await?;
    Ok(())
}
