//! Who single sign-on lets in, against a stand-in provider that says whatever a test wants.
//! `tests/browser/oidc.test.js` goes through a real one.

use std::collections::HashMap;

use axum::routing::{get, post};
use axum::{Form, Json, Router};
use openidconnect::core::{CoreHmacKey, CoreIdToken, CoreJwsSigningAlgorithm};
use reqwest::{Method, Url};
use secondread::config::Config;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::accounts::{PASSWORD, invite, joined, link_path};
use crate::site::{Person, Reply, Site, each};

const CLIENT: &str = "the-client";
const SECRET: &str = "the secret of the client";

/// It takes a code as the claims to sign. Stops when dropped.
pub struct Provider {
    issuer: String,
    _server: JoinSet<()>,
}

impl Provider {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let metadata = json!({
            "issuer": issuer, "authorization_endpoint": format!("{issuer}/auth"), "token_endpoint": format!("{issuer}/token"),
            "userinfo_endpoint": format!("{issuer}/info"),
            "jwks_uri": format!("{issuer}/keys"), "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["HS256"], "token_endpoint_auth_methods_supported": ["client_secret_post"],
        });
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(Json(metadata)))
            .route("/keys", get(Json(json!({"keys": []}))))
            .route("/info", get(information))
            .route("/token", post(token));
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { issuer, _server: server }
    }

    pub fn configure(&self, config: &mut Config) {
        let settings =
            [("ISSUER", &*self.issuer), ("CLIENT_ID", CLIENT), ("CLIENT_SECRET", SECRET), ("NAME", "Campus")];
        config.variables.extend(settings.map(|(name, value)| (format!("SECONDREAD_OIDC_{name}"), value.into())));
    }
}

async fn token(Form(form): Form<HashMap<String, String>>) -> Json<Value> {
    assert_eq!((&*form["client_id"], &*form["client_secret"]), (CLIENT, SECRET));
    let claims: Value = serde_json::from_str(&form["code"]).unwrap();
    let key = CoreHmacKey::new(claims["signed_with"].as_str().unwrap_or(SECRET));
    let algorithm = CoreJwsSigningAlgorithm::HmacSha256;
    let information = claims.get("information").cloned().unwrap_or_else(|| claims.clone());
    let token = CoreIdToken::new(serde_json::from_value(claims).unwrap(), &key, algorithm, None, None).unwrap();
    Json(json!({"access_token": hex::encode(information.to_string()), "token_type": "Bearer", "id_token": token}))
}

/// The access token holds it.
async fn information(headers: axum::http::HeaderMap) -> Json<Value> {
    let token = headers["authorization"].to_str().unwrap().trim_start_matches("Bearer ");
    Json(serde_json::from_slice(&hex::decode(token).unwrap()).unwrap())
}

async fn start() -> (Site, Provider) {
    let provider = Provider::start().await;
    (Site::start_with(|config| provider.configure(config)).await, provider)
}

/// A browser that has been sent to the provider.
struct Flow {
    cookie: String,
    url: Url,
}

impl Flow {
    async fn begin(person: &Person, purpose: Value) -> Self {
        let reply = person.post("/sign-ons", purpose).await;
        let url = reply.ok()["url"].as_str().unwrap().parse().unwrap();
        Self { url, cookie: reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into() }
    }

    async fn finish(&self, person: &Person, said: &Value) -> Reply {
        let asked: HashMap<_, _> = self.url.query_pairs().collect();
        let (issuer, now) = (self.url.origin().ascii_serialization(), chrono::Utc::now().timestamp());
        let mut claims = json!({"iss": issuer, "aud": CLIENT, "iat": now, "exp": now + 600, "nonce": asked["nonce"]});
        claims.as_object_mut().unwrap().extend(said.as_object().unwrap().clone());
        let request = person.request(Method::GET, "/sign-in/callback").header("cookie", &self.cookie);
        Reply::to(request.query(&[("state", &*asked["state"]), ("code", &claims.to_string())])).await
    }
}

