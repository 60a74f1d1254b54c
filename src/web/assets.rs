//! The files of `static`, which are inside the binary.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::error::{Error, Result};

#[derive(rust_embed::Embed)]
#[folder = "static"]
struct Assets;

/// Browsers ask each time whether their copy still holds, so an upgrade never meets an old script.
pub async fn file(Path(path): Path<String>, request: HeaderMap) -> Result<Response> {
    let file = Assets::get(&path).ok_or_else(|| Error::not_found("file"))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let headers = [
        (header::ETAG, tag.as_str()),
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_TYPE, file.metadata.mimetype()),
    ];
    if request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
    }
    Ok((headers, file.data).into_response())
}
