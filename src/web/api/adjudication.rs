//! An adjudicator's work.

use super::prelude::*;
use crate::annotation::adjudication::{self, Confirmed, Queue, Reopening};
use crate::annotation::desk::{self, DecisionChanges, Desk, HistoryEntry};
use crate::annotation::saving::Saved;
use crate::annotation::settlement::Decision;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(read_queue))
        .routes(routes!(confirm_undisputed))
        .routes(routes!(claim_bundle, hand_back))
        .routes(routes!(read_desk))
        .routes(routes!(save_decisions))
        .routes(routes!(read_history))
        .routes(routes!(finalize))
        .routes(routes!(reopen_bundle))
}

/// The bundles that you can adjudicate, and have.
#[utoipa::path(get, path = "/projects/{project}/adjudication", params(Listing), responses((status = 200, body = Queue)))]
async fn read_queue(app: State<App>, access: Access, Query(listing): Query<Listing>) -> Reply<Queue> {
    adjudication::queue(&app.db, &access, &listing).await.map(Json)
}

/// Make final every waiting bundle without a dispute.
#[utoipa::path(post, path = "/projects/{project}/adjudication/confirm", responses((status = 200, body = Confirmed)))]
async fn confirm_undisputed(app: State<App>, access: Access) -> Reply<Confirmed> {
    adjudication::confirm_undisputed(&app.db, &access).await.map(Json)
}

/// Claim a bundle to adjudicate it.
#[utoipa::path(post, path = "/bundles/{bundle}/adjudicator")]
async fn claim_bundle(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Done {
    adjudication::claim(&app.db, &access, id).await.map(done)
}

/// Return a bundle to the queue. For its adjudicator and for admins.
#[utoipa::path(delete, path = "/bundles/{bundle}/adjudicator")]
async fn hand_back(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Done {
    adjudication::hand_back(&app.db, &access, id).await.map(done)
}

/// A bundle that you have claimed, with its labels, disputes and decisions.
#[utoipa::path(get, path = "/bundles/{bundle}/desk", responses((status = 200, body = Desk)))]
async fn read_desk(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Reply<Desk> {
    desk::view(&app.db, &access, id).await.map(Json)
}

/// Save decisions, on disputes or on agreed labels. Sending the same change again is safe.
#[utoipa::path(put, path = "/bundles/{bundle}/decisions", responses((status = 200, body = Saved<Decision>)))]
async fn save_decisions(
    app: State<App>,
    access: Access,
    Part(id): Part<Uuid>,
    Json(changes): Json<DecisionChanges>,
) -> Reply<Saved<Decision>> {
    desk::decide(&app.db, &access, id, &changes).await.map(Json)
}

/// Every version of a segment's labels and decision.
#[utoipa::path(get, path = "/bundles/{bundle}/segments/{segment}/history", responses((status = 200, body = [HistoryEntry])))]
async fn read_history(
    app: State<App>,
    access: Access,
    Part(id): Part<Uuid>,
    Part(segment): Part<Uuid, 1>,
) -> Reply<Vec<HistoryEntry>> {
    desk::history(&app.db, &access, id, segment).await.map(Json)
}

/// Make a bundle final. If disputes are open, the refusal lists them.
#[utoipa::path(post, path = "/bundles/{bundle}/finalize")]
async fn finalize(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Done {
    adjudication::finalize(&app.db, &access, id).await.map(done)
}

/// Send a final bundle back to adjudication. For its adjudicator and for admins.
#[utoipa::path(post, path = "/bundles/{bundle}/reopen")]
async fn reopen_bundle(
    app: State<App>,
    access: Access,
    Part(id): Part<Uuid>,
    Json(reopening): Json<Reopening>,
) -> Done {
    adjudication::reopen(&app.db, &access, id, &reopening).await.map(done)
}
