//! Releases, statistics and exports.

use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::TryStreamExt;

use super::prelude::*;
use crate::annotation::diff::{self, Between, Diff};
use crate::annotation::export::{self, ExportOptions};
use crate::annotation::overview::{self, BundleGold};
use crate::annotation::releases::{self, NewRelease, Release, Releases};
use crate::annotation::stats::{self, Stats, StatsChoice};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_releases, create_release))
        .routes(routes!(compare_releases))
        .routes(routes!(read_stats))
        .routes(routes!(read_gold))
        .routes(routes!(download))
}

/// The releases, newest first. For researchers.
#[utoipa::path(get, path = "/projects/{project}/releases", params(Listing), responses((status = 200, body = Releases)))]
async fn list_releases(app: State<App>, access: Access, Query(listing): Query<Listing>) -> Reply<Releases> {
    releases::list(&app.db, &access, &listing).await.map(Json)
}

/// Release the final bundles. If nothing has changed, this gives the latest release. For admins.
#[utoipa::path(post, path = "/projects/{project}/releases", responses((status = 200, body = Release)))]
async fn create_release(app: State<App>, access: Access, Json(new): Json<NewRelease>) -> Reply<Release> {
    releases::create(&app.db, &access, &new).await.map(Json)
}

/// What changed between two releases. For admins.
#[utoipa::path(get, path = "/projects/{project}/diff", params(Between, Listing), responses((status = 200, body = Diff)))]
async fn compare_releases(
    app: State<App>,
    access: Access,
    Query(between): Query<Between>,
    Query(listing): Query<Listing>,
) -> Reply<Diff> {
    diff::between(&app.db, &access, &between, &listing).await.map(Json)
}

/// Counts of the gold. For researchers.
#[utoipa::path(get, path = "/projects/{project}/stats", params(StatsChoice), responses((status = 200, body = Stats)))]
async fn read_stats(app: State<App>, access: Access, Query(choice): Query<StatsChoice>) -> Reply<Stats> {
    stats::compute(&app.db, &access, choice.release.as_deref()).await.map(Json)
}

/// A final bundle's gold. Reading it bars you from labelling its reviews. For admins.
#[utoipa::path(get, path = "/bundles/{bundle}/gold", responses((status = 200, body = BundleGold)))]
async fn read_gold(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Reply<BundleGold> {
    overview::gold(&app.db, &access, id).await.map(Json)
}

/// Download an export. With labels it is for admins, and bars them from labelling its reviews; without, for researchers.
///
/// The header `X-Withheld-Papers` counts the papers that are left out because you are working on them.
#[utoipa::path(get, path = "/projects/{project}/export", params(ExportOptions), responses((status = 200, content_type = "application/octet-stream")))]
async fn download(app: State<App>, access: Access, Query(options): Query<ExportOptions>) -> Result<impl IntoResponse> {
    let export = export::begin(&app.db, &access, &options).await?;
    let withheld = [("x-withheld-papers", export.about.withheld_papers.to_string())];
    let headers = attachment(&export.file_name);
    // A failure part-way breaks the connection, so that no client takes half a file for the whole.
    Ok((
        headers,
        withheld,
        Body::from_stream(export.stream().inspect_err(|error| tracing::error!("An export failed: {error}"))),
    ))
}
