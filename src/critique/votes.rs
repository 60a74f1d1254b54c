//! Combining rows of the leaderboard by vote, at no model cost.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::entries::{Entry, Prediction, Scoring, Stored};
use crate::accounts::Access;
use crate::annotation::releases::GoldReview;
use crate::error::{Error, Result};
use crate::runs::{self, Job, Kind, NewRun, Run};
use crate::text::excerpt;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewVote {
    /// 2 to 25 rows of one release. The vote covers the reviews that all of them cover.
    pub entries: Vec<Uuid>,
    /// How many must flag a sentence. By default more than half.
    pub needed: Option<usize>,
    #[serde(flatten)]
    pub scoring: Scoring,
}

pub async fn start(db: &PgPool, access: &Access, mut vote: NewVote) -> Result<Run> {
    vote.entries.sort();
    vote.entries.dedup();
    let (voters, needed) = (vote.entries.len(), *vote.needed.get_or_insert(vote.entries.len() / 2 + 1));
    if !(2..=25).contains(&voters) || !(1..=voters).contains(&needed) {
        return Err(Error::invalid("Choose 2 to 25 rows, and no more votes needed than there are rows."));
    }
    let (mut names, mut releases) = (Vec::new(), Vec::new());
    for entry in &vote.entries {
        let stored = Stored::open(db, access, *entry).await?;
        names.push(stored.name);
        releases.extend(stored.run.release);
    }
    if releases.iter().any(|release| *release != releases[0]) {
        return Err(Error::invalid("These rows are of different releases. Score them on one first."));
    }
    vote.scoring.release = Some(releases[0].to_string());
    let release = vote.scoring.open(db, access).await?.release_id();
    names.sort();
    let name = vote.scoring.name.take().unwrap_or(excerpt(&format!("{needed} of {}", names.join("; ")), 190));
    runs::start(
        db,
        access,
        &NewRun { kind: Kind::Vote, name, release, papers: Vec::new(), settings: json!(vote), cap: None },
    )
    .await
}

pub(super) async fn entries(job: &Job, reviews: &[GoldReview]) -> Result<Vec<Entry>> {
    let vote: NewVote = job.settings()?;
    let mut voters = Vec::new();
    for entry in vote.entries {
        let mut voter = Stored::open(&job.db, &job.access, entry).await?;
        voter.entry.predictions = super::entries::predictions(&job.db, entry, None).await?;
        voters.push(voter);
    }
    let (silent, needed) = (Prediction::default(), vote.needed.unwrap_or(1));
    let covered = reviews.iter().filter(|review| voters.iter().all(|voter| voter.covers(review)));
    let predictions = covered.map(|review| {
        let ballots: Vec<_> =
            voters.iter().map(|voter| voter.entry.predictions.get(&review.id).unwrap_or(&silent)).collect();
        (review.id, combine(&ballots, needed))
    });
    Ok(vec![Entry { strategy: String::new(), whole: false, predictions: predictions.collect() }])
}

/// Flags what `needed` of the ballots flag, with all their explanations. It is unanswered if any of them is.
pub(super) fn combine(ballots: &[&Prediction], needed: usize) -> Prediction {
    let mut combined = Prediction::default();
    for ballot in ballots {
        for (at, explanations) in &ballot.flags {
            if ballots.iter().filter(|other| other.flags.contains_key(at)).count() >= needed {
                combined.flags.entry(*at).or_default().extend_from_slice(explanations);
            }
        }
        combined.tally.unanswered |= ballot.tally.unanswered;
        combined.tally.expense += ballot.tally.expense;
    }
    combined
}
