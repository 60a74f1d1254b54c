//! The pages of the analyses.

use axum::routing::get;

use super::prelude::*;
use crate::analysis::sentences::{self, Selection, Sentences};
use crate::analysis::{self, Choice, Decision, Report, Topic};
use crate::annotation::releases;
use crate::corpus::terms::{self, Terms};

pub fn routes() -> super::Routes {
    vec![("/projects/{project}/analysis", get(figures)), ("/projects/{project}/analysis/sentences", get(sentences))]
}

async fn figures(app: State<App>, frame: Frame, Query(choice): Query<Choice>) -> Page {
    page!("analysis/figures.html",
        report: Report = analysis::view(&app.db, &frame.access, &choice).await?,
        numbers: Vec<i32> = releases::numbers(&app.db, &frame.access).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        choice: Choice = choice,
        frame: Frame = frame,
    )
}

async fn sentences(
    app: State<App>,
    frame: Frame,
    Query(choice): Query<Choice>,
    Query(selection): Query<Selection>,
    Query(listing): Query<Listing>,
) -> Page {
    page!("analysis/sentences.html",
        list: Sentences = sentences::list(&app.db, &frame.access, &choice, &selection, &listing).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        choice: Choice = choice,
        selection: Selection = selection,
        frame: Frame = frame,
    )
}
