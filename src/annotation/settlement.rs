//! How a bundle's labels and decisions become gold.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::judgement::{Judgement, require_complete};
use super::saving::Versioned;
use super::snapshots::{self, FrozenLabel, FrozenReview, FrozenSegment, Snapshot, Source};
use crate::corpus::documents::{Gold, PaperDetails};
use crate::error::Result;
use crate::text::records::Object;

pub const IMPORTED: &str = "Imported";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The letter whose label was taken as it stood.
    pub took: Option<String>,
    #[serde(default)]
    pub note: String,
}

/// All that has been said about a bundle's segments.
pub struct Settlement {
    bundle: Uuid,
    /// The submitted assignments, in the order of their letters.
    pub assignments: Vec<Uuid>,
    /// Each segment's labels, in that order.
    pub labels: HashMap<Uuid, Vec<FrozenLabel>>,
    pub imported: HashMap<Uuid, FrozenSegment>,
    pub decisions: HashMap<Uuid, Versioned<Decision>>,
    by_vote: bool,
}

pub fn letter(index: usize) -> String {
    char::from(b'A' + index as u8).to_string()
}

pub fn disputed(labels: &[FrozenLabel]) -> bool {
    labels.windows(2).any(|pair| !pair[0].judgement.agrees_with(&pair[1].judgement))
}

/// Once adjudication has started, it is the adjudicator who confirms a label that was carried over.
fn unsettled(labels: &[FrozenLabel]) -> bool {
    disputed(labels) || labels.iter().any(|label| label.judgement.unconfirmed)
}

impl Settlement {
    pub async fn load(db: &mut PgConnection, bundle: Uuid) -> Result<Self> {
        let rows = sqlx::query!(
            r#"select a.id, l.segment_id, to_jsonb(l) || jsonb_build_object('annotator', m.pseudonym) as "label!: Json<FrozenLabel>"
               from assignments a join memberships m using (project_id, user_id) join labels l on l.assignment_id = a.id
               where a.bundle_id = $1 and a.slot is not null and a.state = 'submitted' and l.verdict is not null order by a.shuffle"#,
            bundle
        );
        let (mut assignments, mut labels) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for row in rows.fetch_all(&mut *db).await? {
            assignments.push(row.id);
            labels.entry(row.segment_id).or_default().push(row.label.0);
        }
        assignments.dedup();
        let decisions = sqlx::query_scalar!(
            r#"select distinct on (segment_id) to_jsonb(d) as "decision!: Json<Versioned<Decision>>" from decisions d
               where bundle_id = $1 and segment_id in (select id from segments where bundle_id = $1 and not archived) order by segment_id, version desc"#,
            bundle
        );
        let decisions =
            decisions.fetch_all(&mut *db).await?.into_iter().map(|decision| (decision.segment, decision.0)).collect();
        Ok(Self {
            bundle,
            assignments,
            labels,
            imported: snapshots::latest(db, bundle, true).await?,
            decisions,
            by_vote: false,
        })
    }

    /// Lets the majority settle a dispute.
    pub fn by_vote(self) -> Self {
        Self { by_vote: true, ..self }
    }

    pub fn disputes(&self) -> HashSet<Uuid> {
        let carried = self
            .decisions
            .values()
            .filter(|decision| decision.content.judgement.unconfirmed)
            .map(|decision| decision.segment);
        let unsettled = self.labels.iter().filter(|(_, labels)| unsettled(labels)).map(|(segment, _)| *segment);
        unsettled.chain(carried).collect()
    }

    /// A segment's decision, or else its imported label.
    fn ruling(&self, segment: &Uuid) -> Option<Decision> {
        let decided = self.decisions.get(segment).filter(|decision| decision.content.judgement.verdict.is_some());
        let imported = || Some(Decision { judgement: self.imported.get(segment)?.judgement(), ..Decision::default() });
        decided.map(|decision| decision.content.clone()).or_else(imported)
    }

