//! The pages. Each is an askama template over the same result that its API route returns.

mod accounts;
mod analysis;
mod charts;
mod critique;
mod gold;
mod literature;
mod references;
pub mod runs;
mod setup;
mod study;
mod work;

use askama::Template;
use axum::extract::{FromRequestParts, Request};
use axum::http::{StatusCode, Uri, request::Parts};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};

use super::failure::Failure;
use super::{App, assets};
use crate::accounts::access::ProjectKind;
use crate::accounts::{Access, Role, User};
use crate::error::{Error, Result};

type Routes = Vec<(&'static str, MethodRouter<App>)>;

pub fn routes() -> Routes {
    let core = vec![
        ("/static/{*file}", get(assets::file)),
        ("/", get(accounts::home)),
        ("/sign-in", get(accounts::sign_in)),
        ("/links/{secret}", get(accounts::link)),
        ("/account", get(accounts::account)),
        ("/users", get(accounts::users)),
        ("/projects/{project}", get(work::front)),
        ("/projects/{project}/work", get(work::own_work)),
        ("/projects/{project}/adjudication", get(work::queue)),
        ("/projects/{project}/guidelines", get(work::guidelines)),
        ("/projects/{project}/meeting", get(work::meeting)),
        ("/assignments/{assignment}", get(work::workbench)),
        ("/bundles/{bundle}/desk", get(work::desk)),
        ("/projects/{project}/dashboard", get(study::dashboard)),
        ("/projects/{project}/bundles", get(study::bundles)),
        ("/bundles/{bundle}", get(study::bundle)),
        ("/bundles/{bundle}/segments", get(study::segments)),
        ("/projects/{project}/questions", get(study::questions)),
        ("/projects/{project}/reports", get(study::reports)),
        ("/projects/{project}/work-report", get(study::work_report)),
        ("/projects/{project}/validation", get(study::validation)),
        ("/projects/{project}/setup", get(setup::first_step)),
        ("/projects/{project}/imports", get(setup::imports)),
        ("/projects/{project}/imports/{import}", get(setup::import)),
        ("/projects/{project}/members", get(setup::members)),
        ("/projects/{project}/settings", get(setup::settings)),
        ("/projects/{project}/audit", get(setup::audit)),
        ("/bundles/{bundle}/gold", get(gold::bundle_gold)),
        ("/projects/{project}/releases", get(gold::releases)),
        ("/projects/{project}/diff", get(gold::diff)),
        ("/projects/{project}/stats", get(gold::stats)),
    ];
    [core, runs::routes(), critique::routes(), analysis::routes(), literature::routes(), references::routes()].concat()
}

type Page = Result<Html<String>>;

fn render(page: impl Template) -> Page {
    Ok(Html(page.render().map_err(anyhow::Error::from)?))
}

/// Declares a template's values and renders it, so that a page is one expression.
macro_rules! page {
    ($path:literal, $($name:ident: $type:ty = $value:expr),* $(,)?) => {{
        #[derive(askama::Template)]
        #[template(path = $path)]
        struct Values { $($name: $type),* }
        $crate::web::pages::render(Values { $($name: $value),* })
    }};
}
use page;

/// A project's pages, in groups, each with the roles that it is for.
type Menu = &'static [(&'static str, &'static [(&'static str, &'static str, &'static [Role])])];
const MENU: Menu = {
    use Role::*;
    &[
        ("Work", &[("work", "Label", &[Annotator]), ("adjudication", "Adjudicate", &[Adjudicator])]),
        (
            "Study",
            &[
                ("dashboard", "Dashboard", &[Admin]),
                ("bundles", "Papers", &[Admin]),
                ("meeting", "Meeting", &[Annotator, Adjudicator, Admin]),
                ("reports", "Reports", &[Admin]),
                ("work-report", "Work done", &[Admin]),
            ],
        ),
        (
            "Results",
            &[
                ("leaderboard", "Leaderboard", &[Researcher]),
                ("analysis", "Analyses", &[Researcher]),
                ("runs", "Runs", &[Researcher]),
                ("prompts", "Prompts", &[Researcher]),
                ("stats", "Statistics", &[Researcher]),
                ("releases", "Releases", &[Researcher]),
            ],
        ),
        (
            "Project",
            &[
                ("guidelines", "Guidelines", &Role::ALL),
                ("imports", "Import", &[Admin]),
                ("members", "People", &[Admin]),
                ("settings", "Settings", &[Admin]),
                ("audit", "Audit log", &[Admin]),
            ],
        ),
    ]
};

