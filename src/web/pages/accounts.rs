//! Pages outside any project.

use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::prelude::*;
use crate::accounts::audit::{self, AuditLog};
use crate::accounts::credentials::{self, Credential, Identity};
use crate::accounts::links::{self, Link, LinkForm, LinkKind};
use crate::accounts::sign_on::{self, SignInMethods};
use crate::accounts::users::{self, Account};
use crate::accounts::{Access, Role, User};
use crate::error::Result;
use crate::web::login;

pub async fn home(app: State<App>, user: User) -> Page {
    page!("home.html", projects: Vec<Access> = Access::all(&app.db, &user).await?, user: User = user)
}

#[derive(Deserialize)]
pub struct Onward {
    #[serde(default)]
    next: String,
}

pub async fn sign_in(app: State<App>, Query(Onward { next }): Query<Onward>) -> Page {
    page!("sign_in.html",
        next: String = login::local(&next).into(),
        sends_mail: bool = app.config.smtp.is_some(),
        provider: Option<String> = provider(&app)?,
    )
}

fn provider(app: &App) -> Result<Option<String>> {
    Ok(app.config.oidc()?.map(|settings| settings.name))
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
        return Ok((login::start(&app, &user, &headers).await?, Redirect::to("/projects/demo")).into_response());
    }
    let signed_in = me.is_some_and(|me| Some(me.user.email) == link.email);
    let page = page!("link.html",
        link: Link = link,
        secret: String = secret,
        signed_in: bool = signed_in,
        provider: Option<String> = provider(&app)?,
    );
    Ok(page.into_response())
}

pub async fn account(app: State<App>, me: Identity) -> Page {
    page!("account.html",
        credentials: Vec<Credential> = credentials::list(&app.db, &me).await?,
        methods: SignInMethods = sign_on::methods(&app.db, &app.config, &me.user).await?,
        user: User = me.user,
    )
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
