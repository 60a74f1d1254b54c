//! An annotator's own work, and the papers that they can claim.
//!
//! Papers are offered, not bundles. Which bundle a claim gets is decided here and never shown.

use chrono::NaiveDate;
use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::assignments::{self, Assigned, Standing};
use super::practice;
use crate::accounts::{Access, Role};
use crate::db::paging::{Listing, Paged};
use crate::error::{Error, Result};

#[derive(Serialize, ToSchema)]
pub struct Work {
    /// A page of them, the unfinished first.
    pub assignments: Vec<OwnAssignment>,
    pub page: u32,
    pub more: bool,
    /// Real work is closed until a practice bundle is submitted.
    pub needs_practice: bool,
    pub practice_available: bool,
    /// How many more papers the weekly quota allows, if there is one.
    pub quota_left: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct OwnAssignment {
    pub id: Uuid,
    pub title: String,
    pub state: String,
    pub practice: bool,
    pub due_on: Option<NaiveDate>,
    pub overdue: bool,
    pub labelled: i64,
    pub segments: i64,
    /// Questions of theirs that the lead has answered.
    pub answers: i64,
}

pub async fn work(db: &PgPool, access: &Access, listing: &Listing) -> Result<Work> {
    let user = access.person(Role::Annotator)?;
    let db = &mut *db.acquire().await?;
    let assignments = sqlx::query_as!(
        OwnAssignment,
        r#"select a.id, p.title, a.state, a.practice, a.due_on, (a.state = 'labelling' and a.due_on < current_date) is true as "overdue!",
                  (select count(verdict) from labels where assignment_id = a.id and not unconfirmed) as "labelled!",
                  (select sum(segment_count) from reviews where bundle_id = a.bundle_id) as "segments!",
                  (select count(*) from answers where assignment_id = a.id) as "answers!"
           from (select * from assignments where project_id = $1 and user_id = $2 and state <> 'withdrawn'
                 order by state, submitted_at desc, due_on, assigned_at, id limit $3 offset $4) a join papers p on p.id = a.paper_id
           order by a.state, a.submitted_at desc, a.due_on, a.assigned_at, a.id"#,
        access.project.id,
        user,
        Listing::LIMIT,
        listing.offset()
    );
    let Paged { items: assignments, page, more } = listing.paged(assignments.fetch_all(&mut *db).await?);
    let standing =
        Standing::load(db, access.project.id, Some(user)).await?.pop().ok_or_else(|| Error::not_found("project"))?;
    Ok(Work {
        assignments,
        page,
        more,
        needs_practice: standing.needs_practice,
        practice_available: practice::next_bundle(db, access, user).await?.is_some(),
        quota_left: standing.quota_left.map(|left| left.max(0)),
    })
}

#[derive(Serialize, ToSchema)]
pub struct OpenPaper {
    pub id: Uuid,
    pub title: String,
    /// The abstract.
    pub summary: String,
}

/// Papers with any of the words searched for, best match first.
pub async fn open_papers(db: &PgPool, access: &Access, listing: &Listing) -> Result<Paged<OpenPaper>> {
    let user = access.person(Role::Annotator)?;
    // "is true" makes it a hash look-up. Just after an import, the planner would compare each paper with each bundle.
    let papers = sqlx::query_as!(
        OpenPaper,
        "select p.id, p.title, p.summary
         from papers p, cast(replace(plainto_tsquery('english', $3)::text, ' & ', ' | ') as tsquery) words
         where p.project_id = $1 and (p.id in (select paper_id from offered_bundles($2, $1))) is true
           and ($3 = '' or p.search @@ words or strpos(lower(p.title), lower($3)) > 0)
         order by case when $3 <> '' then ts_rank(p.search, words) end desc, p.title limit $4 offset $5",
        access.project.id,
        user,
        listing.search(),
        Listing::LIMIT,
        listing.offset()
    );
    Ok(listing.paged(papers.fetch_all(db).await?))
}

pub async fn claim(db: &PgPool, access: &Access, paper: Uuid) -> Result<Assigned> {
    let user = access.person(Role::Annotator)?;
    let mut tx = db.begin().await?;
    let person = Standing::lock(&mut tx, access.project.id, user).await?;
    if person.papers_left() == Some(0) {
        return Err(Error::conflict(
            "You have reached this project's weekly quota. More papers open to you as the week passes.",
        ));
    }
    // Claims of one paper take turns, so each sees the slots that the last one left.
    sqlx::query!(
        "select from bundles where paper_id = $1 and project_id = $2 order by id for no key update",
        paper,
        access.project.id
    )
    .execute(&mut *tx)
    .await?;
    let bundle = sqlx::query_scalar!(
        r#"select id as "id!" from offered_bundles($1, $2) where paper_id = $3 order by started desc, random() limit 1"#,
        user,
        access.project.id,
        paper
    );
    let gone =
        || Error::conflict("This paper is not open to you any more. Someone may have just taken the last place.");
    let bundle = bundle.fetch_optional(&mut *tx).await?.ok_or_else(gone)?;
    let assigned = assignments::place(&mut tx, access, &person, bundle, None).await?;
    tx.commit().await?;
    Ok(assigned)
}
