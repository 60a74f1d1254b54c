//! Pages outside any project.

use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::prelude::*;
use crate::accounts::audit::{self, AuditLog};
use crate::accounts::credentials::{self, Credential, Identity};
use crate::accounts::links::{self, Link, LinkForm, LinkKind};
use crate::accounts::users::{self, Account};
use crate::accounts::{Access, Role, User};
use crate::error::Result;
use crate::web::extract;

pub async fn home(app: State<App>, user: User) -> Page {
    page!("home.html", projects: Vec<Access> = Access::all(&app.db, &user).await?, user: User = user)
}

#[derive(Deserialize)]
pub struct Onward {
    #[serde(default)]
    next: String,
}

pub async fn sign_in(app: State<App>, Query(Onward { next }): Query<Onward>) -> Page {
    // Only a path on this site. Browsers read a backslash as a slash, and skip tabs and line breaks.
    let local = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    page!("sign_in.html", next: String = if local { next } else { "/".into() }, sends_mail: bool = app.config.smtp.is_some())
}

/// Opening a link spends nothing, since mail programs open links to scan them.
pub async fn link(
    app: State<App>,
    me: Option<Identity>,
    Part(secret): Part<String>,
    headers: HeaderMap,
) -> Result<Response> {
    let link = links::read(&app.db, &secret).await?;
    if link.kind == LinkKind::Demo {
        let user = links::redeem(&app.db, &secret, &LinkForm::default(), None).await?;
        return Ok((extract::sign_in(&app, &user, &headers).await?, Redirect::to("/projects/demo")).into_response());
    }
    let signed_in = me.is_some_and(|me| Some(me.user.email) == link.email);
    Ok(page!("link.html", link: Link = link, secret: String = secret, signed_in: bool = signed_in).into_response())
}

pub async fn account(app: State<App>, me: Identity) -> Page {
    page!("account.html", credentials: Vec<Credential> = credentials::list(&app.db, &me).await?, user: User = me.user)
}

pub async fn users(app: State<App>, user: User, uri: Uri, Query(listing): Query<Listing>) -> Page {
    page!("users.html",
        accounts: Paged<Account> = users::list(&app.db, Some(&user), &listing).await?,
        log: AuditLog = audit::of_site(&app.db, &user, &Listing::default()).await?,
        listing: Listing = listing,
        uri: Uri = uri,
        user: User = user,
    )
}
