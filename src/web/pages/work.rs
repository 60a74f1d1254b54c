//! The pages of annotators and adjudicators.

use axum::response::Redirect;

use super::prelude::*;
use crate::accounts::Access;
use crate::accounts::access::ProjectKind;
use crate::annotation::adjudication::{self, Queue};
use crate::annotation::desk::{self, Desk};
use crate::annotation::meeting::{self, Meeting};
use crate::annotation::offers::{self, OpenPaper, Work};
use crate::annotation::workbench::{self, Workbench};
use crate::corpus::guidelines::{self, Guidelines, Version};
use crate::corpus::taxonomy::{self, ErrorType};
use crate::corpus::terms::{self, Terms};

/// The most disputes that the meeting page shows without folding them.
const FEW_DISPUTES: usize = 10;

/// Leads to the first page of the caller's menu.
pub async fn front(frame: Frame) -> Redirect {
    Redirect::to(&format!("{}/{}", frame.base(), frame.menu()[0].1[0].0))
}

/// The page of one's own papers, as `page` is that of the open ones.
#[derive(serde::Deserialize)]
pub struct OwnPage {
    own: Option<u32>,
}

pub async fn own_work(
    app: State<App>,
    frame: Frame,
    Query(OwnPage { own }): Query<OwnPage>,
    Query(listing): Query<Listing>,
) -> Page {
    page!("work.html",
        work: Work = offers::work(&app.db, &frame.access, &Listing { page: own, q: None }).await?,
        papers: Paged<OpenPaper> = offers::open_papers(&app.db, &frame.access, &listing).await?,
        listing: Listing = listing,
        frame: Frame = frame,
    )
}

pub async fn workbench(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Page {
    let boot = workbench::view(&app.db, &access, id).await?;
    page!("workbench.html", title: String = boot.context.title.clone(), references: bool = access.project.kind == ProjectKind::Literature, boot: Workbench = boot)
}

pub async fn queue(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    page!("queue.html", queue: Queue = adjudication::queue(&app.db, &frame.access, &listing).await?, frame: Frame = frame)
}

pub async fn desk(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Page {
    let boot = desk::view(&app.db, &access, id).await?;
    page!("desk.html", title: String = boot.context.title.clone(), references: bool = false, boot: Desk = boot)
}

pub async fn guidelines(app: State<App>, frame: Frame, Query(wanted): Query<Version>) -> Page {
    page!("guidelines.html",
        guidelines: Guidelines = guidelines::read(&app.db, &frame.access, wanted.version).await?,
        types: Vec<ErrorType> = taxonomy::list(&app.db, frame.access.project.id).await?,
        terms: Vec<Terms> = terms::list(&app.db, frame.access.project.id).await?,
        frame: Frame = frame,
    )
}

pub async fn meeting(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    let meeting = meeting::disputes(&app.db, &frame.access, &listing).await?;
    page!("meeting.html",
        unfolded: bool = meeting.groups.iter().map(|group| group.disputes.len()).sum::<usize>() <= FEW_DISPUTES,
        meeting: Meeting = meeting,
        frame: Frame = frame,
    )
}
