//! Browser logins and API tokens. Both are random secrets that can be revoked at once.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{PgExecutor, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{User, secrets};
use crate::db::column;
use crate::error::{Error, Result, required};

pub const LOGIN_DAYS: i32 = 30;

/// Who a secret belongs to, and which credential it is.
pub struct Identity {
    pub user: User,
    pub credential: Uuid,
}

#[derive(Serialize, ToSchema)]
pub struct Issued {
    pub id: Uuid,
    /// Shown only this once.
    pub secret: String,
}

/// `device` helps its owner to tell logins apart.
pub async fn start_login(db: &PgPool, user: &User, device: &str) -> Result<Issued> {
    sqlx::query!("delete from credentials where user_id = $1 and expires_at < now()", user.id).execute(db).await?;
    issue(db, user, "login", device, Some(LOGIN_DAYS)).await
}

pub async fn create_token(db: &PgPool, user: &User, name: &str) -> Result<Issued> {
    issue(db, user, "token", required("token's name", name, 100)?, None).await
}

async fn issue(db: impl PgExecutor<'_>, user: &User, kind: &str, name: &str, days: Option<i32>) -> Result<Issued> {
    let secret = secrets::create();
    let id = sqlx::query_scalar!(
        "insert into credentials (user_id, kind, name, secret_hash, expires_at)
         values ($1, $2, $3, $4, now() + make_interval(days => $5)) returning id",
        user.id,
        kind,
        name,
        secrets::hash(&secret),
        days
    );
    Ok(Issued { id: id.fetch_one(db).await?, secret })
}

/// Who a request says that it is from, before that is checked.
pub struct Claim {
    pub secret: Option<String>,
    /// An open tab says whose work it holds, since someone else may have signed in in another tab.
    pub account: Option<String>,
}

impl Claim {
    pub async fn check(&self, db: impl PgExecutor<'_>) -> Result<Option<Identity>> {
        if self.secret.is_none() { Ok(None) } else { Ok(identify(db, &[self]).await?.pop().flatten()) }
    }

    pub async fn require(&self, db: impl PgExecutor<'_>) -> Result<Identity> {
        self.check(db).await?.ok_or(Error::Unauthorized("Sign in to go on."))
    }
}

/// Who each of the claims proves to be from.
pub async fn identify(db: impl PgExecutor<'_>, claims: &[&Claim]) -> Result<Vec<Option<Identity>>> {
    // The subquery hides the list's length from the planner, which would otherwise plan anew for every call.
    let rows = sqlx::query!(
        r#"select at as "at!", credential, id, email, name, site_admin from unnest((select $1::bytea[])) with ordinality as claim (hash, at), lateral (
               select c.id as credential, u.id, u.email, u.name, u.site_admin from credentials c join users u on u.id = c.user_id
               where c.secret_hash = hash and u.active and (c.expires_at is null or c.expires_at > now()) limit 1
           ) found"#,
        column(claims, |claim| claim.secret.as_deref().map(secrets::hash)) as _
    );
    let mut identities = column(claims, |_| None);
    for row in rows.fetch_all(db).await? {
        let at = row.at as usize - 1;
        if claims[at].account.as_ref().is_none_or(|id| *id == row.id.to_string()) {
            let user = User { id: row.id, email: row.email, name: row.name, site_admin: row.site_admin };
            identities[at] = Some(Identity { user, credential: row.credential });
        }
    }
    Ok(identities)
}

#[derive(Serialize, ToSchema)]
pub struct Credential {
    pub id: Uuid,
    /// `login` or `token`.
    pub kind: String,
    pub name: String,
    pub created_at: DateTime<Utc>,
    /// Whether this request was made with it.
    pub current: bool,
}

pub async fn list(db: &PgPool, identity: &Identity) -> Result<Vec<Credential>> {
    Ok(sqlx::query_as!(
        Credential,
        r#"select id, kind, name, created_at, id = $2 as "current!" from credentials
           where user_id = $1 and (expires_at is null or expires_at > now()) order by created_at desc"#,
        identity.user.id,
        identity.credential
    )
    .fetch_all(db)
    .await?)
}

pub async fn revoke(db: &PgPool, user: &User, id: Uuid) -> Result<()> {
    let revoked = sqlx::query!("delete from credentials where id = $1 and user_id = $2 returning id", id, user.id);
    revoked.fetch_optional(db).await?.map(drop).ok_or_else(|| Error::not_found("login or token"))
}
