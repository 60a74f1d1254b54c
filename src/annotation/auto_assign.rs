//! Filling free slots so that everyone carries about the same load.

use std::collections::{BTreeSet, HashMap, VecDeque};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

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

/// How many of a person's offers are looked up at a time. Looking up all for each would take quadratic time.
const OFFERS_AT_ONCE: i64 = 500;

/// Again and again, gives the least loaded person a bundle that they could have claimed.
/// Started bundles go first, so that work reaches adjudication early.
pub async fn run(db: &PgPool, access: &Access, request: &AutoAssignment) -> Result<AutoAssigned> {
    access.require(Role::Admin)?;
    let project = access.project.id;
    let people = Standing::load(&mut *db.acquire().await?, project, None).await?;
    // (load, a random tie-break, id, papers given now). The tie-break varies who is paired with whom.
    let ready = people.iter().filter(|person| !person.needs_practice);
    let mut waiting: BTreeSet<(i64, u32, i64, u32)> =
        ready.map(|person| (person.assigned, rand::random(), person.id, 0)).collect();
    let mut dealer = Dealer { db, access, due_on: request.due_on, offers: HashMap::new(), free: HashMap::new() };
    let mut assigned = 0;
    while let Some((load, _, user, given)) = waiting.pop_first() {
        if request.per_person.is_none_or(|most| given < most) && dealer.give_one(user).await? {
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

struct Dealer<'a> {
    db: &'a PgPool,
    access: &'a Access,
    due_on: Option<NaiveDate>,
    /// Each person's next bundles.
    offers: HashMap<i64, VecDeque<Uuid>>,
    /// Each bundle's free slots, as last seen.
    free: HashMap<Uuid, i64>,
}

impl Dealer<'_> {
    /// False if there is nothing more for this person.
    async fn give_one(&mut self, user: i64) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let person = Standing::lock(&mut tx, self.access.project.id, user).await?;
        let mut looked_up = false;
        while person.within_quota() {
            let Some(bundle) = self.offers.get_mut(&user).and_then(VecDeque::pop_front) else {
                if std::mem::replace(&mut looked_up, true) {
                    break;
                }
                self.look_up(&mut tx, user).await?;
                continue;
            };
            let Some(free) = self.free.get_mut(&bundle).filter(|free| **free > 0) else { continue };
            let mut attempt = tx.begin().await?;
            match assignments::place(&mut attempt, self.access, &person, bundle, self.due_on).await {
                Ok(_) => {
                    *free -= 1;
                    attempt.commit().await?;
                    return Ok(tx.commit().await.map(|()| true)?);
                }
                // A claim got there first, or they have been given the paper's other bundle since the look-up.
                Err(Error::Conflict(_)) => attempt.rollback().await?,
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// The order of ids is random and the same for everyone, so the next person tends to complete the bundle.
    async fn look_up(&mut self, tx: &mut PgConnection, user: i64) -> Result<()> {
        let offers = sqlx::query!(
            r#"select b.id, b.slots - (select count(slot) from assignments where bundle_id = b.id) as "free!"
               from offered_bundles($1, $2) o join bundles b using (id)
               where id not in (select bundle_id from assignments where user_id = $1) -- not back to whoever dropped it
               order by started desc, id limit $3"#,
            user,
            self.access.project.id,
            OFFERS_AT_ONCE
        );
        let offers = offers.fetch_all(tx).await?;
        self.free.extend(offers.iter().map(|offer| (offer.id, offer.free)));
        self.offers.insert(user, offers.iter().map(|offer| offer.id).collect());
        Ok(())
    }
}
