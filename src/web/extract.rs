//! What handlers take from a request. A refusal is always one of our errors.

use std::collections::HashMap;
use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, Multipart, OptionalFromRequestParts, RawPathParams, Request};
use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use axum_extra::extract::cookie::CookieJar;
use serde::{Serialize, de::DeserializeOwned};

use super::{App, login};
use crate::accounts::User;
use crate::accounts::access::{Access, Via};
use crate::accounts::credentials::{Claim, Identity};
use crate::error::{Error, Result};
use crate::text::counted;

pub const MOST_UPLOAD_BYTES: usize = 128 << 20;
const MOST_JSON_BYTES: usize = 4 << 20;
const MOST_PARTS: usize = 10_000;

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl FromRequestParts<App> for Claim {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self> {
        let headers = &request.headers;
        let cookie = || CookieJar::from_headers(headers).get(login::COOKIE).map(|cookie| cookie.value().to_owned());
        let secret = bearer(headers).map(str::to_owned).or_else(cookie);
        Ok(Self { secret, account: headers.get("x-account").map(|id| String::from_utf8_lossy(id.as_bytes()).into()) })
    }
}

impl OptionalFromRequestParts<App> for Identity {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Option<Self>> {
        Claim::from_request_parts(request, app).await?.check(&app.db).await
    }
}

impl FromRequestParts<App> for Identity {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        Claim::from_request_parts(request, app).await?.require(&app.db).await
    }
}

impl FromRequestParts<App> for User {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        Ok(<Identity as FromRequestParts<App>>::from_request_parts(request, app).await?.user)
    }
}

/// The caller's standing in the project that the path's first part names: `{project}`, `{bundle}` or `{assignment}`.
impl FromRequestParts<App> for Access {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        let user = User::from_request_parts(request, app).await?;
        let parts = path_parts(request).await?;
        let via = match parts.iter().next() {
            Some(("project", slug)) => Via::Slug(slug),
            Some(("bundle", id)) => Via::Bundle(parsed(id)?),
            Some(("assignment", id)) => Via::Assignment(parsed(id)?),
            _ => return Err(anyhow::anyhow!("The route names no project.").into()),
        };
        Self::find(&app.db, Some(user), via).await
    }
}

async fn path_parts(request: &mut Parts) -> Result<RawPathParams> {
    RawPathParams::from_request_parts(request, &()).await.map_err(|_| Error::not_found("address"))
}

fn parsed<T: FromStr>(part: &str) -> Result<T> {
    part.parse().map_err(|_| Error::not_found("address"))
}

/// The variable part of the path with this number, from 0.
pub struct Part<T, const N: usize = 0>(pub T);

impl<T: FromStr, const N: usize> FromRequestParts<App> for Part<T, N> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self> {
        parsed(path_parts(request).await?.iter().nth(N).map_or("", |(_, part)| part)).map(Self)
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self> {
        axum::extract::Query::try_from_uri(&request.uri)
            .map(|query| Self(query.0))
            .map_err(|refusal| Error::invalid(refusal.body_text()))
    }
}

pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Json<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &App) -> Result<Self> {
        refuse_over(request.headers(), MOST_JSON_BYTES)?;
        let body =
            axum::body::to_bytes(request.into_body(), MOST_JSON_BYTES).await.map_err(|_| too_large(MOST_JSON_BYTES))?;
        let body: &[u8] = if body.is_empty() { b"{}" } else { &body };
        axum::Json::from_bytes(body).map(|json| Self(json.0)).map_err(|refusal| Error::invalid(refusal.body_text()))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

/// A multipart form. Empty fields are left out.
#[derive(Default)]
pub struct Upload {
    /// Names and contents of the parts called `file`.
    pub files: Vec<(String, Vec<u8>)>,
    pub fields: HashMap<String, String>,
}

impl Upload {
    pub fn one_file(&mut self) -> Result<(String, Vec<u8>)> {
        self.files
            .pop()
            .filter(|_| self.files.is_empty())
            .ok_or_else(|| Error::invalid("Send one file, in the field \"file\"."))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.fields.get(name).map(|value| value.trim().to_lowercase()).as_deref() {
            None | Some("false" | "0") => Ok(false),
            Some("true" | "on" | "1") => Ok(true),
            Some(_) => Err(Error::invalid(format!("\"{name}\" is true or false."))),
        }
    }
}

impl FromRequest<App> for Upload {
    type Rejection = Error;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        refuse_over(request.headers(), MOST_UPLOAD_BYTES)?;
        let mut form = <Multipart as FromRequest<App>>::from_request(request, app)
            .await
            .map_err(|_| Error::invalid("Send this as multipart/form-data."))?;
        let broken = |error: axum::extract::multipart::MultipartError| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(MOST_UPLOAD_BYTES),
            _ => Error::invalid(error.body_text()),
        };
        let (mut upload, mut parts) = (Self::default(), 0..MOST_PARTS);
        while let Some(part) = form.next_field().await.map_err(broken)? {
            parts
                .next()
                .ok_or_else(|| Error::TooLarge(format!("A form has at most {}.", counted(MOST_PARTS, "part"))))?;
            let (field, file_name) =
                (part.name().unwrap_or_default().to_owned(), part.file_name().unwrap_or_default().to_owned());
            if field == "file" {
                let content: Vec<u8> = part.bytes().await.map_err(broken)?.into();
                // A browser sends a nameless, empty part where no file was chosen.
                if !file_name.is_empty() || !content.is_empty() {
                    upload.files.push((if file_name.is_empty() { field } else { file_name }, content));
                }
            } else {
                let text = part.text().await.map_err(broken)?;
                upload.fields.extend((!text.trim().is_empty()).then_some((field, text)));
            }
        }
        Ok(upload)
    }
}

/// Before any of the body is read.
fn refuse_over(headers: &HeaderMap, most: usize) -> Result<()> {
    let length = headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if length.is_some_and(|length| length > most) { Err(too_large(most)) } else { Ok(()) }
}

fn too_large(most: usize) -> Error {
    Error::TooLarge(format!("This request is over the limit of {} MiB.", most >> 20))
}