    /// What a decision on these segments together must build on: their rulings, and the labels of any without one.
    /// Empty if none has a ruling, as their labels then speak for themselves.
    pub fn rulings(&self, segments: &[Uuid]) -> Vec<Decision> {
        let as_decision = |label: &FrozenLabel| Decision { judgement: label.judgement.clone(), ..Decision::default() };
        let labels = |segment| self.labels.get(segment).into_iter().flatten().map(as_decision).collect();
        let ruled = segments.iter().any(|segment| self.ruling(segment).is_some());
        segments
            .iter()
            .filter(|_| ruled)
            .flat_map(|segment| self.ruling(segment).map_or_else(|| labels(segment), |ruling| vec![ruling]))
            .collect()
    }

    /// A segment's gold, or what is missing for it.
    fn gold(&self, segment: Uuid) -> Result<(Gold, Source), &'static str> {
        let decision = self.decisions.get(&segment).map(|decision| &decision.content.judgement);
        let labels = self.labels.get(&segment).map_or(&[][..], Vec::as_slice);
        let against = labels.iter().filter(|label| label.judgement.deficient()).count();
        if let Some(decision) = decision.filter(|decision| decision.verdict.is_some()) {
            decision.missing().map_or(Ok((merged(&[decision]), Source::Adjudicated)), Err)
        } else if let Some(imported) = self.imported.get(&segment) {
            Ok((imported.gold.clone(), Source::Imported))
        } else if self.by_vote && 2 * against != labels.len() {
            Ok((Gold { deficient: 2 * against > labels.len(), ..Gold::default() }, Source::Voted))
        } else if labels.is_empty() || unsettled(labels) {
            Err("decision")
        } else {
            Ok((merged(&labels.iter().map(|label| &label.judgement).collect::<Vec<_>>()), Source::Agreed))
        }
    }

    /// Makes the bundle final, or says what is still open.
    pub async fn freeze(mut self, tx: &mut PgConnection) -> Result<()> {
        let segments = sqlx::query!(
            r#"select s.id, s.review_id, r.name, r.content_hash, s.text, s.section, s.heading, s.fields as "fields: Json<Object>"
               from segments s join reviews r on r.id = s.review_id where s.bundle_id = $1 and not s.archived order by s.review_id, s.position"#,
            self.bundle
        );
        let (mut reviews, mut gaps) = (Vec::<FrozenReview>::new(), Vec::new());
        for row in segments.fetch_all(&mut *tx).await? {
            let Ok((gold, source)) = self.gold(row.id).map_err(|missing| gaps.push((row.id, missing))) else {
                continue;
            };
            let mut labels = self.labels.remove(&row.id).unwrap_or_default();
            // Not by letter, or an export would tell the adjudicator who "A" was.
            labels.sort_by(|a, b| a.annotator.cmp(&b.annotator));
            let note = self.decisions.remove(&row.id).map(|decision| decision.content.note).unwrap_or_default();
            if reviews.last().is_none_or(|review| review.id != row.review_id) {
                let (id, name, content_hash) = (row.review_id, row.name, row.content_hash);
                reviews.push(FrozenReview { id, name, content_hash, segment_ids: Vec::new(), segments: Vec::new() });
            }
            let review = reviews.last_mut().expect("one was just added");
            review.segment_ids.push(row.id);
            review.segments.push(FrozenSegment {
                text: row.text,
                section: row.section,
                heading: row.heading,
                fields: row.fields.0,
                gold,
                source,
                note,
                labels,
            });
        }
        require_complete(gaps)?;
        let paper = sqlx::query!(
            r#"select p.id, title, body_key, details as "details: Json<PaperDetails>" from papers p join bundles b on b.paper_id = p.id where b.id = $1"#,
            self.bundle
        );
        let paper = paper.fetch_one(&mut *tx).await?;
        let (title, body_key, paper_details) = (paper.title, paper.body_key, paper.details.0);
        snapshots::freeze(
            tx,
            &[Snapshot {
                bundle_id: self.bundle,
                paper_id: paper.id,
                imported: false,
                title,
                body_key,
                paper_details,
                reviews,
            }],
        )
        .await
    }
}

/// The gold of judgements that agree. It keeps each of their explanations.
fn merged(agreeing: &[&Judgement]) -> Gold {
    let mut explanations: Vec<String> =
        agreeing.iter().map(|one| one.explanation.trim().to_owned()).filter(|text| !text.is_empty()).collect();
    explanations.sort();
    explanations.dedup();
    Gold { deficient: agreeing[0].deficient(), error_type: agreeing[0].error_type.clone(), explanations }
}
