//! Single sign-on: which account a provider's subject may enter. Once connected, only issuer and subject count.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;

use super::oidc::{FlowSecret, Provider, Subject};
use super::throttle::Attempt;
use super::{User, audit, links};
use crate::config::{Config, Oidc};
use crate::error::{Error, Result, limited};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct SignOnPurpose {
    /// The page to go to afterwards.
    pub next: String,
    /// The secret of an invitation's link, to join with it.
    pub invitation: Option<String>,
    /// Needed where the invitation's project has a consent text.
    pub consent: bool,
    /// Connect the provider to the account that is signed in.
    pub connect: bool,
}

/// What the browser keeps while it is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Flow {
    secret: FlowSecret,
    purpose: SignOnPurpose,
    /// The account to connect.
    account: Option<i64>,
}

/// What the provider sends the browser back with.
#[derive(Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
}

fn settings(config: &Config) -> Result<Oidc> {
    config.oidc()?.ok_or_else(|| Error::NotFound("This site has no single sign-on.".into()))
}

fn failed(settings: &Oidc, cause: anyhow::Error) -> Error {
    tracing::warn!(cause = ?format!("{cause:#}"), "Single sign-on failed at the provider.");
    Error::conflict(format!("Signing in with {} failed. Try again. The cause is in the server's log.", settings.name))
}

/// Gives the provider's address to send the browser to.
pub async fn start(
    db: &PgPool,
    config: &Config,
    purpose: SignOnPurpose,
    signed_in: Option<User>,
    client: IpAddr,
) -> Result<(Flow, String)> {
    let settings = settings(config)?;
    limited("next page", &purpose.next, 1000)?;
    if let Some(secret) = &purpose.invitation {
        links::read(db, secret).await?.require_acceptable(purpose.consent)?;
    }
    let account = signed_in.filter(|_| purpose.connect).map(|user| user.id);
    if purpose.connect && account.is_none() {
        return Err(Error::Unauthorized("Sign in to go on."));
    }
    Attempt::sign_on(client).charge(db).await?;
    let secret = FlowSecret::create();
    let address = Provider::discover(&settings).await.and_then(|provider| provider.address(&secret));
    Ok((Flow { secret, purpose, account }, address.map_err(|cause| failed(&settings, cause))?))
}

/// Gives the account to sign in to, and the page to go to.
pub async fn finish(
    db: &PgPool,
    config: &Config,
    flow: Option<Flow>,
    callback: Callback,
    signed_in: Option<User>,
    client: IpAddr,
) -> Result<(User, String)> {
    let settings = settings(config)?;
    let stale = || Error::forbidden("This sign-in took too long, or was begun in another browser or tab. Start again.");
    let flow = flow.filter(|flow| callback.state == Some(flow.secret.state())).ok_or_else(stale)?;
    let connecting = flow.account.map(|id| signed_in.filter(|me| me.id == id).ok_or_else(stale)).transpose()?;
    let code = callback.code.ok_or_else(|| match callback.error.unwrap_or_default().as_str() {
        "access_denied" => Error::forbidden(format!("Signing in was cancelled or refused at {}.", settings.name)),
        other => failed(&settings, anyhow::anyhow!("It gave no code, but the error {:.60}", other)),
    })?;
    Attempt::sign_on(client).charge(db).await?;
    let subject = async { Provider::discover(&settings).await?.subject(&flow.secret, code).await };
    let subject = subject.await.map_err(|cause| failed(&settings, cause))?;

    let mut tx = db.begin().await?;
    let known = known(&mut tx, &settings, &subject).await?;
    let SignOnPurpose { mut next, invitation, consent, .. } = flow.purpose;
    let user = match (connecting, invitation, known.clone()) {
        (Some(me), ..) => me,
        // The link is the proof here, as it would be for choosing a password.
        (None, Some(secret), known) => links::join(&mut tx, &secret, subject.name.as_deref(), consent, known).await?,
        (None, None, Some(user)) => user,
        (None, None, None) => by_address(&mut tx, config, &settings, &subject, &mut next).await?,
    };
    match known {
        None => connect(&mut tx, &settings, &subject, &user).await?,
        Some(other) if other.id != user.id => {
            let message = format!("Your account at {} is connected to {} here.", settings.name, other.email);
            return Err(Error::conflict(message));
        }
        Some(_) => {}
    }
    tx.commit().await?;
    Ok((user, next))
}

