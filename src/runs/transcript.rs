//! A run's prompts and replies, as they were sent and received.

use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Kind, Run};
use crate::accounts::blindness::{self, Disclosure};
use crate::accounts::{Access, Role};
use crate::db::paging::{Listing, Paged};
use crate::error::{Error, Result};
use crate::llm::Ending;

#[derive(Serialize, ToSchema)]
pub struct CallEntry {
    /// Null if the call failed.
    pub id: Option<i64>,
    pub title: String,
    pub error: Option<String>,
    pub ending: Option<Ending>,
    /// Why the reply was not used whole.
    pub remark: Option<String>,
    /// Characters of the paper that did not fit.
    pub body_cut: Option<i32>,
    pub input_tokens: Option<i32>,
    pub output_tokens: Option<i32>,
}

/// The failed calls first, then those with a remark. For the run's owner and admins.
pub async fn list(db: &PgPool, access: &Access, run: Uuid, listing: &Listing) -> Result<Paged<CallEntry>> {
    open(db, access, run).await?;
    let calls = sqlx::query_as!(
        CallEntry,
        r#"select c.id as "id?", title, error, ending as "ending?: Ending", remark, body_cut as "body_cut?", input_tokens, output_tokens
           from run_calls r left join calls c on c.id = r.call_id where run_id = $1 order by error is null, remark is null, title, item limit $2 offset $3"#,
        run,
        Listing::LIMIT,
        listing.offset()
    );
    Ok(listing.paged(calls.fetch_all(db).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Call {
    pub title: String,
    pub address: String,
    pub model: String,
    pub max_tokens: i32,
    pub temperature: Option<f64>,
    pub prompt: String,
    pub body_cut: i32,
    pub reply: String,
    /// The provider's whole reply.
    pub raw: String,
    pub ending: Ending,
    pub input_tokens: Option<i32>,
    pub cached_tokens: Option<i32>,
    pub output_tokens: Option<i32>,
    pub cost: Option<f64>,
}

/// A reply holds predictions, or shows a review to be generated, so reading it bars the reader from labelling that paper.
pub async fn read(db: &PgPool, access: &Access, run: Uuid, call: i64) -> Result<Call> {
    let kind = open(db, access, run).await?.kind;
    let mut disclosure = Disclosure::begin(db, access).await?;
    let found = sqlx::query_as!(
        Call,
        r#"select title, address, model, max_tokens, temperature, p.text || rest as "prompt!", body_cut, reply, raw, ending as "ending: Ending",
                  input_tokens, cached_tokens, output_tokens, cost
           from run_calls r join calls c on c.id = r.call_id join prompt_prefixes p on p.hash = prefix where run_id = $1 and c.id = $2"#,
        run,
        call
    );
    let found = found.fetch_optional(&mut *disclosure.tx).await?.ok_or_else(|| Error::not_found("call"))?;
    // The items of these kinds begin with the id of their review or paper.
    let bundles = sqlx::query!(
        "with about as (select left(item, 36)::uuid as id from run_calls where run_id = $1 and call_id = $2 and $3)
         select bundle_id, paper_id from reviews where id in (table about) or paper_id in (table about) and origin <> 'human'",
        run,
        call,
        matches!(kind, Kind::Critique | Kind::Generate)
    );
    let bundles = bundles.fetch_all(&mut *disclosure.tx).await?;
    bundles.iter().try_for_each(|bundle| disclosure.require_open(bundle.paper_id))?;
    disclosure.commit(&bundles.iter().map(|bundle| bundle.bundle_id).collect::<Vec<_>>()).await?;
    Ok(found)
}

async fn open(db: &PgPool, access: &Access, run: Uuid) -> Result<Run> {
    let run = super::get(db, access, run).await?;
    if run.withheld {
        return Err(blindness::refusal());
    }
    if run.kind == Kind::LiteratureTasks {
        blindness::refuse_judges(db, access).await?;
    }
    if !run.own {
        access.require(Role::Admin)?;
    }
    Ok(run)
}
