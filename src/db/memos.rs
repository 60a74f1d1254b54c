//! Results that take seconds to work out and depend only on things that never change. They are kept for a week.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::error::Result;

/// `about` must name all that the result depends on.
pub async fn remembered<T: Serialize + DeserializeOwned>(
    db: &PgPool,
    about: Value,
    work_out: impl Future<Output = Result<T>>,
) -> Result<T> {
    let key = format!("{} {about}", env!("CARGO_PKG_VERSION"));
    let known = sqlx::query_scalar!("select content from memos where key = sha256($1)", key.as_bytes());
    if let Some(known) = known.fetch_optional(db).await? {
        return Ok(serde_json::from_str(&known)?);
    }
    let result = work_out.await?;
    sqlx::query!(
        "with old as (delete from memos where key in (select key from memos where made_at < now() - interval '7 days' for update skip locked))
         insert into memos values (sha256($1), $2) on conflict do nothing",
        key.as_bytes(),
        json!(result).to_string()
    )
    .execute(db)
    .await?;
    Ok(result)
}
