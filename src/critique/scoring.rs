//! A run's scores on the reviews of one origin.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::annotation::releases::GoldReview;
use crate::corpus::origins;
use crate::metrics::detection::{Counts, Detection, Flags, Prf};
use crate::metrics::{means, share};

/// How a run did on one review.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub flagged: u64,
    pub hits: u64,
    /// ROUGE-1, -2 and -L of each hit for which both the run and the gold have an explanation.
    pub rouge: Vec<[f64; 3]>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub origin: String,
    #[serde(flatten)]
    pub detection: Detection,
    pub papers: usize,
    pub papers_without_deficient: usize,
    /// They count as papers in which nothing was flagged.
    pub papers_never_mentioned: usize,
    pub flagged: u64,
    pub flag_everything_per_paper_mean: Prf,
    /// What flagging exactly the gold scores: below 1 if a paper has nothing to find.
    pub highest_per_paper_mean: Prf,
    pub explanations_scored: usize,
    pub explanation_mean: Option<Rouge>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Rouge {
    pub rouge1: f64,
    pub rouge2: f64,
    #[serde(rename = "rougeL")]
    pub rouge_l: f64,
}

/// The reviews of one origin, by paper.
pub struct Board<'a> {
    origin: &'a str,
    papers: Vec<Vec<&'a GoldReview>>,
}

impl<'a> Board<'a> {
    pub fn new(reviews: &'a [GoldReview], origin: &'a str) -> Self {
        let of_origin = |paper: &'a [GoldReview]| {
            paper.iter().filter(|review| origins::covers(origin, &review.origin)).collect::<Vec<_>>()
        };
        Self {
            origin,
            papers: reviews
                .chunk_by(|a, b| a.paper_id == b.paper_id)
                .map(of_origin)
                .filter(|paper| !paper.is_empty())
                .collect(),
        }
    }

    pub fn counts(&self, tallies: &HashMap<Uuid, Tally>) -> Vec<Vec<Counts>> {
        let count = |review: &&GoldReview| {
            let (flagged, hits) = tallies.get(&review.id).map_or((0, 0), |tally| (tally.flagged, tally.hits));
            Counts {
                segments: review.summary.segments,
                deficient: review.summary.deficient.len() as u64,
                flagged,
                hits,
            }
        };
        self.papers.iter().map(|paper| paper.iter().map(count).collect()).collect()
    }

    /// Undefined if the origin has no review.
    pub fn score(&self, tallies: &HashMap<Uuid, Tally>) -> Option<Score> {
        let counts = self.counts(tallies);
        let own = || self.papers.iter().flatten().filter_map(|review| tallies.get(&review.id));
        let rouges = || own().flat_map(|tally| tally.rouge.iter().copied());
        Some(Score {
            origin: self.origin.into(),
            detection: Flags::Given.detection(&counts)?,
            papers: counts.len(),
            papers_without_deficient: counts
                .iter()
                .filter(|paper| paper.iter().all(|review| review.deficient == 0))
                .count(),
            papers_never_mentioned: self
                .papers
                .iter()
                .filter(|paper| paper.iter().all(|review| !tallies.contains_key(&review.id)))
                .count(),
            flagged: own().map(|tally| tally.flagged).sum(),
            flag_everything_per_paper_mean: Flags::Everything.per_paper_mean(&counts)?,
            highest_per_paper_mean: Flags::Perfect.per_paper_mean(&counts)?,
            explanations_scored: rouges().count(),
            explanation_mean: means(rouges()).map(|[rouge1, rouge2, rouge_l]| Rouge { rouge1, rouge2, rouge_l }),
        })
    }
}

/// Flags at the rate at which the gold does.
pub fn random(total: Counts) -> Flags {
    Flags::Random(share(total.deficient, total.segments).unwrap_or(0.0))
}
