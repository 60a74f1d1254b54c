//! Imports. For admins.

use super::prelude::*;
use crate::accounts::Role;
use crate::annotation::import_jobs::{self, ImportJob, Restart, Settings};
use crate::corpus::openreview::Selection;
use crate::corpus::pasted;
use crate::corpus::removal::{self, Removed};
use crate::corpus::submissions::PaperPdf;
use crate::corpus::terms::Terms;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_imports, upload_import))
        .routes(routes!(read_import, cancel_import))
        .routes(routes!(restart_import))
        .routes(routes!(fetch_openreview))
        .routes(routes!(add_paper))
        .routes(routes!(remove_paper))
        .routes(routes!(remove_unused_papers))
}

/// The imports, newest first.
#[utoipa::path(get, path = "/projects/{project}/imports", params(Listing), responses((status = 200, body = Paged<ImportJob>)))]
async fn list_imports(app: State<App>, access: Access, Query(listing): Query<Listing>) -> Reply<Paged<ImportJob>> {
    import_jobs::list(&app.db, &access, &listing).await.map(Json)
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct ImportUpload {
    /// Repeat the field for several files.
    #[schema(value_type = String, format = Binary)]
    file: Vec<u8>,
    without_labels: Option<bool>,
    /// The data's usage terms, as text.
    terms: Option<String>,
    allows_prompt_examples: Option<bool>,
    /// Import at once, without stopping at a preview.
    apply: Option<bool>,
}

/// Upload files, to be previewed in the background.
#[utoipa::path(post, path = "/projects/{project}/imports", request_body(content = ImportUpload, content_type = "multipart/form-data"), responses((status = 200, body = ImportJob)))]
async fn upload_import(app: State<App>, access: Access, mut upload: Upload) -> Reply<ImportJob> {
    let allows_prompt_examples = upload.flag("allows_prompt_examples")?;
    let terms = upload.fields.remove("terms").map(|text| Terms { text, allows_prompt_examples });
    let settings = Settings { without_labels: upload.flag("without_labels")?, terms, ..Settings::default() };
    import_jobs::start(&app.db, &access, &settings, &upload.files, upload.flag("apply")?).await.map(Json)
}

/// Fetch forums or a venue from OpenReview, to be previewed. For site admins, as it uses the site's login.
#[utoipa::path(post, path = "/projects/{project}/imports/openreview", responses((status = 200, body = ImportJob)))]
async fn fetch_openreview(app: State<App>, access: Access, Json(selection): Json<Selection>) -> Reply<ImportJob> {
    import_jobs::start(&app.db, &access, &Settings { openreview: Some(selection), ..Settings::default() }, &[], false)
        .await
        .map(Json)
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct PaperForm {
    title: String,
    decision: Option<String>,
    r#abstract: Option<String>,
    /// The PDF. Without one, give `body_text`.
    #[schema(value_type = Option<String>, format = Binary)]
    file: Vec<u8>,
    body_text: Option<String>,
    meta_review: Option<String>,
    /// Further reviews go in `review_2` to `review_20`, and likewise for the two fields below.
    review_1: String,
    /// The model that wrote it. Empty for a human.
    origin_1: Option<String>,
    rebuttal_1: Option<String>,
}

/// Add one paper with its reviews, to be previewed.
#[utoipa::path(post, path = "/projects/{project}/imports/paper", request_body(content = PaperForm, content_type = "multipart/form-data"), responses((status = 200, body = ImportJob)))]
async fn add_paper(app: State<App>, access: Access, mut upload: Upload) -> Reply<ImportJob> {
    access.require(Role::Admin)?;
    let file = if upload.files.is_empty() { None } else { Some(upload.one_file()?) };
    // Refused here and not in the job, while the pasted reviews are still in the form.
    if let Some(file) = &file {
        PaperPdf::uploaded(&app.config, file.clone()).await?;
    }
    let pdf = file.map(|(_, content)| content);
    import_jobs::start(&app.db, &access, &Settings::default(), &pasted::files(&upload.fields, pdf)?, false)
        .await
        .map(Json)
}

/// An import's progress, and its preview or result.
#[utoipa::path(get, path = "/projects/{project}/imports/{import}", responses((status = 200, body = ImportJob)))]
async fn read_import(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Reply<ImportJob> {
    import_jobs::get(&app.db, &access, id).await.map(Json)
}

/// Stop an import or discard its preview. Nothing of it is stored.
#[utoipa::path(delete, path = "/projects/{project}/imports/{import}")]
async fn cancel_import(app: State<App>, access: Access, Part(id): Part<Uuid, 1>) -> Done {
    import_jobs::cancel(&app.db, &access, id).await.map(done)
}

/// Apply a previewed import, or preview it again after a failure or with another mapping of columns.
#[utoipa::path(post, path = "/projects/{project}/imports/{import}/run")]
async fn restart_import(
    app: State<App>,
    access: Access,
    Part(id): Part<Uuid, 1>,
    Json(restart): Json<Restart>,
) -> Done {
    import_jobs::restart(&app.db, &access, id, &restart).await.map(done)
}

/// Remove a bundle's paper with all its reviews, if it has never been assigned and has no gold.
#[utoipa::path(delete, path = "/bundles/{bundle}/paper", responses((status = 200, body = Removed)))]
async fn remove_paper(app: State<App>, access: Access, Part(id): Part<Uuid>) -> Reply<Removed> {
    removal::remove_unused(&app.db, &access, Some(id)).await.map(Json)
}

/// Remove every paper that has never been assigned and has no gold.
#[utoipa::path(delete, path = "/projects/{project}/unused-papers", responses((status = 200, body = Removed)))]
async fn remove_unused_papers(app: State<App>, access: Access) -> Reply<Removed> {
    removal::remove_unused(&app.db, &access, None).await.map(Json)
}