const DEACTIVATED: &str = "Your account has been deactivated. Ask a site admin.";

async fn known(tx: &mut PgConnection, settings: &Oidc, subject: &Subject) -> Result<Option<User>> {
    let found = sqlx::query!(
        "select id, email, name, site_admin, active from sign_ons join users on id = user_id where issuer = $1 and subject = $2",
        settings.issuer,
        subject.id
    );
    match found.fetch_optional(tx).await? {
        Some(row) if !row.active => Err(Error::forbidden(DEACTIVATED)),
        row => Ok(row.map(|row| User { id: row.id, email: row.email, name: row.name, site_admin: row.site_admin })),
    }
}

/// For a subject that is new here: the account or the invitations of its verified address.
async fn by_address(
    tx: &mut PgConnection,
    config: &Config,
    settings: &Oidc,
    subject: &Subject,
    next: &mut String,
) -> Result<User> {
    let provider = &settings.name;
    let Some(address) = &subject.verified_address else {
        return Err(Error::forbidden(format!(
            "{provider} has not verified your address. Open the link in your invitation, or sign in with your \
             password and connect {provider} under Your account."
        )));
    };
    let account = sqlx::query!(
        r#"select id, name, site_admin, active, password_hash is not null as "has_password!" from users where email = $1 for update"#,
        address
    );
    match account.fetch_optional(&mut *tx).await? {
        Some(row) if !row.active => Err(Error::forbidden(DEACTIVATED)),
        // Whoever held the invitation's link chose that password, and need not be the address's owner.
        Some(row) if row.has_password => Err(Error::forbidden(format!(
            "The account of {address} has a password. Sign in with it once, and connect {provider} under Your account."
        ))),
        Some(row) => Ok(User { id: row.id, email: address.clone(), name: row.name, site_admin: row.site_admin }),
        None => {
            let (user, unaccepted) = links::join_all(tx, config, address, subject.name.as_deref()).await?;
            *next = unaccepted.unwrap_or(std::mem::take(next));
            Ok(user)
        }
    }
}

async fn connect(tx: &mut PgConnection, settings: &Oidc, subject: &Subject, user: &User) -> Result<()> {
    let added = sqlx::query!(
        "insert into sign_ons values ($1, $2, $3) on conflict do nothing",
        settings.issuer,
        subject.id,
        user.id
    );
    // An address can pass to a new owner, but a subject cannot.
    if added.execute(&mut *tx).await?.rows_affected() == 0 {
        let message = format!("{} is connected to another account at {}. Ask a site admin.", user.email, settings.name);
        return Err(Error::forbidden(message));
    }
    audit::record_for_site(tx, Some(user), "Connected single sign-on").await
}

/// How a person can sign in.
#[derive(Serialize, ToSchema)]
pub struct SignInMethods {
    pub password: bool,
    /// The name of the site's provider, if it has one.
    pub provider: Option<String>,
    pub connected: bool,
}

pub async fn methods(db: &PgPool, config: &Config, user: &User) -> Result<SignInMethods> {
    let (issuer, provider) = config.oidc()?.map(|settings| (settings.issuer, settings.name)).unzip();
    let has = sqlx::query!(
        r#"select password_hash is not null as "password!", exists (select from sign_ons where user_id = id and issuer = $2) as "connected!"
           from users where id = $1"#,
        user.id,
        issuer
    );
    let has = has.fetch_one(db).await?;
    Ok(SignInMethods { password: has.password, provider, connected: has.connected })
}

pub async fn disconnect(db: &PgPool, config: &Config, user: &User) -> Result<()> {
    if !methods(db, config, user).await?.password {
        return Err(Error::conflict("Your account has no password, so this is your only way to sign in."));
    }
    let mut tx = db.begin().await?;
    if sqlx::query!("delete from sign_ons where user_id = $1", user.id).execute(&mut *tx).await?.rows_affected() > 0 {
        audit::record_for_site(&mut *tx, Some(user), "Disconnected single sign-on").await?;
    }
    Ok(tx.commit().await?)
}
