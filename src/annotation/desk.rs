//! The adjudicator's view of a claimed bundle, and their decisions. Annotators appear only as letters.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::bundles::Context;
use super::judgement::Judgement;
use super::labels::Label;
use super::saving::{self, Saved, Versioned};
use super::settlement::{Decision, IMPORTED, Settlement, letter};
use crate::accounts::{Access, Role};
use crate::error::{Error, Result, limited};

#[derive(Serialize, ToSchema)]
pub struct Desk {
    #[serde(flatten)]
    pub context: Context,
    pub state: String,
    pub letters: Vec<String>,
    pub labels: Vec<LetteredLabel>,
    pub disputes: Vec<Uuid>,
    pub decisions: Vec<Versioned<Decision>>,
}

#[derive(Serialize, ToSchema)]
pub struct LetteredLabel {
    pub letter: String,
    pub segment: Uuid,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub unsure: bool,
    pub bulk: bool,
}

/// The state of the caller's own bundle. Claiming it recorded that they see its labels.
async fn own(db: &mut PgConnection, access: &Access, bundle: Uuid) -> Result<String> {
    let user = access.person(Role::Adjudicator)?;
    let state =
        sqlx::query_scalar!("select state from bundles where id = $1 and adjudicator_id = $2 for share", bundle, user);
    state.fetch_optional(db).await?.ok_or_else(|| Error::not_found("bundle"))
}

pub async fn view(db: &PgPool, access: &Access, bundle: Uuid) -> Result<Desk> {
    let db = &mut *db.acquire().await?;
    let state = own(db, access, bundle).await?;
    let context = Context::load(db, access, bundle).await?;
    let mut settlement = Settlement::load(db, bundle).await?;
    let disputed = settlement.disputes();
    let (mut labels, mut disputes) = (Vec::new(), Vec::new());
    for segment in context.reviews.iter().flat_map(|review| &review.segments).map(|segment| segment.id) {
        for (index, label) in settlement.labels.remove(&segment).into_iter().flatten().enumerate() {
            labels.push(LetteredLabel {
                letter: letter(index),
                segment,
                judgement: label.judgement,
                unsure: label.unsure,
                bulk: label.bulk,
            });
        }
        if let Some(imported) = settlement.imported.get(&segment) {
            labels.push(LetteredLabel {
                letter: IMPORTED.into(),
                segment,
                judgement: imported.judgement(),
                unsure: false,
                bulk: false,
            });
        }
        disputes.extend(disputed.contains(&segment).then_some(segment));
    }
    let letters = if settlement.imported.is_empty() {
        (0..settlement.assignments.len()).map(letter).collect()
    } else {
        vec![IMPORTED.into()]
    };
    Ok(Desk { context, state, letters, labels, disputes, decisions: settlement.decisions.into_values().collect() })
}

#[derive(Deserialize, ToSchema)]
pub struct DecisionChanges {
    pub changes: Vec<Versioned<Decision>>,
}

pub async fn decide(db: &PgPool, access: &Access, bundle: Uuid, request: &DecisionChanges) -> Result<Saved<Decision>> {
    let changes = &request.changes;
    let mut tx = db.begin().await?;
    let open = own(&mut tx, access, bundle).await? == "adjudication";
    saving::check(changes, |decision| {
        limited("letter", decision.took.as_deref().unwrap_or_default(), IMPORTED.len())?;
        limited("note", &decision.note, 2000).and(decision.judgement.check())
    })?;
    let written = sqlx::query_scalar!(
        "insert into decisions (bundle_id, segment_id, version, project_id, user_id, verdict, error_type, explanation, evidence, took, note)
         select $1, segment, c.version + 1, $2, $3, verdict, error_type, explanation, evidence, took, note
         from jsonb_to_recordset($4) as c (segment uuid, version int, verdict text, error_type text, explanation text, evidence jsonb, took text, note text)
         where $5 and c.version = (select coalesce(max(version), 0) from decisions where bundle_id = $1 and segment_id = segment)
           and (select archived from segments s where s.bundle_id = $1 and s.id = segment) is not true
         order by segment on conflict do nothing returning segment_id",
        bundle,
        access.project.id,
        access.user_id(),
        Json(changes) as _,
        open
    );
    let unwritten = saving::unwritten(changes, &written.fetch_all(&mut *tx).await?);
    let outcome = saving::outcome(changes, &unwritten, decision_history(&mut tx, bundle, &unwritten).await?);
    if !open && !outcome.conflicts.is_empty() {
        return Err(Error::conflict("This bundle is final. Reopen it to change a decision."));
    }
    outcome.require_live_segments(&mut *tx, bundle).await?;
    tx.commit().await?;
    Ok(outcome)
}

async fn decision_history(db: &mut PgConnection, bundle: Uuid, segments: &[Uuid]) -> Result<Vec<Versioned<Decision>>> {
    let history = sqlx::query_scalar!(
        r#"select to_jsonb(d) as "decision!: Json<Versioned<Decision>>" from decisions d
           where bundle_id = $1 and segment_id = any ($2) order by version"#,
        bundle,
        segments
    );
    Ok(history.fetch_all(db).await?.into_iter().map(|decision| decision.0).collect())
}

/// It has no times, which could tell who an annotator is.
#[derive(Serialize, ToSchema)]
pub struct HistoryEntry {
    /// A letter, `Imported` or `Adjudicator`.
    pub who: String,
    pub version: i32,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub note: String,
}

pub async fn history(db: &PgPool, access: &Access, bundle: Uuid, segment: Uuid) -> Result<Vec<HistoryEntry>> {
    let db = &mut *db.acquire().await?;
    own(db, access, bundle).await?;
    let settlement = Settlement::load(db, bundle).await?;
    let entry = |who: &str, version, judgement, note| HistoryEntry { who: who.into(), version, judgement, note };
    let mut entries = Vec::from_iter(
        settlement.imported.get(&segment).map(|imported| entry(IMPORTED, 1, imported.judgement(), String::new())),
    );
    for (index, assignment) in settlement.assignments.iter().enumerate() {
        let labels = sqlx::query_scalar!(
            r#"select to_jsonb(h) as "label!: Json<Versioned<Label>>" from label_history h where assignment_id = $1 and segment_id = $2 order by version"#,
            assignment,
            segment
        );
        let labels = labels.fetch_all(&mut *db).await?.into_iter();
        entries.extend(
            labels.map(|Json(label)| entry(&letter(index), label.version, label.content.judgement, String::new())),
        );
    }
    let decisions = decision_history(db, bundle, &[segment]).await?.into_iter();
    entries.extend(
        decisions
            .map(|decision| entry("Adjudicator", decision.version, decision.content.judgement, decision.content.note)),
    );
    Ok(entries)
}
