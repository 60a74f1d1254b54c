//! Filling free slots so that everyone carries about the same load.
//!
//! The places are dealt in memory, and then written a person at a time. Writing checks each again under its locks,
//! so a plan that has gone stale can only leave a slot free, and the next round deals that one again.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::assignments::{self, Standing};
use crate::accounts::{Access, Role};
use crate::corpus::projects;
use crate::db::{self, column};
use crate::error::Result;

#[derive(Deserialize, ToSchema)]
pub struct AutoAssignment {
    /// The most new papers for one person. The weekly quota applies as well.
    pub per_person: Option<u32>,
    pub due_on: Option<NaiveDate>,
}

#[derive(Serialize, ToSchema)]
pub struct AutoAssigned {
    pub assigned: usize,
    /// Slots that are still free, those of closed papers included.
    pub unfilled: i64,
}

/// The most bundles that one transaction locks.
const BUNDLES_AT_ONCE: usize = 200;

pub async fn run(db: &PgPool, access: &Access, request: &AutoAssignment) -> Result<AutoAssigned> {
    access.require(Role::Admin)?;
    assignments::check_due_date(request.due_on)?;
    let (db, project) = (&mut *db.acquire().await?, access.project.id);
    let (mut given, mut assigned, mut steps) = (HashMap::<i64, usize>::new(), 0, 0);
    loop {
        let (before, mut bundles) = (assigned, free_bundles(db, project).await?);
        if bundles.is_empty() {
            break;
        }
        let allowed = |user| request.per_person.map(|most| most as usize - given.get(&user).unwrap_or(&0));
        let mut hands = hands(db, project, allowed).await?;
        let deal = move || {
            deal(&mut bundles, &mut hands);
            hands
        };
        for hand in tokio::task::spawn_blocking(deal).await? {
            for bundles in hand.dealt.chunks(BUNDLES_AT_ONCE) {
                steps += 1;
                db::replan_as_tables_grow(db, steps).await?;
                let placed = give(db, access, hand.user, bundles, request.due_on).await?;
                *given.entry(hand.user).or_default() += placed;
                assigned += placed;
            }
        }
        if assigned == before {
            break;
        }
    }
    let unfilled = sqlx::query_scalar!(
        r#"select coalesce(sum(slots - (select count(slot) from assignments where bundle_id = b.id)), 0)::bigint as "free!"
           from bundles b where project_id = $1 and state in ('open', 'labelling')"#,
        project
    );
    Ok(AutoAssigned { assigned, unfilled: unfilled.fetch_one(db).await? })
}

struct Free {
    id: Uuid,
    paper_id: Uuid,
    generated: bool,
    slots: i64,
}

/// Started bundles go first, so that work reaches adjudication early. The order of ids is random.
async fn free_bundles(db: &mut PgConnection, project: i64) -> Result<Vec<Free>> {
    let bundles = sqlx::query_as!(
        Free,
        r#"select id, paper_id, generated, slots - taken as "slots!"
           from bundles b, lateral (select count(slot) as taken from assignments where bundle_id = b.id) a
           where project_id = $1 and state in ('open', 'labelling') and slots > taken
             and paper_id not in (select id from papers where project_id = $1 and closed)
           order by state, id"#,
        project
    );
    Ok(bundles.fetch_all(db).await?)
}

#[derive(Default)]
struct Hand {
    user: i64,
    load: i64,
    /// How many they may be dealt.
    most: Option<usize>,
    /// `generated` of the bundles that their group takes, if it takes only one kind.
    only: Option<bool>,
    barred: HashSet<Uuid>,
    papers: HashSet<Uuid>,
    /// No bundle before this one is open to them.
    next: usize,
    dealt: Vec<Uuid>,
}

