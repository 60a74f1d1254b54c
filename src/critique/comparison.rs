//! A paired test between two rows of a leaderboard.

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};

use super::entries::Stored;
use super::leaderboard::{FLAG_EVERYTHING, RANDOM};
use super::scoring::Board;
use super::standard;
use crate::accounts::Access;
use crate::corpus::origins;
use crate::error::{Error, Result};
use crate::metrics::bootstrap::{self, Paired};
use crate::metrics::detection::Flags;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Pair {
    /// A row's `entry`, or `everything` or `random`.
    pub first: String,
    pub second: String,
    /// By default, every review that both cover.
    pub origin: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Comparison {
    pub first: String,
    pub second: String,
    /// Those that both cover.
    pub papers: usize,
    /// The first's F1 per paper less the second's.
    #[serde(flatten)]
    pub test: Paired,
    pub told: String,
}

pub async fn compare(db: &PgPool, access: &Access, pair: &Pair) -> Result<Comparison> {
    let mut sides = Vec::new();
    for name in [&pair.first, &pair.second] {
        sides.push(match name.parse() {
            Ok(id) => Some(Stored::open(db, access, id).await?),
            Err(_) if name == "everything" || name == "random" => None,
            Err(_) => return Err(Error::not_found("row of the leaderboard")),
        });
    }
    let runs: Vec<&Stored> = sides.iter().flatten().collect();
    let first = runs.first().filter(|first| runs.iter().all(|other| other.run.release == first.run.release));
    let first = first.ok_or_else(|| Error::invalid("Choose two rows of one release, at least one of them a run."))?;
    let reviews = first.gold(db, access).await?.reviews(db).await?;
    let board = Board::of(&reviews, pair.origin.as_deref().unwrap_or(origins::ALL), |review| {
        runs.iter().all(|run| run.covers(review))
    });
    let [(first, a), (second, b)] = [(&sides[0], &pair.first), (&sides[1], &pair.second)].map(|(side, name)| {
        let counts = board.counts(side.as_ref().map(|side| &side.entry));
        let (name, flags) = match side {
            Some(side) => (side.name.as_str(), Flags::Given),
            None if name == "random" => (RANDOM, standard::random(counts.iter().flatten().copied().sum())),
            None => (FLAG_EVERYTHING, Flags::Everything),
        };
        (name.to_owned(), flags.per_paper(&counts))
    });
    let differences: Vec<f64> = a.iter().zip(&b).map(|([.., a], [.., b])| a - b).collect();
    let (count, test) = (differences.len(), tokio::task::spawn_blocking(move || bootstrap::paired(&differences)));
    let test = test.await?.ok_or_else(|| Error::conflict("These rows have no review in common."))?;
    let papers = crate::text::counted(count, "paper");
    let told = match (test.p, test.interval) {
        (Some(p), Some([low, high])) => {
            let verdict = match (p < bootstrap::ALPHA, test.difference > 0.0) {
                (false, _) => format!("“{first}” and “{second}” are tied"),
                (true, true) => format!("“{first}” is better than “{second}”"),
                (true, false) => format!("“{second}” is better than “{first}”"),
            };
            format!(
                "{verdict} on {papers}. The difference in F1 is {:+.3} (95% interval {low:+.3} to {high:+.3}, p = {p:.3}).",
                test.difference
            )
        }
        _ => format!("The difference in F1 is {:+.3}. On {papers} the test is undefined.", test.difference),
    };
    Ok(Comparison { first, second, papers: count, test, told })
}
