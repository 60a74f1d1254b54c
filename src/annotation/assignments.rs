//! Giving a bundle to an annotator, and taking it away again. Withdrawn work is kept.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{adjudication, bundles};
use crate::accounts::members::{self, MemberChange};
use crate::accounts::{Access, Role, audit, blindness};
use crate::error::{Error, Result, limited};

/// Where an annotator stands in a project.
pub struct Standing {
    pub id: i64,
    pub name: String,
    pub needs_practice: bool,
    /// How many more papers the weekly quota allows.
    pub quota_left: Option<i64>,
    pub assigned: i64,
}

impl Standing {
    /// Of one annotator, or of all.
    pub async fn load(db: &mut PgConnection, project: i64, user: Option<i64>) -> Result<Vec<Self>> {
        Ok(sqlx::query_as!(
            Self,
            r#"select u.id, u.name, p.require_practice and submitted = 0 as "needs_practice!",
                      p.weekly_quota - this_week as quota_left, assigned as "assigned!"
               from memberships m join users u on u.id = m.user_id join projects p on p.id = m.project_id,
               lateral (select count(*) filter (where submitted_at is not null) as submitted, count(slot) as assigned,
                               count(slot) filter (where assigned_at > now() - interval '7 days') as this_week
                        from assignments where user_id = m.user_id and project_id = m.project_id) work
               where m.project_id = $1 and ($2::bigint is null or m.user_id = $2) and 'annotator' = any (m.roles) and u.active"#,
            project,
            user
        )
        .fetch_all(db)
        .await?)
    }

    /// Takes the person's lock, so that what it finds holds until the transaction ends.
    pub async fn try_lock(tx: &mut PgConnection, project: i64, user: i64) -> Result<Option<Self>> {
        blindness::lock_person(tx, user).await?;
        Ok(Self::load(tx, project, Some(user)).await?.pop())
    }

    pub async fn lock(tx: &mut PgConnection, project: i64, user: i64) -> Result<Self> {
        let standing = Self::try_lock(tx, project, user).await?;
        standing.ok_or_else(|| Error::invalid("This person is not an active annotator in this project."))
    }

    /// What the weekly quota allows, if there is one.
    pub fn papers_left(&self) -> Option<usize> {
        self.quota_left.map(|left| left.max(0) as usize)
    }
}

#[derive(Serialize, ToSchema)]
pub struct Assigned {
    pub id: Uuid,
}

pub(super) fn check_due_date(due_on: Option<NaiveDate>) -> Result<()> {
    // A day's grace, as the admin may be in a time zone that is behind.
    if due_on.and_then(|day| day.succ_opt()).is_some_and(|next| next < chrono::Utc::now().date_naive()) {
        return Err(Error::invalid("That due date has passed."));
    }
    Ok(())
}

/// For claims and admins: assigns one bundle, or says why it cannot.
pub(super) async fn place(
    tx: &mut PgConnection,
    access: &Access,
    person: &Standing,
    bundle: Uuid,
    due_on: Option<NaiveDate>,
) -> Result<Assigned> {
    check_due_date(due_on)?;
    let bundle = bundles::lock(tx, access, bundle).await?;
    if sqlx::query_scalar!("select closed from papers where id = $1", bundle.paper_id).fetch_one(&mut *tx).await? {
        return Err(Error::conflict(
            "This paper is closed until an admin uploads the submission that its reviewers saw, or accepts a later version.",
        ));
    }
    let barred = sqlx::query_scalar!(
        r#"select reason as "reason!" from barred_bundles($1, $2) where bundle_id = $3 and paper_id = $4 order by reason limit 1"#,
        person.id,
        access.project.id,
        bundle.id,
        bundle.paper_id
    );
    let obstacle = match barred.fetch_optional(&mut *tx).await?.as_deref() {
        Some("assigned") => Some("is assigned to this bundle already"),
        Some("conflict") => Some("has a conflict of interest with this paper"),
        Some("exposed") => Some("has already seen labels, gold or predictions for these reviews"),
        Some(_) => Some("has already worked on this paper"),
        None => person.needs_practice.then_some("has not finished the practice round that this project requires"),
    };
    if let Some(obstacle) = obstacle {
        return Err(Error::conflict(format!("{} {obstacle}.", person.name)));
    }
    let id = fill_slots(tx, access, person, &[bundle.id], due_on).await?.pop();
    Ok(Assigned { id: id.ok_or_else(|| Error::conflict("This bundle has all the annotators that it takes."))? })
}

