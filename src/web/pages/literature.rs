//! The pages of a literature project.

use axum::routing::get;

use super::prelude::*;
use crate::accounts::Role;
use crate::corpus::terms::{self, Terms};
use crate::literature::articles::{self, ArticleEntry, Inventory};
use crate::literature::measures::Metric;
use crate::literature::overview::{self, Overview};
use crate::literature::reading::{self, ModelName, Reading};
use crate::literature::views::{self, Averaging, Benchmark, Choice, View};
use crate::literature::{Task, scoring};
use crate::runs::providers::{self, Offer};
use crate::scholar::{Check, Status, Verdict, local};

pub fn routes() -> super::Routes {
    vec![
        ("/projects/{project}/benchmark", get(benchmark)),
        ("/projects/{project}/articles", get(list)),
        ("/projects/{project}/articles/{article}", get(article)),
        ("/projects/{project}/evaluate", get(evaluate)),
    ]
}

pub const MENU: super::Menu = {
    use Role::*;
    &[
        ("Work", &[("work", "Label", &[Annotator])]),
        (
            "Benchmark",
            &[
                ("benchmark", "Leaderboards", &[Researcher]),
                ("articles", "Articles", &[Researcher]),
                ("evaluate", "Run and score", &[Researcher]),
                ("runs", "Runs", &[Researcher]),
                ("prompts", "Prompts", &[Researcher]),
                ("validation", "Validation", &[Researcher]),
            ],
        ),
        (
            "Project",
            &[
                ("adjudication", "Adjudicate", &[Adjudicator]),
                ("members", "People", &[Admin]),
                ("settings", "Settings", &[Admin]),
                ("audit", "Audit log", &[Admin]),
            ],
        ),
    ]
};

async fn benchmark(app: State<App>, frame: Frame, Query(choice): Query<Choice>) -> Page {
    page!("literature/benchmark.html",
        benchmark: Benchmark = views::read(&app.db, &frame.access, &choice).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        frame: Frame = frame,
    )
}

async fn list(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    page!("literature/articles.html",
        articles: Paged<ArticleEntry> = articles::list(&app.db, &frame.access, &listing).await?,
        inventory: Inventory = articles::inventory(&app.db, &frame.access).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        listing: Listing = listing,
        frame: Frame = frame,
    )
}

async fn article(app: State<App>, frame: Frame, Part(id): Part<Uuid, 1>, Query(model): Query<ModelName>) -> Page {
    page!("literature/article.html",
        reading: Reading = reading::read(&app.db, &frame.access, id, model).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        frame: Frame = frame,
    )
}

async fn evaluate(app: State<App>, frame: Frame) -> Page {
    page!("literature/evaluate.html",
        overview: Overview = overview::read(&app.db, &frame.access).await?,
        offers: Vec<Offer> = providers::offers(&app.db, &frame.access).await?,
        has_local: bool = !local::is_empty(&app.db).await?,
        frame: Frame = frame,
    )
}

/// The class of a verdict's badge.
fn tone(check: &Check) -> &'static str {
    match check.verdict {
        Verdict::Verified if check.is_partly_confirmed() => "running",
        Verdict::Verified => "fine",
        Verdict::WrongDetails => "warn",
        Verdict::NotFound => "deficient",
        Verdict::Unchecked => "",
    }
}