/// What surrounds a project's page: who is asking, and for which address.
pub struct Frame {
    access: Access,
    uri: Uri,
}

impl FromRequestParts<App> for Frame {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self { access: Access::from_request_parts(request, app).await?, uri: request.uri.clone() })
    }
}

impl Frame {
    fn user(&self) -> &User {
        self.access.user.as_ref().expect("a request has a user")
    }

    fn is_admin(&self) -> bool {
        self.access.has(Role::Admin)
    }

    fn is_literature(&self) -> bool {
        self.access.project.kind == ProjectKind::Literature
    }

    /// What an annotator takes on.
    fn piece_of_work(&self) -> &'static str {
        if self.is_literature() { "sample" } else { "paper" }
    }

    /// The project's address, for pages and the API alike.
    fn base(&self) -> String {
        format!("/projects/{}", self.access.project.slug)
    }

    fn menu(&self) -> Vec<(&'static str, Vec<(&'static str, &'static str)>)> {
        let groups = if self.is_literature() { literature::MENU } else { MENU }.iter().map(|(group, pages)| {
            let open = pages.iter().filter(|(.., roles)| roles.iter().any(|role| self.access.has(*role)));
            (*group, open.map(|(path, name, _)| (*path, *name)).collect::<Vec<_>>())
        });
        groups.filter(|(_, pages)| !pages.is_empty()).collect()
    }

    /// The entry of the menu that this page belongs to.
    fn section(&self) -> &str {
        match self.uri.path().split('/').collect::<Vec<_>>()[1..] {
            ["bundles", ..] if self.is_literature() => "validation",
            ["bundles", ..] => "bundles",
            [_, _, "questions"] => "meeting",
            [_, _, "entries", ..] => "leaderboard",
            [_, _, "diff"] => "releases",
            [_, _, section, ..] => section,
            _ => "",
        }
    }
}

/// The query of an address without its page number, for links to other pages of a list.
fn other_parameters(uri: &Uri) -> String {
    uri.query()
        .unwrap_or_default()
        .split('&')
        .filter(|pair| !pair.is_empty() && !pair.starts_with("page="))
        .map(|pair| format!("{pair}&"))
        .collect()
}

/// Turns a refusal into a page, or into the way to sign in.
pub async fn show_failure(request: Request, next: Next) -> Response {
    let address = request.uri().path_and_query().map_or("/", |address| address.as_str()).to_owned();
    let mut response = next.run(request).await;
    let Some(failure) = response.extensions_mut().remove::<Failure>() else { return response };
    let status = response.status();
    if status == StatusCode::UNAUTHORIZED {
        let next = askama::filters::urlencode_strict(address).map(|next| next.to_string()).unwrap_or_default();
        return Redirect::to(&format!("/sign-in?next={next}")).into_response();
    }
    (status, page!("failure.html", status: StatusCode = status, message: String = failure.message)).into_response()
}

/// What every file of pages uses, and what their templates call.
mod prelude {
    pub(super) use axum::extract::State;
    pub(super) use uuid::Uuid;

    pub(super) use super::charts::{percent, score};
    pub(super) use super::{Frame, Page, other_parameters, page};
    pub(super) use crate::db::paging::{Listing, Paged};
    pub(super) use crate::text::{counted, grouped};
    pub(super) use crate::web::App;
    pub(super) use crate::web::extract::{Part, Query};
}
