//! The pages of gold and of what is measured against it.

use super::charts::Axis;
use super::prelude::*;
use crate::accounts::Role;
use crate::annotation::diff::{self, Between, Diff};
use crate::annotation::overview::{self, BundleGold};
use crate::annotation::releases::{self, Releases};
use crate::annotation::stats::{self, ByDecision, Row, Stats, StatsChoice};
use crate::corpus::origins::{GENERATED, HUMAN};
use crate::corpus::terms::{self, Terms};
use crate::critique::leaderboard::{self, BoardChoice, Leaderboard};
use crate::critique::runs::{self, Run};

pub async fn bundle_gold(app: State<App>, frame: Frame, Part(id): Part<Uuid>) -> Page {
    page!("gold.html", bundle: BundleGold = overview::gold(&app.db, &frame.access, id).await?, id: Uuid = id, frame: Frame = frame)
}

pub async fn releases(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    page!("releases.html",
        list: Releases = releases::list(&app.db, &frame.access, &listing).await?,
        numbers: Vec<i32> = releases::numbers(&app.db, &frame.access).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        frame: Frame = frame,
    )
}

pub async fn diff(
    app: State<App>,
    frame: Frame,
    Query(between): Query<Between>,
    Query(listing): Query<Listing>,
) -> Page {
    page!("diff.html", diff: Diff = diff::between(&app.db, &frame.access, &between, &listing).await?, between: Between = between, frame: Frame = frame)
}

pub async fn stats(app: State<App>, frame: Frame, Query(choice): Query<StatsChoice>) -> Page {
    let stats = stats::compute(&app.db, &frame.access, choice.release.as_deref()).await?;
    let groups = [("Human reviews", HUMAN), ("Generated reviews", GENERATED)].into_iter();
    let (names, groups): (Vec<_>, Vec<&ByDecision>) =
        groups.filter_map(|(name, origin)| Some((name, stats.by_origin.get(origin)?))).unzip();
    let columns: Vec<_> = groups.iter().flat_map(|group| group.columns()).collect();
    let types = stats::type_rows(&stats.total.all, &columns);
    let (models, counts): (Vec<String>, Vec<_>) = stats
        .by_origin
        .iter()
        .filter(|(origin, _)| ![HUMAN, GENERATED].contains(&origin.as_str()))
        .map(|(origin, counts)| (origin.clone(), &counts.all))
        .unzip();
    page!("stats.html",
        groups: Vec<&'static str> = names,
        largest: f64 = types.iter().flat_map(|row| &row.shares).flatten().copied().fold(0.0, f64::max),
        tables: [(&'static str, Vec<Row>); 2] = [("Papers, reviews and segments", stats::size_rows(&columns)), ("Error types, as shares of the deficient segments", types)],
        models: Vec<String> = models,
        model_sizes: Vec<Row> = stats::size_rows(&counts),
        numbers: Vec<i32> = releases::numbers(&app.db, &frame.access).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        stats: Stats = stats,
        frame: Frame = frame,
    )
}

pub async fn runs(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    let runs = runs::list(&app.db, &frame.access, &listing).await?;
    page!("runs.html",
        busy: bool = runs.items.iter().any(Run::under_way),
        runs: Paged<Run> = runs,
        numbers: Vec<i32> = releases::numbers(&app.db, &frame.access).await?,
        frame: Frame = frame,
    )
}

pub async fn leaderboard(app: State<App>, frame: Frame, Query(choice): Query<BoardChoice>) -> Page {
    frame.access.require(Role::Researcher)?;
    let numbers = releases::numbers(&app.db, &frame.access).await?;
    let board = if numbers.is_empty() { None } else { Some(leaderboard::view(&app.db, &frame.access, &choice).await?) };
    let rows = board.iter().flat_map(|board| &board.rows).map(|row| &row.detection);
    let largest =
        rows.map(|row| row.interval.map_or(row.per_paper_mean, |interval| interval.high).f1).fold(0.0, f64::max);
    page!("leaderboard.html",
        axis: Axis = Axis::up_to(largest),
        board: Option<Leaderboard> = board,
        numbers: Vec<i32> = numbers,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        frame: Frame = frame,
    )
}