async fn sign_on(person: &Person, purpose: Value, said: &Value) -> Reply {
    Flow::begin(person, purpose).await.finish(person, said).await
}

fn verified(subject: &str, email: &str) -> Value {
    json!({"sub": subject, "email": email, "email_verified": true})
}

#[track_caller]
fn entered(site: &Site, reply: &Reply) -> Person {
    assert_eq!(reply.status, 303, "{}", String::from_utf8_lossy(&reply.body));
    let mut cookies = reply.headers.get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap());
    let login = cookies.find_map(|cookie| cookie.strip_prefix("secondread_login=")).unwrap();
    site.stranger.with(login.split(';').next().unwrap().into())
}

#[track_caller]
fn turned_away(reply: Reply, words: &str) {
    let page = String::from_utf8_lossy(&reply.body);
    assert!(reply.status >= 400 && page.contains(words) && !reply.headers.contains_key("set-cookie"), "{page}");
}

#[tokio::test]
async fn only_a_verified_address_attaches_and_afterwards_only_the_subject_counts() {
    let (site, _provider) = start().await;
    let kim = site.person("kim").await;
    let attempt = async |said: Value| sign_on(&site.stranger, json!({"next": "//elsewhere.example"}), &said).await;
    for said in [
        json!({"sub": "1", "email": "kim@example.org", "email_verified": false}),
        json!({"sub": "1", "email": "kim@example.org"}),
        json!({"sub": "1", "email_verified": true}),
        verified("1", "\u{212a}im@example.org"),
    ] {
        turned_away(attempt(said).await, "has not verified");
    }
    turned_away(attempt(verified("1", "nobody@example.org")).await, "no account or invitation");
    assert_eq!((site.count("sign_ons").await, site.count("users").await), (0, 2));

    for said in [verified("1", "Kim@Example.org"), verified("1", "site-admin@example.org"), json!({"sub": "1"})] {
        let reply = attempt(said).await;
        assert_eq!(entered(&site, &reply).get("/me").await.ok()["id"], kim.id);
        assert_eq!(reply.headers["location"], "/");
    }
    turned_away(attempt(verified("2", "kim@example.org")).await, "connected to another account");
    kim.delete("/me/sign-on").await.refused(409, "only way");

    site.person("ben").await;
    for (subject, email) in [("1", "kim@example.org"), ("3", "ben@example.org")] {
        site.command(&["user", "deactivate", email]).await.text();
        turned_away(attempt(verified(subject, email)).await, "deactivated");
    }
}

#[tokio::test]
async fn an_account_with_a_password_is_connected_from_inside_until_the_password_is_reset() {
    let (site, _provider) = start().await;
    let ada = joined(&site.project("p").await, "ada@example.org").await;
    let (said, connect) = (json!({"sub": "1"}), json!({"connect": true}));
    turned_away(sign_on(&site.stranger, json!({}), &verified("1", "ada@example.org")).await, "has a password");
    turned_away(sign_on(&ada, json!({}), &said).await, "has not verified");
    site.stranger.post("/sign-ons", connect.clone()).await.refused(401, "Sign in");
    turned_away(Flow::begin(&ada, connect.clone()).await.finish(&site.site_admin, &said).await, "Start again");
    entered(&site, &sign_on(&ada, connect.clone(), &said).await);
    turned_away(sign_on(&site.site_admin, connect, &said).await, "is connected to ada@");
    let me = entered(&site, &sign_on(&site.stranger, json!({}), &said).await).get("/me").await.ok();
    assert_eq!(me["email"], "ada@example.org");

    let link = site.site_admin.post(&format!("/users/{}/reset-link", me["id"]), json!({})).await.ok();
    site.stranger.post(&link_path(&link["link"]), json!({"password": PASSWORD})).await.ok();
    turned_away(sign_on(&site.stranger, json!({}), &said).await, "has not verified");
}

