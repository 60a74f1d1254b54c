//! What a leaderboard shows whatever has run: its size, the rows that take no skill, and the human row.
//! A release never changes, so this is worked out once.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgPool, types::Json};
use uuid::Uuid;

use super::scoring::Board;
use crate::annotation::judgement::Verdict;
use crate::annotation::releases::GoldSet;
use crate::corpus::origins;
use crate::error::Result;
use crate::metrics::detection::{Counts, Detection, Flags, Prf};
use crate::metrics::share;

#[derive(Default, Serialize, Deserialize)]
pub struct Standard {
    pub origin: String,
    pub papers: usize,
    pub segments: u64,
    pub deficient: u64,
    pub highest: Option<Prf>,
    pub everything: Option<Detection>,
    pub random: Option<Detection>,
    /// One annotator against the other, and on how many papers.
    pub human: Option<(Detection, usize)>,
}

pub async fn origins(db: &PgPool, gold: &GoldSet) -> Result<Vec<String>> {
    Ok(all(db, gold).await?.into_iter().map(|board| board.origin).collect())
}

/// For each origin, the narrowest first.
pub async fn all(db: &PgPool, gold: &GoldSet) -> Result<Vec<Standard>> {
    let whole = gold.withheld_papers(db).await? == 0;
    let stored = sqlx::query_scalar!(
        r#"select boards as "boards: Json<Vec<Standard>>" from board_standards where release_id = $1 and $2"#,
        gold.release_id(),
        whole
    );
    if let Some(stored) = stored.fetch_optional(db).await? {
        return Ok(stored.0);
    }
    let (reviews, pairs) = (gold.reviews(db).await?, annotator_pairs(db, gold).await?);
    let standard = move || -> Vec<Standard> {
        let of = |origin: String| {
            let counts = Board::of(&reviews, &origin, |_| true).counts(None);
            let total: Counts = counts.iter().flatten().copied().sum();
            let human = Board::of(&reviews, &origin, |review| pairs.contains_key(&review.id))
                .counts_by(|review| pairs[&review.id]);
            Standard {
                papers: counts.len(),
                segments: total.segments,
                deficient: total.deficient,
                highest: Flags::Perfect.per_paper_mean(&counts),
                everything: Flags::Everything.detection(&counts),
                random: random(total).detection(&counts),
                human: Flags::Given.detection(&human).map(|detection| (detection, human.len())),
                origin,
            }
        };
        origins::groups(reviews.iter().map(|review| review.origin.as_str())).into_iter().map(of).collect()
    };
    let boards = tokio::task::spawn_blocking(standard).await?;
    sqlx::query!(
        "insert into board_standards select $1, $2 where $3 on conflict do nothing",
        gold.release_id(),
        json!(boards),
        whole
    )
    .execute(db)
    .await?;
    Ok(boards)
}

/// Flags at the rate at which the gold does.
pub fn random(total: Counts) -> Flags {
    Flags::Random(share(total.deficient, total.segments).unwrap_or(0.0))
}

/// For each review that two labelled: the first by pseudonym, scored as if the second were the gold.
async fn annotator_pairs(db: &PgPool, gold: &GoldSet) -> Result<HashMap<Uuid, Counts>> {
    #[derive(Debug, Deserialize)]
    struct Segment {
        #[serde(default)]
        labels: Vec<Label>,
    }
    #[derive(Debug, Deserialize)]
    struct Label {
        annotator: String,
        verdict: Option<Verdict>,
    }
    let reviews = sqlx::query!(
        r#"select review_id, segments as "segments: Json<Vec<Segment>>" from snapshot_reviews join snapshots s on s.id = snapshot_id
           where s.id in (select gold_snapshots($1, $2)) and not imported"#,
        gold.project,
        gold.release_id()
    );
    let (mut reviews, mut pairs) = (reviews.fetch(db), HashMap::new());
    while let Some(review) = reviews.try_next().await? {
        let count = |mut segment: Segment| {
            segment.labels.sort_by(|a, b| a.annotator.cmp(&b.annotator));
            let [first, second] = segment
                .labels
                .first_chunk::<2>()?
                .each_ref()
                .map(|label| u64::from(label.verdict == Some(Verdict::Deficient)));
            Some(Counts { segments: 1, deficient: second, flagged: first, hits: first * second })
        };
        let counts: Counts = review.segments.0.into_iter().filter_map(count).sum();
        pairs.extend((counts.segments > 0).then_some((review.review_id, counts)));
    }
    Ok(pairs)
}
