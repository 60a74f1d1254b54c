//! The JSON API, and its OpenAPI document. A handler's doc comment is its description there.

mod accounts;
mod adjudication;
mod analysis;
mod critique;
mod download;
mod gold;
mod imports;
mod labelling;
mod literature;
mod projects;
mod references;
mod runs;
mod study;
mod validation;

use std::sync::LazyLock;

use axum::http::{Method, header};
use axum::response::{IntoResponse, NoContent};
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::extract::Json;
use super::failure::Refusal;
use super::{API, App};
use crate::error::Result;

type Reply<T> = Result<Json<T>>;
type Done = Result<NoContent>;

fn done((): ()) -> NoContent {
    NoContent
}

#[derive(OpenApi)]
#[openapi(info(title = "Second Read"), components(schemas(Refusal)))]
struct Base;

fn parts() -> OpenApiRouter<App> {
    let groups = [
        accounts::routes,
        projects::routes,
        imports::routes,
        labelling::routes,
        adjudication::routes,
        study::routes,
        gold::routes,
        runs::routes,
        critique::routes,
        analysis::routes,
        literature::routes,
        references::routes,
        validation::routes,
    ];
    groups
        .into_iter()
        .fold(OpenApiRouter::with_openapi(Base::openapi()).routes(routes!(openapi)), |all, group| all.merge(group()))
}

pub fn router() -> axum::Router<App> {
    parts().into()
}

pub fn routes() -> Vec<(Method, String)> {
    let document = json!(parts().into_openapi());
    let paths = document["paths"].as_object().into_iter().flatten();
    let methods = |item: &Value| {
        item.as_object()
            .into_iter()
            .flatten()
            .filter_map(|(method, _)| method.to_uppercase().parse().ok())
            .collect::<Vec<Method>>()
    };
    paths.flat_map(|(path, item)| methods(item).into_iter().map(move |method| (method, path.clone()))).collect()
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = 200, body = Object)))]
async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}

/// Adds what is the same for every route, so that handlers need not repeat it.
fn document() -> Value {
    let mut document = json!(parts().into_openapi());
    document["servers"] = json!([{"url": API}]);
    document["security"] = json!([{"token": []}]);
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    let refusal = json!({"description": "A refusal.", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}});
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            if operation["responses"].as_object().is_none_or(|responses| responses.is_empty()) {
                operation["responses"] = json!({"204": {}});
            }
            for response in operation["responses"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
                response["description"] = "Done.".into();
            }
            let parameters = operation.get("parameters").and_then(Value::as_array);
            if parameters.is_some_and(|all| all.iter().any(|parameter| parameter["name"] == "format")) {
                operation["responses"]["200"]["content"]["application/octet-stream"] = json!({});
            }
            operation["responses"]["default"] = refusal.clone();
        }
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let schema = |name| match name {
            "project" | "key" | "secret" | "prompt" => json!({"type": "string"}),
            "user" | "call" => json!({"type": "integer"}),
            _ => json!({"type": "string", "format": "uuid"}),
        };
        item["parameters"] =
            names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": schema(name)})).collect();
    }
    document
}

/// What every file of handlers uses.
mod prelude {
    pub(super) use axum::extract::State;
    pub(super) use serde::{Deserialize, Serialize};
    pub(super) use utoipa::ToSchema;
    pub(super) use utoipa_axum::{router::OpenApiRouter, routes};
    pub(super) use uuid::Uuid;

    pub(super) use super::download::{Download, attachment};
    pub(super) use super::{Done, Reply, done};
    pub(super) use crate::accounts::{Access, User};
    pub(super) use crate::db::paging::{Listing, Paged};
    pub(super) use crate::error::{Error, Result};
    pub(super) use crate::web::App;
    pub(super) use crate::web::extract::{Json, Part, Query, Upload};
}
