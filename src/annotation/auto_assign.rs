//! Filling free slots so that everyone carries about the same load.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;

use super::assignments::{self, Standing};
use crate::accounts::{Access, Role};
use crate::error::{Error, Result};

#[derive(Deserialize, ToSchema)]
pub struct AutoAssignment {
    /// The most new papers for one person. The weekly quota applies as well.
    pub per_person: Option<u32>,
    pub due_on: Option<NaiveDate>,
}

#[derive(Serialize, ToSchema)]
pub struct AutoAssigned {
    pub assigned: u32,
    /// Slots that are still free, those of closed papers included.
    pub unfilled: i64,
}

/// Again and again, gives the least loaded person a bundle that they could have claimed.
/// Started bundles go first, so that work reaches adjudication early.
pub async fn run(db: &PgPool, access: &Access, request: &AutoAssignment) -> Result<AutoAssigned> {
    access.require(Role::Admin)?;
    let project = access.project.id;
    let people = Standing::load(&mut *db.acquire().await?, project, None).await?;
    // (load, a random tie-break, id, papers given now). The tie-break varies who is paired with whom.
    let mut waiting: std::collections::BTreeSet<(i64, u32, i64, u32)> = people
        .iter()
        .filter(|person| !person.needs_practice)
        .map(|person| (person.assigned, rand::random(), person.id, 0))
        .collect();
    let mut assigned = 0;
    while let Some((load, _, user, given)) = waiting.pop_first() {
        if request.per_person.is_none_or(|most| given < most) && give_one(db, access, user, request.due_on).await? {
            assigned += 1;
            waiting.insert((load + 1, rand::random(), user, given + 1));
        }
    }
    let unfilled = sqlx::query_scalar!(
        r#"select coalesce(sum(slots - (select count(slot) from assignments where bundle_id = b.id)), 0)::bigint as "free!"
           from bundles b where project_id = $1 and state in ('open', 'labelling')"#,
        project
    );
    Ok(AutoAssigned { assigned, unfilled: unfilled.fetch_one(db).await? })
}

/// False if there is nothing more for this person.
async fn give_one(db: &PgPool, access: &Access, user: i64, due_on: Option<NaiveDate>) -> Result<bool> {
    let mut tx = db.begin().await?;
    let person = Standing::lock(&mut tx, access.project.id, user).await?;
    // The order of ids is random and the same for everyone, so the next person tends to complete the bundle.
    let bundle = sqlx::query_scalar!(
        r#"select id as "id!" from offered_bundles($1, $2)
           where id not in (select bundle_id from assignments where user_id = $1) -- not back to whoever dropped it
           order by started desc, id limit 1"#,
        user,
        access.project.id
    );
    let Some(bundle) = bundle.fetch_optional(&mut *tx).await?.filter(|_| person.within_quota()) else {
        return Ok(false);
    };
    match assignments::place(&mut tx, access, &person, bundle, due_on).await {
        Ok(_) => Ok(tx.commit().await.map(|()| true)?),
        // A claim got there first.
        Err(Error::Conflict(_)) => Ok(false),
        Err(error) => Err(error),
    }
}
