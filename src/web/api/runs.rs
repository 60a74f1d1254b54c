//! Runs and leaderboards. For researchers.

use super::prelude::*;
use crate::critique::leaderboard::{self, BoardChoice, Leaderboard};
use crate::critique::runs::{self, NewRun, Run};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_runs, start_run))
        .routes(routes!(read_run, archive_run))
        .routes(routes!(cancel_run))
        .routes(routes!(retry_run))
        .routes(routes!(rescore_run))
        .routes(routes!(read_leaderboard))
}

/// The runs, newest first.
#[utoipa::path(get, path = "/projects/{project}/runs", params(Listing), responses((status = 200, body = Paged<Run>)))]
async fn list_runs(app: State<App>, access: Access, Query(listing): Query<Listing>) -> Reply<Paged<Run>> {
    runs::list(&app.db, &access, &listing).await.map(Json)
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct PredictionUpload {
    #[schema(value_type = String, format = Binary)]
    file: Vec<u8>,
    name: Option<String>,
    release: Option<String>,
    origin: Option<String>,
}

/// Upload predictions, to be scored in the background.
#[utoipa::path(post, path = "/projects/{project}/runs", request_body(content = PredictionUpload, content_type = "multipart/form-data"), responses((status = 200, body = Run)))]
async fn start_run(app: State<App>, access: Access, mut upload: Upload) -> Reply<Run> {
    let (file_name, content) = upload.one_file()?;
    let mut field = |name| upload.fields.remove(name);
    let new = NewRun { name: field("name"), release: field("release"), origin: field("origin"), file_name, content };
    runs::start(&app.db, &access, &new).await.map(Json)
}

/// A run's progress and result.
#[utoipa::path(get, path = "/projects/{project}/runs/{run}", responses((status = 200, body = Run)))]
async fn read_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Reply<Run> {
    runs::get(&app.db, &access, id).await.map(Json)
}

/// Take a run off the lists and leaderboards.
#[utoipa::path(delete, path = "/projects/{project}/runs/{run}")]
async fn archive_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    runs::archive(&app.db, &access, id).await.map(done)
}

/// Stop a run.
#[utoipa::path(post, path = "/projects/{project}/runs/{run}/cancel")]
async fn cancel_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    runs::cancel(&app.db, &access, id).await.map(done)
}

/// Start a failed or cancelled run again.
#[utoipa::path(post, path = "/projects/{project}/runs/{run}/retry")]
async fn retry_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    runs::retry(&app.db, &access, id).await.map(done)
}

/// Score a run's stored predictions on the latest release, as a new run.
#[utoipa::path(post, path = "/projects/{project}/runs/{run}/rescore", responses((status = 200, body = Run)))]
async fn rescore_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Reply<Run> {
    runs::rescore(&app.db, &access, id).await.map(Json)
}

/// The leaderboard of one release and origin.
#[utoipa::path(get, path = "/projects/{project}/leaderboard", params(BoardChoice), responses((status = 200, body = Leaderboard)))]
async fn read_leaderboard(app: State<App>, access: Access, Query(choice): Query<BoardChoice>) -> Reply<Leaderboard> {
    leaderboard::view(&app.db, &access, &choice).await.map(Json)
}