/// The one way into a slot. The caller has locked the person and the bundles, and found none of them barred.
/// Gives the assignments, which lack the bundles that are full.
pub(super) async fn fill_slots(
    tx: &mut PgConnection,
    access: &Access,
    person: &Standing,
    bundles: &[Uuid],
    due_on: Option<NaiveDate>,
) -> Result<Vec<Uuid>> {
    let placed = sqlx::query!(
        "with placed as (
             insert into assignments (bundle_id, project_id, paper_id, slots, user_id, slot, due_on)
             select b.id, b.project_id, b.paper_id, b.slots, $2, slot, coalesce($3, current_date + p.days_to_label)
             from bundles b join projects p on p.id = b.project_id, lateral (
                 select generate_series(1, b.slots) as slot except select slot from assignments where bundle_id = b.id order by 1 limit 1
             ) free
             where b.id = any ($1) and not b.locked
             on conflict (user_id, paper_id) do update -- back after a withdrawal, to the labels that they left
             set state = 'labelling', slot = excluded.slot, due_on = excluded.due_on, assigned_at = now(), submitted_at = null
             returning id, bundle_id, paper_id
         ), started as (
             update bundles set state = 'labelling', fixed = true where id = any (array(select bundle_id from placed)) and state = 'open'
         )
         select id, paper_id from placed",
        bundles,
        person.id,
        due_on
    );
    let placed = placed.fetch_all(&mut *tx).await?;
    let action = format!("Assigned {}", person.name);
    for one in &placed {
        audit::record(&mut *tx, access, Some(one.paper_id), &action).await?;
    }
    Ok(placed.into_iter().map(|one| one.id).collect())
}

#[derive(Deserialize, ToSchema)]
pub struct NewAssignment {
    pub user_id: i64,
    /// By default, the project's time to label from today.
    pub due_on: Option<NaiveDate>,
}

/// An admin's choice overrides groups and the weekly quota, but never blindness or a conflict.
pub async fn assign(db: &PgPool, access: &Access, bundle: Uuid, new: &NewAssignment) -> Result<Assigned> {
    access.require(Role::Admin)?;
    let mut tx = db.begin().await?;
    let person = Standing::lock(&mut tx, access.project.id, new.user_id).await?;
    let assigned = place(&mut tx, access, &person, bundle, new.due_on).await?;
    tx.commit().await?;
    Ok(assigned)
}

