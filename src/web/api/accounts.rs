//! Signing in, one's own account, and the site's accounts.

use axum::http::HeaderMap;
use axum::response::NoContent;
use axum_extra::extract::cookie::{Cookie, CookieJar};

use super::prelude::*;
use crate::accounts::anonymising;
use crate::accounts::audit::{self, AuditLog};
use crate::accounts::credentials::{self, Credential, Identity, Issued};
use crate::accounts::links::{self, Link, LinkForm};
use crate::accounts::sign_on::{self, SignInMethods, SignOnPurpose};
use crate::accounts::users::{self, Account, AccountChange, PasswordChange};
use crate::web::login;
use crate::web::proxies::Client;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(sign_in, sign_out))
        .routes(routes!(start_sign_on))
        .routes(routes!(sign_in_methods, disconnect_sign_on))
        .routes(routes!(me, rename))
        .routes(routes!(change_password))
        .routes(routes!(list_credentials))
        .routes(routes!(create_token))
        .routes(routes!(revoke_credential))
        .routes(routes!(mail_reset))
        .routes(routes!(read_link, redeem_link))
        .routes(routes!(list_accounts))
        .routes(routes!(change_account))
        .routes(routes!(anonymise_account))
        .routes(routes!(reset_link))
        .routes(routes!(site_log))
}

#[derive(Deserialize, ToSchema)]
struct SignIn {
    email: String,
    password: String,
}

/// Sign in, which sets a cookie.
#[utoipa::path(post, path = "/session", security(()), responses((status = 200, body = User)))]
async fn sign_in(
    app: State<App>,
    Client(client): Client,
    headers: HeaderMap,
    Json(form): Json<SignIn>,
) -> Result<(CookieJar, Json<User>)> {
    let user = users::check_password(&app.db, &form.email, &form.password, client).await?;
    let user = user.ok_or(Error::Unauthorized("The address or the password is wrong."))?;
    Ok((login::start(&app, &user, &headers).await?, Json(user)))
}

/// End the login or token that this request is made with.
#[utoipa::path(delete, path = "/session")]
async fn sign_out(app: State<App>, me: Identity, cookies: CookieJar) -> Result<(CookieJar, NoContent)> {
    credentials::revoke(&app.db, &me.user, me.credential).await?;
    Ok((cookies.remove(Cookie::build(login::COOKIE).path("/")), NoContent))
}

#[derive(Serialize, ToSchema)]
struct ProviderPage {
    url: String,
}

/// Begin single sign-on. This sets a cookie, and the browser that holds it then goes to `url`.
#[utoipa::path(post, path = "/sign-ons", security(()), responses((status = 200, body = ProviderPage)))]
async fn start_sign_on(
    app: State<App>,
    me: Option<Identity>,
    Client(client): Client,
    Json(purpose): Json<SignOnPurpose>,
) -> Result<(CookieJar, Json<ProviderPage>)> {
    let (flow, url) = sign_on::start(&app.db, &app.config, purpose, me.map(|me| me.user), client).await?;
    Ok((crate::web::sign_on::remember(&app, &flow)?, Json(ProviderPage { url })))
}

/// How you can sign in.
#[utoipa::path(get, path = "/me/sign-on", responses((status = 200, body = SignInMethods)))]
async fn sign_in_methods(app: State<App>, user: User) -> Reply<SignInMethods> {
    sign_on::methods(&app.db, &app.config, &user).await.map(Json)
}

/// Disconnect single sign-on from your account, if it has a password.
#[utoipa::path(delete, path = "/me/sign-on")]
async fn disconnect_sign_on(app: State<App>, user: User) -> Done {
    sign_on::disconnect(&app.db, &app.config, &user).await.map(done)
}

