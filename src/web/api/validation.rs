//! Human validation of the reference checker, in a literature project.

use axum::response::Response;
use utoipa::IntoParams;

use super::prelude::*;
use crate::literature::validation::report::{self, Validation};
use crate::literature::validation::{self, Drawn, NewSample};
use crate::report::Table;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_validation, draw_sample)).routes(routes!(download_validation))
}

/// The samples, and the checker's accuracy and kappa on those that are finished. For researchers.
#[utoipa::path(get, path = "/projects/{project}/validation", responses((status = 200, body = Validation)))]
async fn read_validation(app: State<App>, access: Access) -> Reply<Validation> {
    report::view(&app.db, &access).await.map(Json)
}

/// Draw a sample of checked references for three annotators to judge. For admins.
#[utoipa::path(post, path = "/projects/{project}/validation", responses((status = 200, body = Drawn)))]
async fn draw_sample(app: State<App>, access: Access, Json(new): Json<NewSample>) -> Reply<Drawn> {
    validation::draw(&app.db, &access, &new).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SampleTable {
    sample: i32,
    /// Each reference, in place of the summary.
    #[serde(default)]
    items: bool,
}

/// A finished sample's table. For researchers.
#[utoipa::path(get, path = "/projects/{project}/validation/table", params(SampleTable, Download), responses((status = 200, body = Table)))]
async fn download_validation(
    app: State<App>,
    access: Access,
    Query(wanted): Query<SampleTable>,
    Query(download): Query<Download>,
) -> Result<Response> {
    let result = report::of_sample(&app.db, &access, wanted.sample).await?;
    download.send(
        &format!("{}-sample-{}", access.project.slug, wanted.sample),
        if wanted.items { result.items } else { result.table },
        None,
    )
}
