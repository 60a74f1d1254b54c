//! An error as an HTTP reply.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::error::Error;

#[derive(Serialize, ToSchema)]
pub struct Refusal {
    error: Failure,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Failure {
    /// Stable, for programs.
    code: &'static str,
    /// For people.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Value>,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        if self.is_internal() {
            tracing::error!("{self}");
        }
        let message = self.public_message();
        let wait = if let Self::Throttled { seconds } = self { Some([(header::RETRY_AFTER, seconds)]) } else { None };
        let (status, code, details) = match self {
            Self::Unauthorized(_) => (StatusCode::UNAUTHORIZED, "unauthorized", None),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden", None),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, "not_found", None),
            Self::Conflict(_) | Self::Paused { .. } => (StatusCode::CONFLICT, "conflict", None),
            Self::Invalid { details, .. } => (StatusCode::UNPROCESSABLE_ENTITY, "invalid", details),
            Self::Incomplete { details, .. } => (StatusCode::UNPROCESSABLE_ENTITY, "incomplete", Some(details)),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large", None),
            Self::Throttled { .. } => (StatusCode::TOO_MANY_REQUESTS, "throttled", None),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable", None),
            Self::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "internal", None),
        };
        let error = Failure { code, message, details };
        // Pages find the extension and show it as HTML.
        (status, wait, Extension(error.clone()), Json(Refusal { error })).into_response()
    }
}
