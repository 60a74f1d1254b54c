//! What a leaderboard shows whatever has run: its size, the rows that take no skill, and the human row.
//! A release never changes, so this is worked out once.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgPool;

use super::scoring::Board;
use crate::annotation::releases::GoldSet;
use crate::corpus::origins;
use crate::db::memos::remembered;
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
    let about = json!(["boards", gold.release_id(), gold.withheld_here(db).await?]);
    remembered(db, about, work_out(db, gold)).await
}

async fn work_out(db: &PgPool, gold: &GoldSet) -> Result<Vec<Standard>> {
    let reviews = gold.reviews(db).await?;
    let standard = move || -> Vec<Standard> {
        let of = |origin: String| {
            let counts = Board::of(&reviews, &origin, |_| true).counts(None);
            let total: Counts = counts.iter().flatten().copied().sum();
            // The first annotator, scored as if the second were the gold.
            let human = Board::of(&reviews, &origin, |review| review.summary.pair[0] > 0).counts_by(|review| {
                let [segments, flagged, deficient, hits] = review.summary.pair;
                Counts { segments, deficient, flagged, hits }
            });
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
    Ok(tokio::task::spawn_blocking(standard).await?)
}

/// Flags at the rate at which the gold does.
pub fn random(total: Counts) -> Flags {
    Flags::Random(share(total.deficient, total.segments).unwrap_or(0.0))
}
