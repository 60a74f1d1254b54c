//! A bundle frozen as it became final: its text, gold, decisions and every annotator's labels.
//!
//! These types are a stored format. A new field needs a default, so that old snapshots still read.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::judgement::{Judgement, Verdict};
use crate::corpus::documents::{Gold, PaperDetails};
use crate::corpus::taxonomy::TypeNames;
use crate::db::column;
use crate::error::Result;
use crate::text::{keys, records::Object};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenSegment {
    pub text: String,
    pub section: String,
    pub heading: bool,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub fields: Object,
    pub gold: Gold,
    pub source: Source,
    /// The adjudicator's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<FrozenLabel>,
}

/// Where a segment's gold came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Imported,
    Agreed,
    Adjudicated,
    /// The majority of a sample of references.
    Voted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenLabel {
    /// A pseudonym.
    pub annotator: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub unsure: bool,
    pub bulk: bool,
    pub guidelines_version: i32,
}

/// A segment with its gold, for a reader.
#[derive(Serialize, utoipa::ToSchema)]
pub struct ShownSegment {
    pub text: String,
    pub heading: bool,
    /// With its error type's display name.
    pub gold: Gold,
    pub source: Source,
    pub note: String,
}

impl FrozenSegment {
    pub fn shown(&self, names: &TypeNames) -> ShownSegment {
        let gold =
            Gold { error_type: self.gold.error_type.as_deref().map(|key| names.of(key).into()), ..self.gold.clone() };
        ShownSegment {
            text: self.text.clone(),
            heading: self.heading,
            gold,
            source: self.source,
            note: self.note.clone(),
        }
    }

    /// The gold in the form of a label.
    pub fn judgement(&self) -> Judgement {
        let Gold { deficient: true, error_type, explanations } = self.gold.clone() else {
            return Judgement { verdict: Some(Verdict::Fine), ..Judgement::default() };
        };
        Judgement {
            verdict: Some(Verdict::Deficient),
            error_type,
            explanation: explanations.join("\n\n"),
            ..Judgement::default()
        }
    }
}

/// What statistics and scores need of a review. They read it from the snapshot's digest, which a trigger writes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub segments: u64,
    /// The position and error type of each deficient segment.
    pub deficient: Vec<(usize, Option<String>)>,
    pub explanation_words: u64,
    /// Left unread until it is wanted, as it would double the time that a release takes to load.
    sections: Box<RawValue>,
    /// Of the first two annotators by pseudonym: the segments that both labelled, and those that the first, the second
    /// and both found deficient.
    pub pair: [u64; 4],
}

impl Summary {
    fn of(segments: &[FrozenSegment]) -> Self {
        let deficient = || segments.iter().map(|segment| &segment.gold).enumerate().filter(|(_, gold)| gold.deficient);
        let sections = column(segments, |segment| if segment.heading { "" } else { &segment.section });
        let runs: Vec<_> = sections.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
        let pairs = || {
            let both = segments.iter().filter_map(|segment| segment.labels.first_chunk::<2>());
            both.map(|[first, second]| (first.judgement.deficient(), second.judgement.deficient()))
        };
        type Test = fn(&(bool, bool)) -> bool;
        let tests: [Test; 4] = [|_| true, |pair| pair.0, |pair| pair.1, |pair| pair.0 && pair.1];
        Self {
            sections: serde_json::value::to_raw_value(&runs).expect("texts and numbers are JSON"),
            pair: tests.map(|test| pairs().filter(test).count() as u64),
            segments: segments.len() as u64,
            deficient: deficient().map(|(position, gold)| (position, gold.error_type.clone())).collect(),
            explanation_words: deficient()
                .flat_map(|(_, gold)| &gold.explanations)
                .flat_map(|text| text.split_whitespace())
                .count() as u64,
        }
    }

    /// Runs of segments in one section, with their positions. Headings have an empty section.
    pub fn sections(&self) -> Result<Vec<(&str, Range<usize>)>> {
        let (runs, mut end): (Vec<(&str, usize)>, usize) = (serde_json::from_str(self.sections.get())?, 0);
        let placed = runs.into_iter().map(|(section, length)| {
            end += length;
            (section, end - length..end)
        });
        Ok(placed.collect())
    }
}

