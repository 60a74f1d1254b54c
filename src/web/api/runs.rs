//! Runs of every kind, with their providers and prompts.

use super::prelude::*;
use crate::runs::control::{self, Resumption};
use crate::runs::prompts::{self, PromptHistory, Template};
use crate::runs::providers::{self, Connection, Offer, Provider};
use crate::runs::transcript::{self, Call, CallEntry};
use crate::runs::{self, Run};
use crate::web::pages::runs::purposes;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(read_run, archive_run))
        .routes(routes!(pause_run))
        .routes(routes!(cancel_run))
        .routes(routes!(retry_run))
        .routes(routes!(list_calls))
        .routes(routes!(read_call))
        .routes(routes!(list_prompts))
        .routes(routes!(edit_prompt))
        .routes(routes!(list_offers))
        .routes(routes!(list_providers, save_provider))
        .routes(routes!(test_provider))
}

/// The runs, newest first. For researchers.
#[utoipa::path(get, path = "/projects/{project}/runs", params(Listing), responses((status = 200, body = Paged<Run>)))]
async fn list_runs(app: State<App>, access: Access, Query(listing): Query<Listing>) -> Reply<Paged<Run>> {
    runs::list(&app.db, &access, &listing).await.map(Json)
}

/// A run's settings, progress and result.
#[utoipa::path(get, path = "/projects/{project}/runs/{run}", responses((status = 200, body = Run)))]
async fn read_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Reply<Run> {
    runs::get(&app.db, &access, id).await.map(Json)
}

/// Stop a run, and take it off the lists and leaderboards.
#[utoipa::path(delete, path = "/projects/{project}/runs/{run}")]
async fn archive_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    control::archive(&app.db, &access, id).await.map(done)
}

/// Pause a run. Calls in flight still end, and are stored.
#[utoipa::path(post, path = "/projects/{project}/runs/{run}/pause")]
async fn pause_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    control::pause(&app.db, &access, id).await.map(done)
}

/// Stop a run.
#[utoipa::path(post, path = "/projects/{project}/runs/{run}/cancel")]
async fn cancel_run(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    control::cancel(&app.db, &access, id).await.map(done)
}

/// Go on with a run that is paused, has failed or was cancelled, or try its failed calls again.
#[utoipa::path(post, path = "/projects/{project}/runs/{run}/retry")]
async fn retry_run(
    app: State<App>,
    access: Access,
    Part(id): Part<Uuid, 1>,
    Json(resumption): Json<Resumption>,
) -> Done {
    control::resume(&app.db, &access, id, &resumption).await.map(done)
}

/// A run's calls, the failed ones first. For whoever started it, and admins.
#[utoipa::path(get, path = "/projects/{project}/runs/{run}/calls", params(Listing), responses((status = 200, body = Paged<CallEntry>)))]
async fn list_calls(
    app: State<App>,
    access: Access,
    Part(id): Part<Uuid, 1>,
    Query(listing): Query<Listing>,
) -> Reply<Paged<CallEntry>> {
    transcript::list(&app.db, &access, id, &listing).await.map(Json)
}

/// A prompt and its reply. Reading them bars you from labelling the reviews that they are about.
#[utoipa::path(get, path = "/projects/{project}/runs/{run}/calls/{call}", responses((status = 200, body = Call)))]
async fn read_call(app: State<App>, access: Access, Part(run): Part<Uuid, 1>, Part(call): Part<i64, 2>) -> Reply<Call> {
    transcript::read(&app.db, &access, run, call).await.map(Json)
}

/// The project's prompt templates, with their versions. For researchers.
#[utoipa::path(get, path = "/projects/{project}/prompts", responses((status = 200, body = Vec<PromptHistory>)))]
async fn list_prompts(app: State<App>, access: Access) -> Reply<Vec<PromptHistory>> {
    prompts::list(&app.db, &access, purposes(&access)).await.map(Json)
}

/// Add a version of a template. Send the number of the version that it replaces.
#[utoipa::path(put, path = "/projects/{project}/prompts/{prompt}")]
async fn edit_prompt(app: State<App>, access: Access, Part(name): Part<String, 1>, Json(edit): Json<Template>) -> Done {
    prompts::edit(&app.db, &access, purposes(&access), &name, &edit).await.map(done)
}

/// The providers that this project can use. For researchers.
#[utoipa::path(get, path = "/projects/{project}/providers", responses((status = 200, body = Vec<Offer>)))]
async fn list_offers(app: State<App>, access: Access) -> Reply<Vec<Offer>> {
    providers::offers(&app.db, &access).await.map(Json)
}

/// The site's providers. For site admins.
#[utoipa::path(get, path = "/providers", responses((status = 200, body = Vec<Provider>)))]
async fn list_providers(app: State<App>, user: User) -> Reply<Vec<Provider>> {
    providers::list(&app.db, &user).await.map(Json)
}

/// Add a provider, or change the one of that name. For site admins.
#[utoipa::path(put, path = "/providers")]
async fn save_provider(app: State<App>, user: User, Json(provider): Json<Provider>) -> Done {
    providers::save(&app.db, Some(&user), &provider).await.map(done)
}

/// Try a provider without saving it: its first model says a word or, without one, it lists its models. For site admins.
#[utoipa::path(post, path = "/providers/test", responses((status = 200, body = Connection)))]
async fn test_provider(app: State<App>, user: User, Json(provider): Json<Provider>) -> Reply<Connection> {
    providers::test(&app.config, &user, &provider).await.map(Json)
}