/// Your account.
#[utoipa::path(get, path = "/me", responses((status = 200, body = User)))]
async fn me(user: User) -> Json<User> {
    Json(user)
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Named {
    name: String,
}

/// Change your name.
#[utoipa::path(patch, path = "/me")]
async fn rename(app: State<App>, user: User, Json(new): Json<Named>) -> Done {
    users::rename(&app.db, &user, &new.name).await.map(done)
}

/// Change your password. Your other logins and tokens end, and single sign-on is disconnected.
#[utoipa::path(put, path = "/me/password")]
async fn change_password(
    app: State<App>,
    me: Identity,
    Client(client): Client,
    Json(change): Json<PasswordChange>,
) -> Done {
    users::change_password(&app.db, &me.user, &change, me.credential, client).await.map(done)
}

/// Your logins and API tokens.
#[utoipa::path(get, path = "/me/credentials", responses((status = 200, body = [Credential])))]
async fn list_credentials(app: State<App>, me: Identity) -> Reply<Vec<Credential>> {
    credentials::list(&app.db, &me).await.map(Json)
}

/// Create an API token.
#[utoipa::path(post, path = "/me/tokens", responses((status = 200, body = Issued)))]
async fn create_token(app: State<App>, user: User, Json(token): Json<Named>) -> Reply<Issued> {
    credentials::create_token(&app.db, &user, &token.name).await.map(Json)
}

/// End one of your logins or tokens.
#[utoipa::path(delete, path = "/me/credentials/{credential}")]
async fn revoke_credential(app: State<App>, user: User, Part(id): Part<Uuid>) -> Done {
    credentials::revoke(&app.db, &user, id).await.map(done)
}

#[derive(Deserialize, ToSchema)]
struct Address {
    email: String,
}

/// Ask for a password link by e-mail.
#[utoipa::path(post, path = "/password-resets", security(()))]
async fn mail_reset(app: State<App>, Client(client): Client, Json(to): Json<Address>) -> Done {
    links::mail_reset(&app.db, &app.config, &to.email, client).await.map(done)
}

/// What a set-up, invitation or password link offers.
#[utoipa::path(get, path = "/links/{secret}", security(()), responses((status = 200, body = Link)))]
async fn read_link(app: State<App>, Part(secret): Part<String>) -> Reply<Link> {
    links::read(&app.db, &secret).await.map(Json)
}

/// Use a link, and sign in.
#[utoipa::path(post, path = "/links/{secret}", security(()), responses((status = 200, body = User)))]
async fn redeem_link(
    app: State<App>,
    me: Option<Identity>,
    Part(secret): Part<String>,
    headers: HeaderMap,
    Json(form): Json<LinkForm>,
) -> Result<(CookieJar, Json<User>)> {
    let user = links::redeem(&app.db, &secret, &form, me.map(|me| me.user)).await?;
    Ok((login::start(&app, &user, &headers).await?, Json(user)))
}

/// The site's accounts. For site admins.
#[utoipa::path(get, path = "/users", params(Listing), responses((status = 200, body = Paged<Account>)))]
async fn list_accounts(app: State<App>, user: User, Query(listing): Query<Listing>) -> Reply<Paged<Account>> {
    users::list(&app.db, Some(&user), &listing).await.map(Json)
}

/// Activate or deactivate an account, or make it a site admin. For site admins.
#[utoipa::path(patch, path = "/users/{user}")]
async fn change_account(app: State<App>, user: User, Part(id): Part<i64>, Json(change): Json<AccountChange>) -> Done {
    users::change(&app.db, Some(&user), id, &change).await.map(done)
}

/// Remove an account's name and address for good, and keep its labels. Gives its new name. For site admins.
#[utoipa::path(post, path = "/users/{user}/anonymise", responses((status = 200, body = Named)))]
async fn anonymise_account(app: State<App>, user: User, Part(id): Part<i64>) -> Reply<Named> {
    anonymising::anonymise(&app.db, Some(&user), id).await.map(|name| Json(Named { name }))
}

#[derive(Serialize, ToSchema)]
struct ResetLink {
    link: String,
}

/// Make a link at which someone chooses a new password. For site admins.
#[utoipa::path(post, path = "/users/{user}/reset-link", responses((status = 200, body = ResetLink)))]
async fn reset_link(app: State<App>, user: User, Part(id): Part<i64>) -> Reply<ResetLink> {
    links::reset(&app.db, &app.config, Some(&user), id).await.map(|link| Json(ResetLink { link }))
}

/// What has been done to accounts. For site admins.
#[utoipa::path(get, path = "/audit", params(Listing), responses((status = 200, body = AuditLog)))]
async fn site_log(app: State<App>, user: User, Query(listing): Query<Listing>) -> Reply<AuditLog> {
    audit::of_site(&app.db, &user, &listing).await.map(Json)
}
