//! Starting a browser's login.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};

use super::App;
use crate::accounts::{User, credentials};
use crate::error::Result;

pub const COOKIE: &str = "secondread_login";

/// Gives the cookie that holds it.
pub async fn start(app: &App, user: &User, request: &HeaderMap) -> Result<CookieJar> {
    let agent = request.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    // In this order, as each browser also names those that it descends from.
    let first = |names: &[&'static str]| names.iter().copied().find(|name| agent.contains(name));
    let (browser, system) = (
        first(&["Firefox", "Edg", "Chrome", "Safari"]),
        first(&["Android", "iPhone", "iPad", "Windows", "Mac", "Linux"]),
    );
    let device = format!(
        "{} on {}",
        browser.unwrap_or("A program").replace("Edg", "Edge"),
        system.unwrap_or("an unknown system")
    );
    let login = credentials::start_login(&app.db, user, &device).await?;
    let lifetime = Duration::from_secs(credentials::LOGIN_DAYS as u64 * 86_400);
    Ok(CookieJar::new().add(cookie(app, COOKIE, login.secret, lifetime)))
}

/// Lax, so that it comes along when someone follows a link in an e-mail or returns from a provider.
pub fn cookie(app: &App, name: &'static str, value: String, lifetime: Duration) -> Cookie<'static> {
    let cookie = Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax);
    cookie.max_age(lifetime.try_into().expect("a month fits")).secure(app.config.is_secure()).build()
}

/// `next` if it is a path on this site, and else the front page.
pub fn local(next: &str) -> &str {
    // Browsers read a backslash as a slash, and skip tabs and line breaks.
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}
