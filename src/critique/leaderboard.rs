//! The runs on one release and origin, ranked by F1, beside the rows that take no skill.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::scoring::{self, Board, Score, Tally};
use crate::accounts::{Access, Role, blindness};
use crate::annotation::releases::{self, GoldSet, Release};
use crate::corpus::origins;
use crate::error::{Error, Result};
use crate::metrics::detection::{Counts, Detection, Flags, Prf};

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BoardChoice {
    /// By default the latest.
    pub release: Option<String>,
    /// `human`, a model's name, `generated` or `all`. By default the first of `origins`.
    pub origin: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Leaderboard {
    pub release: Release,
    pub origin: String,
    pub origins: Vec<String>,
    pub papers: usize,
    pub segments: u64,
    pub deficient: u64,
    /// The highest score that the release allows.
    pub highest: Option<Prf>,
    /// The best first.
    pub rows: Vec<Row>,
    /// Papers left out of every figure, because the caller is working on them.
    pub withheld_papers: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Row {
    pub name: String,
    /// Null for a baseline, as are the rank and the counts.
    pub run: Option<Uuid>,
    pub rank: Option<usize>,
    #[serde(flatten)]
    pub detection: Detection,
    pub flagged: Option<u64>,
    pub papers_never_mentioned: Option<usize>,
}

pub async fn view(db: &PgPool, access: &Access, choice: &BoardChoice) -> Result<Leaderboard> {
    access.require(Role::Researcher)?;
    let release = releases::find(db, access, choice.release.as_deref()).await?;
    let gold = GoldSet {
        project: access.project.id,
        release: Some(release.clone()),
        withheld: blindness::withheld(db, access).await?,
    };
    let (reviews, withheld_papers) = (gold.reviews(db).await?, gold.withheld_papers(db).await?);
    let origins = origins::groups(reviews.iter().map(|review| review.origin.as_str()));
    let origin = match choice.origin.as_ref().filter(|origin| !origin.is_empty()) {
        Some(origin) if !origins.contains(origin) => {
            return Err(Error::NotFound(format!("Release {} has no such origin.", release.number)));
        }
        chosen => chosen.or(origins.first()).cloned().unwrap_or_default(),
    };
    let board = Board::new(&reviews, &origin);
    let counts = board.counts(&HashMap::new());
    let total: Counts = counts.iter().flatten().copied().sum();

    let runs = sqlx::query!(
        r#"select id, name, result as "score: Json<Score>" from runs join scores on run_id = id
           where release_id = $1 and scores.origin = $2 and not archived order by created_at"#,
        release.id,
        origin
    );
    let mut rows = Vec::new();
    for run in runs.fetch_all(db).await? {
        // The stored score covers the withheld papers too, and the difference would show their gold.
        let score = if withheld_papers == 0 { Some(run.score.0) } else { board.score(&tallies(db, run.id).await?) };
        rows.extend(score.map(|score| Row {
            name: run.name,
            run: Some(run.id),
            rank: None,
            detection: score.detection,
            flagged: Some(score.flagged),
            papers_never_mentioned: Some(score.papers_never_mentioned),
        }));
    }
    let f1 = |row: &Row| row.detection.per_paper_mean.f1;
    let scores: Vec<f64> = rows.iter().map(f1).collect();
    rows.iter_mut().for_each(|row| row.rank = Some(1 + scores.iter().filter(|other| **other > f1(row)).count()));
    for (name, flags) in [("Flag everything", Flags::Everything), ("Random", scoring::random(total))] {
        let baseline = |detection| Row {
            name: name.into(),
            run: None,
            rank: None,
            detection,
            flagged: None,
            papers_never_mentioned: None,
        };
        rows.extend(flags.detection(&counts).map(baseline));
    }
    rows.sort_by(|a, b| f1(b).total_cmp(&f1(a)));
    let highest = Flags::Perfect.per_paper_mean(&counts);
    Ok(Leaderboard {
        release,
        origin,
        origins,
        papers: counts.len(),
        segments: total.segments,
        deficient: total.deficient,
        highest,
        rows,
        withheld_papers,
    })
}

async fn tallies(db: &PgPool, run: Uuid) -> Result<HashMap<Uuid, Tally>> {
    let rows =
        sqlx::query!(r#"select review_id, tally as "tally: Json<Tally>" from predictions where run_id = $1"#, run);
    Ok(rows.fetch_all(db).await?.into_iter().map(|row| (row.review_id, row.tally.0)).collect())
}
