//! Saving an annotator's labels.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection, PgExecutor, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::judgement::Judgement;
use super::saving::{self, Saved, Versioned};
use crate::accounts::User;
use crate::error::{Error, Result, limited};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Label {
    #[serde(flatten)]
    pub judgement: Judgement,
    #[serde(default)]
    pub unsure: bool,
    /// For the project's lead.
    #[serde(default)]
    pub question: String,
    /// Whether one action gave it to several sentences.
    #[serde(default)]
    pub bulk: bool,
}

#[derive(Deserialize, ToSchema)]
pub struct LabelChanges {
    /// The version that the annotator had at hand. By default the latest.
    pub guidelines_version: Option<i32>,
    pub changes: Vec<Versioned<Label>>,
}

impl LabelChanges {
    pub(super) fn check(&self) -> Result<()> {
        saving::check(&self.changes, |label| limited("question", &label.question, 2000).and(label.judgement.check()))
    }
}

/// Checked changes to one assignment, and who sent them.
#[derive(Serialize)]
pub(super) struct Save<'a> {
    sender: i64,
    assignment: Uuid,
    guidelines: Option<i32>,
    changes: &'a [Versioned<Label>],
}

impl<'a> Save<'a> {
    pub fn new(sender: i64, assignment: Uuid, request: &'a LabelChanges) -> Self {
        Self { sender, assignment, guidelines: request.guidelines_version, changes: &request.changes }
    }
}

/// Gives the segments that it wrote, by assignment. It passes over an assignment that someone else is changing.
///
/// The busiest path of the program, so it checks ownership and writes in one statement. A trigger keeps the history.
/// Losing the annotator role withdraws a person's open assignments, so owning an open one is all the right it takes.
pub(super) async fn write(db: &mut PgConnection, saves: &[Save<'_>]) -> Result<HashMap<Uuid, Vec<Uuid>>> {
    let rows = sqlx::query!(
        "with own as materialized (
             select a.*, changes, greatest(1, least(guidelines, (select max(version) from guidelines g where g.project_id = a.project_id))) as guidelines
             from jsonb_to_recordset($1) as save (sender bigint, assignment uuid, guidelines int, changes jsonb), lateral (
                 select id, bundle_id, project_id from assignments
                 where id = assignment and user_id = sender and state = 'labelling' for share skip locked
             ) a
         )
         insert into labels (assignment_id, segment_id, bundle_id, project_id, version, verdict, error_type, explanation,
                             evidence, unsure, question, bulk, guidelines_version)
         select own.id, segment, bundle_id, project_id, c.version + 1, verdict, error_type, explanation,
                evidence, unsure, question, bulk, guidelines
         from own, jsonb_to_recordset(changes) as c (segment uuid, version int, verdict text, error_type text, explanation text,
                                                     evidence jsonb, unsure bool, question text, bulk bool)
         where (c.version = 0 or (select true from labels where assignment_id = own.id and segment_id = segment))
           -- Locking reads the row as it is now, after any split that ended since this statement began.
           and (select archived from segments s where s.bundle_id = own.bundle_id and s.id = segment for share) is not true
         order by own.id, segment -- so that two statements cannot deadlock
         on conflict (assignment_id, segment_id) do update
         set version = excluded.version, verdict = excluded.verdict, error_type = excluded.error_type,
             explanation = excluded.explanation, evidence = excluded.evidence, unsure = excluded.unsure,
             question = excluded.question, bulk = excluded.bulk, guidelines_version = excluded.guidelines_version,
             unconfirmed = false, saved_at = now()
         where labels.version = excluded.version - 1
         returning assignment_id, segment_id",
        Json(saves) as _
    );
    let mut written = HashMap::<_, Vec<_>>::new();
    for row in rows.fetch_all(db).await? {
        written.entry(row.assignment_id).or_default().push(row.segment_id);
    }
    Ok(written)
}

pub async fn save(
    db: &mut PgConnection,
    user: &User,
    assignment: Uuid,
    request: &LabelChanges,
) -> Result<Saved<Label>> {
    request.check()?;
    let (changes, mut tx) = (&request.changes, db.begin().await?);
    // This waits for a submission or a split that is under way.
    let own = sqlx::query!(
        "select state, bundle_id from assignments where id = $1 and user_id = $2 for share",
        assignment,
        user.id
    );
    let own = own.fetch_optional(&mut *tx).await?.ok_or_else(|| Error::not_found("assignment"))?;
    let written = write(&mut tx, &[Save::new(user.id, assignment, request)]).await?.remove(&assignment);
    tx.commit().await?;
    let unwritten = saving::unwritten(changes, &written.unwrap_or_default());
    let history = sqlx::query_scalar!(
        r#"select to_jsonb(h) as "label!: Json<Versioned<Label>>" from label_history h
           where assignment_id = $1 and segment_id = any ($2) order by version"#,
        assignment,
        &unwritten
    );
    let outcome =
        saving::outcome(changes, &unwritten, history.fetch_all(&mut *db).await?.into_iter().map(|label| label.0));
    if own.state != "labelling" && !outcome.conflicts.is_empty() {
        return Err(Error::conflict(format!("This assignment has been {}, so its labels cannot change.", own.state)));
    }
    outcome.require_live_segments(db, own.bundle_id).await?;
    Ok(outcome)
}

pub async fn of_assignment(db: impl PgExecutor<'_>, assignment: Uuid) -> Result<Vec<Versioned<Label>>> {
    let labels = sqlx::query_scalar!(
        r#"select to_json(l) as "label!: Json<Versioned<Label>>" from (
               select segment_id, version, verdict, error_type, explanation, evidence, unsure, question, bulk, unconfirmed
               from labels l join segments s on (s.bundle_id, s.id) = (l.bundle_id, l.segment_id) where assignment_id = $1 and not archived
           ) l"#,
        assignment
    );
    Ok(labels.fetch_all(db).await?.into_iter().map(|label| label.0).collect())
}
