//! ITF-IDF of each origin's reviews, whole and by section, at several thresholds. Headings are left out.

mod figures;
mod groups;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::figures::by_origin;
pub(super) use self::figures::figures;
use self::groups::Group;
use super::Decision;
use super::items::Item;
use super::sample::{self, Review};
use super::stored::{Computed, Settings};
use super::topic::{FULL, PARTS};
use crate::corpus::embeddings;
use crate::encoders::Embedder;
use crate::error::Result;
use crate::metrics::itf_idf::itf_idf;
use crate::runs::Job;

const THRESHOLDS: [f64; 6] = [0.0, 0.3, 0.5, 0.7, 0.9, 0.99];

#[derive(Serialize, Deserialize)]
pub(super) struct Diversity {
    /// They rise.
    thresholds: Vec<f64>,
    /// The index of the one that was asked for.
    chosen: usize,
    scores: Vec<Score>,
}

#[derive(Serialize, Deserialize)]
struct Score {
    decision: Decision,
    part: String,
    origin: String,
    papers: usize,
    comparable: bool,
    /// For each threshold, the mean of the draws. Empty for fewer than two papers.
    values: Vec<f64>,
    /// The reviews that were drawn, and the lowest, middle and highest of their scores.
    reviews: usize,
    spread: Option<[f64; 3]>,
}

pub(super) async fn compute(job: &Job, settings: &Settings, reviews: &[Review]) -> Result<Computed<Diversity>> {
    let mut thresholds = [&THRESHOLDS[..], &[settings.threshold]].concat();
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();
    let chosen = thresholds.partition_point(|threshold| *threshold < settings.threshold);
    let present = |part: &&str| *part == FULL || reviews.iter().flat_map(|one| &one.sections).any(|own| own == part);
    let parts: Vec<_> = PARTS.into_iter().map(|(part, _)| part).filter(present).collect();
    let cells = Decision::ALL.into_iter().flat_map(|decision| parts.iter().map(move |part| (decision, *part)));
    let groups: Vec<_> =
        cells.flat_map(|(decision, part)| groups::of(reviews, decision, part, settings.papers)).collect();
    job.expect(groups.iter().map(|group| effort(group) * group.draws.iter().map(Vec::len).sum::<usize>()).sum());

    let embedder = embeddings::load(&settings.model).await?;
    let (mut diversity, mut items) = (Diversity { thresholds, chosen, scores: Vec::new() }, Vec::new());
    for group in groups {
        let score = score(job, &embedder, &diversity, group, &mut items).await?;
        diversity.scores.push(score);
    }
    Ok(Computed { model: embedder.id().into(), findings: diversity, items })
}

/// Whole reviews of all papers come first, and the rest find most of their embeddings stored.
fn effort(group: &Group) -> usize {
    if group.part == FULL && group.decision == Decision::All { 100 } else { 1 }
}

async fn score(
    job: &Job,
    embedder: &Arc<Embedder>,
    diversity: &Diversity,
    group: Group,
    items: &mut Vec<Item>,
) -> Result<Score> {
    let (mut draws, mut values) = (Vec::new(), BTreeMap::<(Uuid, Option<Uuid>), Vec<f64>>::new());
    for draw in &group.draws {
        let (ids, vectors) = embedded(job, embedder, &group, draw).await?;
        let thresholds = diversity.thresholds.clone();
        let Some(found) = tokio::task::spawn_blocking(move || itf_idf(&vectors, &thresholds)).await? else { continue };
        for ((review, segments), scored) in ids.into_iter().zip(&found[diversity.chosen].reviews) {
            values.entry((review, None)).or_default().extend(scored.score);
            for (segment, scored) in segments.into_iter().zip(&scored.segments) {
                // The soft share of the reviews that say the like.
                values.entry((review, Some(segment))).or_default().push((-scored.idf).exp());
            }
        }
        draws.push(found.into_iter().map(|at| at.score).collect::<Vec<_>>());
    }
    let Group { decision, part, origin, comparable, .. } = group;
    let mut of_reviews = Vec::new();
    for ((review, segment), values) in values {
        let value = mean(values.into_iter());
        of_reviews.extend(value.filter(|_| segment.is_none()));
        items.push(Item { part, decision, review, segment, value, ..Item::default() });
    }
    of_reviews.sort_by(f64::total_cmp);
    let spread = of_reviews.len().checked_sub(1).map(|last| {
        [of_reviews[0], f64::midpoint(of_reviews[last / 2], of_reviews[last.div_ceil(2)]), of_reviews[last]]
    });
    let values = (0..diversity.thresholds.len()).filter_map(|at| mean(draws.iter().map(|draw| draw[at]))).collect();
    let (papers, reviews) = (group.draws[0].len(), of_reviews.len());
    Ok(Score { decision, part: part.into(), origin, papers, comparable, values, reviews, spread })
}

type Embedded = (Vec<(Uuid, Vec<Uuid>)>, Vec<Vec<Vec<f32>>>);

/// The ids of each review and its sentences, and their embeddings.
async fn embedded(job: &Job, embedder: &Arc<Embedder>, group: &Group, reviews: &[Uuid]) -> Result<Embedded> {
    let mut embedded = Embedded::default();
    for reviews in reviews.chunks(16) {
        let mut sentences = sample::sentences(&job.db, reviews).await?;
        sentences.retain(|one| !one.heading && (group.part == FULL || one.section == group.part));
        let texts: Vec<&str> = sentences.iter().map(|one| one.text.as_str()).collect();
        let mut vectors = embeddings::embed(&job.db, embedder, &texts, |_| job.go_on()).await?.into_iter();
        for own in sentences.chunk_by(|a, b| a.review == b.review) {
            let (ids, vectors) = own.iter().filter_map(|one| Some((one.id, vectors.next()??))).unzip();
            embedded.0.push((own[0].review, ids));
            embedded.1.push(vectors);
        }
        job.advance(effort(group) * reviews.len())?;
    }
    Ok(embedded)
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    crate::metrics::means(values.map(|value| [value])).map(|[mean]| mean)
}
