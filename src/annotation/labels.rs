//! Saving an annotator's labels.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor, types::Json};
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

/// The busiest path of the program, so it checks ownership and writes in one statement. A trigger keeps the history.
/// Losing the annotator role withdraws a person's open assignments, so owning an open one is all the right it takes.
pub async fn save(
    db: &mut PgConnection,
    user: &User,
    assignment: Uuid,
    request: &LabelChanges,
) -> Result<Saved<Label>> {
    let changes = &request.changes;
    saving::check(changes, |label| limited("question", &label.question, 2000).and(label.judgement.check()))?;
    let written = sqlx::query_scalar!(
        "with own as (
             select id, bundle_id, project_id, (select max(version) from guidelines g where g.project_id = a.project_id) as latest
             from assignments a where id = $1 and user_id = $2 and state = 'labelling' for share
         )
         insert into labels (assignment_id, segment_id, bundle_id, project_id, version, verdict, error_type, explanation,
                             evidence, unsure, question, bulk, guidelines_version)
         select own.id, segment, bundle_id, project_id, c.version + 1, verdict, error_type, explanation,
                evidence, unsure, question, bulk, greatest(1, least($4, latest))
         from own, jsonb_to_recordset($3) as c (segment uuid, version int, verdict text, error_type text, explanation text,
                                                evidence jsonb, unsure bool, question text, bulk bool)
         where (c.version = 0 or (select true from labels where assignment_id = own.id and segment_id = segment))
           -- Locking reads the row as it is now, after any split that this statement had to wait for.
           and (select archived from segments s where s.bundle_id = own.bundle_id and s.id = segment for share) is not true
         order by segment -- so that two requests cannot deadlock
         on conflict (assignment_id, segment_id) do update
         set version = excluded.version, verdict = excluded.verdict, error_type = excluded.error_type,
             explanation = excluded.explanation, evidence = excluded.evidence, unsure = excluded.unsure,
             question = excluded.question, bulk = excluded.bulk, guidelines_version = excluded.guidelines_version,
             unconfirmed = false, saved_at = now()
         where labels.version = excluded.version - 1
         returning segment_id",
        assignment,
        user.id,
        Json(changes) as _,
        request.guidelines_version
    );
    let unwritten = saving::unwritten(changes, &written.fetch_all(&mut *db).await?);
    if unwritten.is_empty() && !changes.is_empty() {
        return Ok(saving::outcome(changes, &[], []));
    }

    let own =
        sqlx::query!("select state, bundle_id from assignments where id = $1 and user_id = $2", assignment, user.id);
    let own = own.fetch_optional(&mut *db).await?.ok_or_else(|| Error::not_found("assignment"))?;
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
