//! The two human reviews that a model is shown before it writes its own.

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::accounts::{Access, Role, audit, blindness};
use crate::corpus::terms;
use crate::db::paging::Listing;
use crate::error::{Error, Result};

pub const OUTCOMES: [&str; 2] = ["accepted", "rejected"];

#[derive(Serialize, ToSchema)]
pub struct Candidate {
    pub id: Uuid,
    pub paper: String,
    pub review: String,
    pub outcome: String,
    pub chosen: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Examples {
    /// False if the project's usage terms forbid examples from its data. The invented ones are used then.
    pub allowed: bool,
    /// The chosen ones, and up to 50 more of each outcome.
    pub candidates: Vec<Candidate>,
    pub withheld_papers: usize,
}

async fn allowed(db: &PgPool, project: i64) -> Result<bool> {
    Ok(terms::list(db, project).await?.iter().all(|terms| terms.allows_prompt_examples))
}

pub async fn list(db: &PgPool, access: &Access, listing: &Listing) -> Result<Examples> {
    access.require(Role::Admin)?;
    let withheld = blindness::withheld(db, access).await?;
    let candidates = sqlx::query_as!(
        Candidate,
        r#"select id as "id!", title as "paper!", name as "review!", outcome as "outcome!", chosen as "chosen!"
           from unnest($4::text[]) wanted, lateral (
               (select r.id, title, name, outcome, false as chosen from papers p join reviews r on paper_id = p.id
                where project_id = $1 and outcome = wanted and origin = 'human' and p.id <> all ($2) and strpos(lower(title), lower($3)) > 0
                  and r.id not in (select review_id from review_examples) order by title, name limit 50)
               union all
               select r.id, title, name, e.outcome, true from review_examples e join reviews r on r.id = review_id join papers p on p.id = paper_id
               where e.project_id = $1 and e.outcome = wanted and p.id <> all ($2)
           ) found order by title, name"#,
        access.project.id,
        &withheld,
        listing.search(),
        &OUTCOMES[..] as _
    );
    let (candidates, allowed) = (candidates.fetch_all(db).await?, allowed(db, access.project.id).await?);
    Ok(Examples { allowed, candidates, withheld_papers: withheld.len() })
}

/// Ids of human reviews. Null stands for the invented example.
#[derive(Deserialize, ToSchema)]
pub struct ExampleChoice {
    pub accepted: Option<Uuid>,
    pub rejected: Option<Uuid>,
}

pub async fn choose(db: &PgPool, access: &Access, choice: &ExampleChoice) -> Result<()> {
    access.require(Role::Admin)?;
    if choice.accepted.or(choice.rejected).is_some() && !allowed(db, access.project.id).await? {
        return Err(Error::forbidden("The usage terms of this project's data forbid its use as examples in prompts."));
    }
    let withheld = blindness::withheld(db, access).await?;
    let mut tx = db.begin().await?;
    sqlx::query!("delete from review_examples where project_id = $1", access.project.id).execute(&mut *tx).await?;
    for (outcome, review) in OUTCOMES.into_iter().zip([choice.accepted, choice.rejected]) {
        let Some(review) = review else { continue };
        let added = sqlx::query!(
            "insert into review_examples select project_id, outcome, r.id from reviews r join papers p on p.id = paper_id
             where r.id = $1 and project_id = $2 and outcome = $3 and origin = 'human' and p.id <> all ($4) returning review_id",
            review,
            access.project.id,
            outcome,
            &withheld
        );
        added
            .fetch_optional(&mut *tx)
            .await?
            .ok_or_else(|| Error::not_found(&format!("human review of a paper that was {outcome}")))?;
    }
    audit::record(&mut *tx, access, None, "Chose the examples for generated reviews").await?;
    Ok(tx.commit().await?)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Example {
    pub paper: Uuid,
    pub text: String,
}

/// The accepted and the rejected one, where they are chosen and the terms still allow it.
pub(super) async fn chosen(db: &PgPool, project: i64) -> Result<[Option<Example>; 2]> {
    let mut examples = [None, None];
    let allowed = allowed(db, project).await?;
    for (example, outcome) in examples.iter_mut().zip(OUTCOMES).filter(|_| allowed) {
        let found = sqlx::query_as!(
            Example,
            r#"select paper_id as paper, string_agg(s.text, E'\n' order by s.position) as "text!"
               from review_examples e join reviews r on r.id = e.review_id join segments s on s.bundle_id = r.bundle_id and s.review_id = r.id
               where project_id = $1 and outcome = $2 and not archived group by paper_id"#,
            project,
            outcome
        );
        *example = found.fetch_optional(db).await?;
    }
    Ok(examples)
}
