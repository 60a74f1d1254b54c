//! The pages of gold, releases and statistics.

use super::prelude::*;
use crate::annotation::diff::{self, Between, Diff};
use crate::annotation::overview::{self, BundleGold};
use crate::annotation::releases::{self, Releases};
use crate::annotation::stats::{self, ByDecision, Row, Stats, StatsChoice};
use crate::corpus::origins::{GENERATED, HUMAN};
use crate::corpus::terms::{self, Terms};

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