#[tokio::test]
async fn an_invited_person_gets_in_by_address_or_by_link_and_consent_is_still_asked() {
    let (site, _provider) = start().await;
    let (plain, timed) = (site.project("plain").await, site.project("timed").await);
    timed.configure(json!({"consent_text": "I agree to be timed."})).await.ok();
    for project in [&plain, &timed] {
        invite(project, "ada@example.org").await;
    }
    let unverified = json!({"sub": "1", "email": "ada@example.org"});
    turned_away(sign_on(&site.stranger, json!({}), &unverified).await, "has not verified");
    let reply = sign_on(&site.stranger, json!({}), &verified("1", "ada@example.org")).await;
    let ada = entered(&site, &reply);
    assert_eq!(each(&each(&ada.get("/projects").await.ok(), "project"), "slug"), json!(["plain"]));
    ada.post(reply.headers["location"].to_str().unwrap(), json!({"consent": true})).await.ok();

    let by_link = |link: &str, consent| json!({"invitation": link.rsplit('/').next(), "consent": consent});
    let link = invite(&timed, "ben@example.org").await;
    site.stranger.post("/sign-ons", by_link(&link, false)).await.refused(422, "consent");
    turned_away(sign_on(&site.stranger, by_link(&link, true), &unverified).await, "is connected to ada@");
    let said = json!({"sub": "2", "name": "Ben B.", "email": "site-admin@example.org"});
    let ben = entered(&site, &sign_on(&site.stranger, by_link(&link, true), &said).await).get("/me").await.ok();
    assert_eq!((&ben["email"], &ben["name"]), (&json!("ben@example.org"), &json!("Ben B.")));
    assert_eq!((site.count("consents").await, site.count("links").await), (2, 0));

    // The admin who made a link knows it too.
    let link = invite(&plain, "site-admin@example.org").await;
    turned_away(sign_on(&site.stranger, by_link(&link, true), &json!({"sub": "3"})).await, "Sign in as site-admin@");
}

#[tokio::test]
async fn a_reply_counts_only_in_its_own_browser_and_with_a_sound_token_but_at_any_server() {
    let (site, provider) = start().await;
    let (stranger, said) = (&site.stranger, verified("1", "site-admin@example.org"));
    let (flow, other) = (Flow::begin(stranger, json!({})).await, Flow::begin(stranger, json!({})).await);
    for cookie in [other.cookie, String::new()] {
        turned_away(Flow { cookie, url: flow.url.clone() }.finish(stranger, &said).await, "another browser");
    }
    for (claim, wrong) in [
        ("nonce", json!("another")),
        ("aud", json!("another")),
        ("aud", json!([CLIENT, "another"])),
        ("azp", json!("another")),
        ("iss", json!("https://another.example")),
        ("exp", json!(1)),
        ("signed_with", json!("another")),
    ] {
        let mut said = said.clone();
        said[claim] = wrong;
        turned_away(flow.finish(stranger, &said).await, "Signing in with Campus failed");
    }
    assert_eq!(site.count("sign_ons").await, 0);

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let second = Person::signed_out(&format!("http://{}", listener.local_addr().unwrap()));
    let app = secondread::web::App::new(site.db.clone(), site.config.clone());
    tokio::spawn(secondread::web::serve(listener, app, Default::default()));
    entered(&site, &flow.finish(&second, &said).await);

    drop(provider);
    stranger.post("/sign-ons", json!({})).await.refused(409, "Signing in with Campus failed");
}

#[tokio::test]
async fn the_ways_in_which_providers_differ_change_nothing() {
    let (site, _provider) = start().await;
    let differences = [
        json!({"aud": ["a project", CLIENT], "azp": CLIENT, "email_verified": true}),
        json!({"information": {"email_verified": true}}),
    ];
    for (number, mut said) in differences.into_iter().enumerate() {
        let person = site.person(&format!("person-{number}")).await;
        let identify = |claims: &mut Value| {
            (claims["sub"], claims["email"]) =
                (person.name.as_str().into(), format!("{}@example.org", person.name).into());
        };
        identify(&mut said);
        said.get_mut("information").map(identify);
        let me = entered(&site, &sign_on(&site.stranger, json!({}), &said).await);
        assert!(me.get("/me").await.text().contains(&person.name));
    }
}