pub(super) struct Snapshot {
    pub bundle_id: Uuid,
    pub paper_id: Uuid,
    pub imported: bool,
    pub title: String,
    pub body_key: Vec<u8>,
    pub paper_details: PaperDetails,
    pub reviews: Vec<FrozenReview>,
}

pub(super) struct FrozenReview {
    pub id: Uuid,
    pub name: String,
    pub content_hash: Vec<u8>,
    pub segment_ids: Vec<Uuid>,
    pub segments: Vec<FrozenSegment>,
}

pub(super) fn gold_hash<'a>(golds: impl Iterator<Item = &'a Gold>) -> Vec<u8> {
    keys::hash(json!(golds.collect::<Vec<_>>()).to_string())
}

/// Stores the snapshots and makes their bundles final.
pub(super) async fn freeze(tx: &mut PgConnection, snapshots: &[Snapshot]) -> Result<()> {
    let mut reviews = Vec::new();
    let mut hashes = Vec::new();
    for snapshot in snapshots {
        // No id enters the hash, so the same content has the same hash on any site.
        let mut parts = Vec::new();
        for review in &snapshot.reviews {
            // Their other fields are in the review's hash, in a form that does not depend on the file format.
            let labelled = column(&review.segments, |one| (&one.text, &one.gold, one.source, &one.note, &one.labels));
            parts.push((
                &review.name,
                hex::encode(&review.content_hash),
                hex::encode(keys::hash(serde_json::to_vec(&labelled)?)),
            ));
            reviews.push((snapshot.bundle_id, review, serde_json::to_string(&review.segments)?));
        }
        parts.sort();
        let mut content = json!([snapshot.title, hex::encode(&snapshot.body_key), snapshot.paper_details, parts]);
        content.sort_all_objects();
        hashes.push(keys::hash(content.to_string()));
    }
    sqlx::query!(
        "with made as (
             insert into snapshots (bundle_id, paper_id, imported, paper_details, hash, outcome)
             select * from unnest($1::uuid[], $2::uuid[], $3::bool[], $4::text[]::json[], $5::bytea[], $12::text[]) returning id, bundle_id
         ), final as (
             update bundles b set state = 'final', fixed = true, locked = true, snapshot_id = made.id from made where b.id = made.bundle_id
         )
         insert into snapshot_reviews (snapshot_id, review_id, segment_ids, segments, gold_hash, summary)
         select made.id, review_id, string_to_array(segment_ids, ' ')::uuid[], segments::json, gold_hash, summary
         from unnest($6::uuid[], $7::uuid[], $8::text[], $9::text[], $10::bytea[], $11::jsonb[])
              as new (bundle_id, review_id, segment_ids, segments, gold_hash, summary)
         join made using (bundle_id)",
        &column(snapshots, |snapshot| snapshot.bundle_id),
        &column(snapshots, |snapshot| snapshot.paper_id),
        &column(snapshots, |snapshot| snapshot.imported),
        &column(snapshots, |snapshot| json!(snapshot.paper_details).to_string()),
        &hashes,
        &column(&reviews, |(bundle, ..)| *bundle),
        &column(&reviews, |(_, review, _)| review.id),
        &column(&reviews, |(_, review, _)| column(&review.segment_ids, Uuid::to_string).join(" ")),
        column(&reviews, |(.., segments)| segments.as_str()) as _,
        &column(&reviews, |(_, review, _)| gold_hash(review.segments.iter().map(|segment| &segment.gold))),
        &column(&reviews, |(_, review, _)| json!(Summary::of(&review.segments))),
        column(snapshots, |snapshot| snapshot.paper_details.outcome()) as _
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The segments of a bundle's newest snapshot, or of its imported one. Empty if it has none.
pub(super) async fn latest(
    db: &mut PgConnection,
    bundle: Uuid,
    imported: bool,
) -> Result<HashMap<Uuid, FrozenSegment>> {
    let reviews = sqlx::query!(
        r#"select segment_ids, segments as "segments: Json<Vec<FrozenSegment>>" from snapshot_reviews
           where snapshot_id = (select max(id) from snapshots where bundle_id = $1 and (imported or not $2))"#,
        bundle,
        imported
    );
    Ok(reviews
        .fetch_all(db)
        .await?
        .into_iter()
        .flat_map(|review| review.segment_ids.into_iter().zip(review.segments.0))
        .collect())
}