async fn hands(db: &mut PgConnection, project: i64, allowed: impl Fn(i64) -> Option<usize>) -> Result<Vec<Hand>> {
    let mut people = Standing::load(db, project, None).await?;
    people.retain(|person| !person.needs_practice);
    let limits = sqlx::query!(
        r#"select nullif(pool, 'any') = 'generated' as only,
                  array(select bundle_id from barred_bundles(user_id, $1)
                        union all -- not back to whoever dropped it
                        select bundle_id from assignments where user_id = m.user_id) as "barred!"
           from unnest($2::bigint[]) with ordinality as person (user_id, at) join memberships m using (user_id)
           where project_id = $1 order by at"#,
        project,
        &column(&people, |person| person.id)
    );
    let hands = people.iter().zip(limits.fetch_all(db).await?).map(|(person, limits)| Hand {
        user: person.id,
        load: person.assigned,
        most: person.papers_left().into_iter().chain(allowed(person.id)).min(),
        only: limits.only,
        barred: limits.barred.into_iter().collect(),
        ..Hand::default()
    });
    Ok(hands.collect())
}

/// Again and again, gives the least loaded person the first bundle that is open to them.
fn deal(bundles: &mut [Free], hands: &mut [Hand]) {
    // The random tie-break varies who is paired with whom.
    let mut waiting: BTreeSet<(i64, u32, usize)> =
        hands.iter().enumerate().map(|(at, hand)| (hand.load, rand::random(), at)).collect();
    while let Some((load, _, at)) = waiting.pop_first() {
        let hand = &mut hands[at];
        if hand.most == Some(hand.dealt.len()) {
            continue;
        }
        let open = |bundle: &Free| {
            bundle.slots > 0
                && hand.only.is_none_or(|generated| generated == bundle.generated)
                && !hand.barred.contains(&bundle.id)
                && !hand.papers.contains(&bundle.paper_id)
        };
        let Some(passed) = bundles[hand.next..].iter().position(open) else { continue };
        hand.next += passed;
        let bundle = &mut bundles[hand.next];
        bundle.slots -= 1;
        hand.papers.insert(bundle.paper_id);
        hand.dealt.push(bundle.id);
        waiting.insert((load + 1, rand::random(), at));
    }
}

/// Assigns those of the bundles that the person could claim now, and gives their number.
async fn give(
    db: &mut PgConnection,
    access: &Access,
    user: i64,
    bundles: &[Uuid],
    due_on: Option<NaiveDate>,
) -> Result<usize> {
    let mut tx = sqlx::Connection::begin(db).await?;
    // All that follows looks up a few rows by key, and planning it anew for each person would take ten times as long.
    sqlx::raw_sql("set local plan_cache_mode = force_generic_plan; set local enable_hashjoin = off; set local enable_mergejoin = off")
        .execute(&mut *tx)
        .await?;
    // Imports and removals lock many bundles too, in other orders.
    projects::lock(&mut tx, access.project.id).await?;
    let Some(person) = Standing::try_lock(&mut tx, access.project.id, user).await? else { return Ok(0) };
    sqlx::query!("select from bundles where id = any ($1) order by id for no key update", bundles)
        .execute(&mut *tx)
        .await?;
    let offered = sqlx::query!(
        r#"select id as "id!", paper_id as "paper_id!", array(select same_papers(paper_id)) as "copies!"
           from offered_bundles($1, $2) where id = any ($3) and not $4 order by started desc, id"#,
        user,
        access.project.id,
        bundles,
        person.needs_practice
    );
    // One of these bundles bars its paper's copies among the others.
    let mut papers = HashSet::new();
    let offered = offered.fetch_all(&mut *tx).await?.into_iter();
    let apart =
        offered.filter(|one| one.copies.iter().all(|copy| !papers.contains(copy)) && papers.insert(one.paper_id));
    let bundles: Vec<Uuid> = apart.take(person.papers_left().unwrap_or(usize::MAX)).map(|one| one.id).collect();
    let placed = assignments::fill_slots(&mut tx, access, &person, &bundles, due_on).await?.len();
    tx.commit().await?;
    Ok(placed)
}