pub async fn set_due_date(db: &PgPool, access: &Access, assignment: Uuid, due_on: Option<NaiveDate>) -> Result<()> {
    access.require(Role::Admin)?;
    sqlx::query!(
        "update assignments set due_on = $3 where id = $1 and project_id = $2",
        assignment,
        access.project.id,
        due_on
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Frees a slot, for an admin or for the annotator who holds it.
pub async fn withdraw(db: &PgPool, access: &Access, assignment: Uuid) -> Result<()> {
    let mut tx = db.begin().await?;
    let found = sqlx::query!(
        "select bundle_id, user_id from assignments where id = $1 and project_id = $2 and (user_id = $3 or $4) and slot is not null",
        assignment,
        access.project.id,
        access.user_id(),
        access.has(Role::Admin)
    );
    let found = found.fetch_optional(&mut *tx).await?.ok_or_else(|| Error::not_found("assignment"))?;
    bundles::lock(&mut tx, access, found.bundle_id).await?.require_unlocked()?;
    release(&mut tx, access, found.bundle_id, found.user_id).await?;
    Ok(tx.commit().await?)
}

/// Takes a person's unfinished work on a bundle from them, if they have any.
async fn release(tx: &mut PgConnection, access: &Access, bundle: Uuid, user: i64) -> Result<()> {
    let bundle = bundles::lock(tx, access, bundle).await?;
    let name = sqlx::query_scalar!(
        "update assignments a set state = 'withdrawn', slot = null from users u
         where u.id = a.user_id and bundle_id = $1 and user_id = $2 and state <> 'withdrawn' and (not $3 or practice and state = 'labelling')
         returning u.name",
        bundle.id,
        user,
        bundle.locked
    );
    if let Some(name) = name.fetch_optional(&mut *tx).await? {
        if !bundle.locked {
            bundle.refresh(tx).await?;
        }
        audit::record(tx, access, Some(bundle.paper_id), &format!("Withdrew {name}")).await?;
    }
    Ok(())
}

/// Changes how many annotators one bundle takes, as when nobody can replace a dropout.
pub async fn set_slots(db: &PgPool, access: &Access, bundle: Uuid, slots: i16) -> Result<()> {
    access.require(Role::Admin)?;
    access.require_reviews()?;
    let mut tx = db.begin().await?;
    let bundle = bundles::lock(&mut tx, access, bundle).await?;
    bundle.require_unlocked()?;
    sqlx::query!(
        "update assignments a set slot = packed.slot
         from (select id, row_number() over (order by slot) as slot from assignments where bundle_id = $1 and slot is not null) packed
         where a.id = packed.id",
        bundle.id
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!("update bundles set slots = $2 where id = $1", bundle.id, slots).execute(&mut *tx).await?;
    bundle.refresh(&mut tx).await?;
    audit::record(&mut *tx, access, Some(bundle.paper_id), &format!("Set the number of annotators to {slots}")).await?;
    Ok(tx.commit().await?)
}

#[derive(Deserialize, ToSchema)]
pub struct Conflict {
    #[serde(default)]
    pub reason: String,
    /// An admin can declare one for a member. By default it is the caller's own.
    pub user_id: Option<i64>,
}

/// The person is never given the paper again, in any project, and gives up what they hold of it in this one.
pub async fn declare_conflict(db: &PgPool, access: &Access, bundle: Uuid, conflict: &Conflict) -> Result<()> {
    let user = conflict.user_id.or(access.user_id());
    if user != access.user_id() {
        access.require(Role::Admin)?;
    }
    let mut tx = db.begin().await?;
    let person = sqlx::query!(
        "select id, name from users join memberships on user_id = id where id = $1 and project_id = $2",
        user,
        access.project.id
    );
    let person = person.fetch_optional(&mut *tx).await?.ok_or_else(|| Error::not_found("member"))?;
    blindness::lock_person(&mut tx, person.id).await?;
    let paper = sqlx::query_scalar!("select paper_id from bundles where id = $1", bundle).fetch_one(&mut *tx).await?;
    let of_paper = sqlx::query!(
        "select id, paper_id from bundles where project_id = $2 and paper_id in (select same_papers($1)) order by id",
        paper,
        access.project.id
    );
    for bundle in of_paper.fetch_all(&mut *tx).await? {
        release(&mut tx, access, bundle.id, person.id).await?;
        adjudication::drop_claims(&mut tx, access, person.id, Some(bundle.paper_id)).await?;
    }
    let reason = limited("reason", conflict.reason.trim(), 2000)?;
    sqlx::query!("insert into conflicts values ($1, $2, $3) on conflict do nothing", person.id, paper, reason)
        .execute(&mut *tx)
        .await?;
    audit::record(&mut *tx, access, Some(paper), &format!("Declared a conflict of interest for {}", person.name))
        .await?;
    Ok(tx.commit().await?)
}

/// Sets a member's roles, and frees the unfinished work of the roles that they lose.
pub async fn change_member(db: &PgPool, access: &Access, user: i64, change: &MemberChange) -> Result<()> {
    let mut tx = db.begin().await?;
    blindness::lock_person(&mut tx, user).await?;
    members::change(&mut tx, access, user, change).await?;
    if !change.roles.contains(&Role::Annotator) {
        let open = sqlx::query_scalar!(
            "select bundle_id from assignments where project_id = $1 and user_id = $2 and state = 'labelling' order by 1",
            access.project.id,
            user
        );
        for bundle in open.fetch_all(&mut *tx).await? {
            release(&mut tx, access, bundle, user).await?;
        }
    }
    if !change.roles.contains(&Role::Adjudicator) {
        adjudication::drop_claims(&mut tx, access, user, None).await?;
    }
    Ok(tx.commit().await?)
}
