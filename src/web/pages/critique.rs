//! The pages of the leaderboard.

use axum::routing::get;

use super::prelude::*;
use crate::accounts::Role;
use crate::accounts::credentials::Identity;
use crate::annotation::releases;
use crate::corpus::terms::{self, Terms};
use crate::critique::leaderboard::{self, BoardChoice, Leaderboard};
use crate::critique::publishing::{self, PublicBoard};
use crate::critique::sentences::{self, Selection, Sentences, Show};
use crate::critique::views::{View, ViewChoice};
use crate::report::Table;

pub fn routes() -> super::Routes {
    vec![
        ("/projects/{project}/leaderboard", get(leaderboard)),
        ("/projects/{project}/entries/{entry}", get(sentences)),
        ("/boards/{project}", get(public_board)),
    ]
}

async fn leaderboard(
    app: State<App>,
    frame: Frame,
    Query(choice): Query<BoardChoice>,
    Query(ViewChoice { view }): Query<ViewChoice>,
) -> Page {
    frame.access.require(Role::Researcher)?;
    let numbers = releases::numbers(&app.db, &frame.access).await?;
    let board = if numbers.is_empty() { None } else { Some(leaderboard::view(&app.db, &frame.access, &choice).await?) };
    page!("critique/leaderboard.html",
        table: Table = board.as_ref().map(|board| view.table(board, Some(&frame.base()).filter(|_| frame.is_admin()).map(String::as_str))).unwrap_or_default(),
        svg: Option<String> = board.as_ref().and_then(|board| view.chart(board)),
        board: Option<Leaderboard> = board,
        view: View = view,
        numbers: Vec<i32> = numbers,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        frame: Frame = frame,
    )
}

async fn sentences(
    app: State<App>,
    frame: Frame,
    Part(entry): Part<Uuid, 1>,
    Query(selection): Query<Selection>,
    Query(listing): Query<Listing>,
) -> Page {
    page!("critique/sentences.html",
        list: Sentences = sentences::list(&app.db, &frame.access, entry, &selection, &listing).await?,
        selection: Selection = selection,
        frame: Frame = frame,
    )
}

async fn public_board(
    app: State<App>,
    reader: Option<Identity>,
    Part(slug): Part<String>,
    Query(choice): Query<BoardChoice>,
) -> Page {
    let board = publishing::read(&app.db, reader.map(|reader| reader.user), &slug, &choice).await?;
    page!("critique/public.html", board: PublicBoard = board)
}
