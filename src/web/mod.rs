//! The HTTP server. A handler parses, calls one feature function, and renders its result as JSON or as a page.
//! Pages only read: their forms post to the JSON API, so every action has one route.

mod api;
mod assets;
mod extract;
mod failure;
mod login;
mod monitoring;
mod pages;
mod proxies;
mod requests;
mod sign_on;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::csrf::CsrfLayer;

use crate::annotation::shared_commits::Saver;
use crate::config::{Config, SIGN_ON_CALLBACK};
use crate::error::Error;
use monitoring::Metrics;

const API: &str = "/api/v1";
/// How long the requests in flight get to finish, once the server is told to stop.
const GRACE: Duration = Duration::from_secs(10);
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data: blob:; font-src 'self' data: blob:; connect-src 'self'; worker-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
pub struct App {
    db: PgPool,
    saver: Saver,
    config: Arc<Config>,
    metrics: Option<Arc<Metrics>>,
}

impl App {
    pub fn new(db: PgPool, config: Config) -> Self {
        let saver = Saver::start(db.clone());
        Self { db, saver, metrics: config.metrics_token().map(Metrics::new).map(Arc::new), config: Arc::new(config) }
    }
}

type Routes = Vec<(&'static str, MethodRouter<App>)>;

fn page_routes() -> Routes {
    [pages::routes(), vec![(SIGN_ON_CALLBACK, get(sign_on::callback))]].concat()
}

fn monitoring_routes() -> Routes {
    vec![
        ("/health", get(monitoring::health)),
        ("/ready", get(monitoring::ready)),
        ("/metrics", get(monitoring::metrics)),
    ]
}

/// Every route, from the same lists that the router is built from.
pub fn routes() -> Vec<(Method, String)> {
    let gets = page_routes().into_iter().chain(monitoring_routes()).map(|(path, _)| (Method::GET, path.to_owned()));
    gets.chain(api::routes().into_iter().map(|(method, path)| (method, format!("{API}{path}")))).collect()
}

fn router(app: App) -> Router {
    let routed =
        |routes: Routes| routes.into_iter().fold(Router::new(), |all, (path, handler)| all.route(path, handler));
    routed(page_routes())
        .fallback(async || Error::not_found("page"))
        .layer(middleware::from_fn(pages::show_failure))
        .merge(routed(monitoring_routes()))
        .nest(API, api::router().fallback(async || Error::not_found("route")))
        .layer(DefaultBodyLimit::max(extract::MOST_UPLOAD_BYTES))
        .layer(
            CsrfLayer::new()
                .with_rejection_response(|_| Error::forbidden("This request came from another site.").into_response()),
        )
        .layer(CatchPanicLayer::custom(|_| Error::from(anyhow::anyhow!("A request panicked.")).into_response()))
        .layer(middleware::map_response(protect))
        .layer(middleware::from_fn_with_state(app.clone(), requests::observe))
        .with_state(app)
}

async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_SECURITY_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // The addresses of secret links must not travel to other sites.
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Serves until `stop`, then takes no new request and lets those in flight finish.
pub async fn serve(listener: TcpListener, app: App, stop: CancellationToken) -> anyhow::Result<()> {
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let service = router(app).into_make_service_with_connect_info::<SocketAddr>();
    let deadline = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
        tracing::warn!("Some requests had not finished when the server stopped.");
    };
    tokio::select! {
        ended = axum::serve(listener, service).with_graceful_shutdown(stop.clone().cancelled_owned()) => Ok(ended?),
        () = deadline => Ok(()),
    }
}
