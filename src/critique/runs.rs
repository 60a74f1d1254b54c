//! Background runs. The one kind so far scores an uploaded prediction file against a release.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;
use sqlx::{PgConnection, PgPool, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::predictions::{self, Catalogue};
use super::scoring::{Board, Score};
use crate::accounts::{Access, Role, audit, blindness};
use crate::annotation::releases::{self, GoldSet};
use crate::corpus::origins;
use crate::db::column;
use crate::db::paging::{Listing, Paged};
use crate::db::queue::{self, Attempt};
use crate::error::{Error, Result, required};
use crate::text::records::Input;
use crate::text::{excerpt, keys};

pub const TASK: &str = "run";

pub struct NewRun {
    /// By default, the file's name.
    pub name: Option<String>,
    pub release: Option<String>,
    /// The run goes on the boards within it. By default, the narrowest that has every review in the file.
    pub origin: Option<String>,
    pub file_name: String,
    pub content: Vec<u8>,
}

pub async fn start(db: &PgPool, access: &Access, new: &NewRun) -> Result<Run> {
    let mut tx = db.begin().await?;
    let attempt = create(&mut tx, access, new).await?;
    queue::enqueue(&mut tx, TASK, attempt).await?;
    tx.commit().await?;
    get(db, access, attempt.id).await
}

/// Scores in this process, for the command line. A file that is refused leaves no failed run on show.
pub async fn score_now(db: &PgPool, access: &Access, new: &NewRun) -> Result<Run> {
    let attempt = create(&mut *db.acquire().await?, access, new).await?;
    if let Err(error) = execute(db, attempt).await {
        fail(db, attempt, &error).await?;
        archive(db, access, attempt.id).await?;
        return Err(error);
    }
    get(db, access, attempt.id).await
}

/// The same file under the same name and settings is the same run.
async fn create(tx: &mut PgConnection, access: &Access, new: &NewRun) -> Result<Attempt> {
    access.require(Role::Researcher)?;
    let release = releases::find(&mut *tx, access, new.release.as_deref()).await?;
    let gold = GoldSet {
        project: access.project.id,
        release: Some(release),
        withheld: blindness::withheld(&mut *tx, access).await?,
    };
    // A score or an error would answer any question about that paper's gold and origins.
    if gold.withheld_papers(&mut *tx).await? > 0 {
        return Err(blindness::refusal());
    }
    if let Some(origin) = &new.origin {
        let reviews = gold.reviews(&mut *tx).await?;
        if !reviews.iter().any(|review| origins::covers(origin, &review.origin)) {
            let known = origins::groups(reviews.iter().map(|review| review.origin.as_str())).join(", ");
            return Err(Error::invalid(format!("The release has no review of origin {origin:?}. It has {known}.")));
        }
    }
    let file_name = excerpt(new.file_name.rsplit(['/', '\\']).next().unwrap_or_default(), 200);
    let stem = [".gz", ".jsonl", ".json", ".csv", ".tsv", ".xlsx"]
        .iter()
        .fold(file_name.as_str(), |name, ending| name.trim_end_matches(ending));
    let name = required("run's name", new.name.as_deref().unwrap_or(stem), 200)?;
    let attempt = sqlx::query_as!(
        Attempt,
        r#"with stored as (insert into uploads values ($6, $7) on conflict do nothing),
           same as (
               select id, attempt from runs where release_id = $2 and name = $3 and origin is not distinct from $4 and upload = $6
                 and user_id is not distinct from $8 and not archived and status not in ('failed', 'cancelled') limit 1
           ), new as (
               insert into runs (project_id, release_id, kind, name, origin, file_name, upload, user_id)
               select $1, $2, 'upload', $3, $4, $5, $6, $8 where not exists (select from same) returning id, attempt
           )
           select id as "id!", attempt as "attempt!" from same union all select * from new"#,
        access.project.id,
        gold.release_id(),
        name,
        new.origin,
        file_name,
        keys::hash(&new.content),
        new.content,
        access.user_id()
    );
    let attempt = attempt.fetch_one(&mut *tx).await?;
    audit::record(tx, access, None, "Uploaded predictions").await?;
    Ok(attempt)
}

/// Does the work, and may be repeated after a crash. It stops quietly once the run is cancelled or retried.
pub async fn execute(db: &PgPool, attempt: Attempt) -> Result<()> {
    if !advance(db, attempt, 0.0).await? {
        return Ok(());
    }
    let run = sqlx::query!(
        "select project_id, release_id, origin, file_name, user_id, content from runs join uploads on hash = upload where id = $1",
        attempt.id
    );
    let run = run.fetch_one(db).await?;
    let reviews = releases::reviews(db, run.project_id, Some(run.release_id), &[]).await?;
    let catalogue = Catalogue::load(db, &reviews).await?;
    let mut flagged =
        tokio::task::spawn_blocking(move || catalogue.read(Input::upload(run.file_name, run.content))).await??;
    let mentioned: Vec<_> = reviews.iter().filter_map(|review| Some((review, flagged.remove(&review.id)?))).collect();

    let mut tallies = HashMap::new();
    for chunk in mentioned.chunks(200) {
        tallies.extend(predictions::tally(db, chunk).await?);
        if !advance(db, attempt, 0.9 * tallies.len() as f32 / mentioned.len() as f32).await? {
            return Ok(());
        }
    }
    let mut boards = origins::groups(reviews.iter().map(|review| review.origin.as_str()));
    // Without an origin, the run is for the narrowest that has every review in the file.
    let whole = |board: &&String| mentioned.iter().all(|(review, _)| origins::covers(board, &review.origin));
    let origin = run.origin.or_else(|| boards.iter().find(whole).cloned()).unwrap_or_default();
    boards.retain(|board| origins::covers(&origin, board) && (board != origins::ALL || origin == origins::ALL));
    let headline = boards.last();
    let scores: Vec<Score> = boards.iter().filter_map(|origin| Board::new(&reviews, origin).score(&tallies)).collect();

    sqlx::query!(
        "with finished as (
             update runs set status = 'done', progress = 1, finished_at = now() where id = $1 and attempt = $2 and status = 'running' returning id
         ), kept as (
             insert into predictions select id, new.* from finished, unnest($3::uuid[], $4::jsonb[], $5::jsonb[]) new
         ), seen as (
             insert into exposures select $6, fingerprint from finished, reviews r where r.id = any ($3) and $6::bigint is not null on conflict do nothing
         )
         insert into scores select id, result ->> 'origin', result ->> 'origin' = $8, result from finished, unnest($7::jsonb[]) result",
        attempt.id,
        attempt.attempt,
        &column(&mentioned, |(review, _)| review.id),
        &column(&mentioned, |(_, flagged)| json!(flagged)),
        &column(&mentioned, |(review, _)| json!(tallies[&review.id])),
        run.user_id,
        &column(&scores, |score| json!(score)),
        headline
    )
    .execute(db)
    .await?;
    Ok(())
}

/// False if this attempt should stop.
async fn advance(db: &PgPool, attempt: Attempt, progress: f32) -> Result<bool> {
    let moved = sqlx::query!(
        "update runs set status = 'running', progress = $3 where id = $1 and attempt = $2 and status in ('queued', 'running')",
        attempt.id,
        attempt.attempt,
        progress
    );
    Ok(moved.execute(db).await?.rows_affected() == 1)
}

pub async fn fail(db: &PgPool, attempt: Attempt, error: &Error) -> Result<()> {
    sqlx::query!(
        "update runs set status = 'failed', error = $3, finished_at = now() where id = $1 and attempt = $2 and status in ('queued', 'running')",
        attempt.id,
        attempt.attempt,
        error.public_message()
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub struct Run {
    pub id: Uuid,
    pub name: String,
    pub release: i32,
    /// `queued`, `running`, `done`, `failed` or `cancelled`.
    pub status: String,
    /// From 0 to 1.
    pub progress: f32,
    pub started_by: Option<String>,
    pub created_at: DateTime<Utc>,
    /// Whether the caller may cancel, retry, rescore or archive it.
    pub own: bool,
    /// Whether `error` and `score` are left out, because the caller is working on a paper of the release.
    pub withheld: bool,
    pub error: Option<String>,
    /// On the origin asked for or, without one, on the narrowest that has every review in the file.
    #[schema(value_type = Option<Score>)]
    pub score: Option<Json<Score>>,
}

impl Run {
    pub fn under_way(&self) -> bool {
        self.status == "queued" || self.status == "running"
    }
}

pub async fn list(db: &PgPool, access: &Access, listing: &Listing) -> Result<Paged<Run>> {
    Ok(listing.paged(select(db, access, None, listing).await?))
}

pub async fn get(db: &PgPool, access: &Access, id: Uuid) -> Result<Run> {
    select(db, access, Some(id), &Listing::default()).await?.pop().ok_or_else(|| Error::not_found("run"))
}

async fn select(db: &PgPool, access: &Access, id: Option<Uuid>, listing: &Listing) -> Result<Vec<Run>> {
    access.require(Role::Researcher)?;
    Ok(sqlx::query_as!(
        Run,
        r#"select r.id, r.name, l.number as release, r.status, r.progress, u.name as "started_by?", r.created_at,
                  ($3 or r.user_id = $2) is true as "own!", withheld as "withheld!", case when not withheld then r.error end as error,
                  (select result from scores where run_id = r.id and headline and not withheld) as "score: _"
           from runs r join releases l on l.id = r.release_id left join users u on u.id = r.user_id,
           lateral (select l.snapshot_ids && array(select id from snapshots where paper_id = any ($4)) as withheld) w
           where r.project_id = $1 and (r.id = $5 or $5 is null and not r.archived) order by r.created_at desc limit $6 offset $7"#,
        access.project.id,
        access.user_id(),
        access.has(Role::Admin),
        &blindness::withheld(db, access).await?,
        id,
        Listing::LIMIT,
        listing.offset()
    )
    .fetch_all(db)
    .await?)
}

async fn require_own(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    if get(db, access, id).await?.own {
        Ok(())
    } else {
        Err(Error::forbidden("Only an admin or whoever started a run can change it."))
    }
}

pub async fn cancel(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    require_own(db, access, id).await?;
    let cancelled = sqlx::query!(
        "update runs set status = 'cancelled', finished_at = now() where id = $1 and status in ('queued', 'running') returning id",
        id
    );
    cancelled.fetch_optional(db).await?.map(drop).ok_or_else(|| Error::conflict("This run has ended already."))
}

pub async fn retry(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    require_own(db, access, id).await?;
    let mut tx = db.begin().await?;
    let attempt = sqlx::query_as!(
        Attempt,
        "update runs set status = 'queued', attempt = attempt + 1, progress = 0, error = null, finished_at = null
         where id = $1 and status in ('failed', 'cancelled') returning id, attempt",
        id
    );
    let attempt = attempt
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(|| Error::conflict("Only a failed or cancelled run can be retried."))?;
    queue::enqueue(&mut tx, TASK, attempt).await?;
    Ok(tx.commit().await?)
}

/// Starts a run that scores the same file on the latest release.
pub async fn rescore(db: &PgPool, access: &Access, id: Uuid) -> Result<Run> {
    require_own(db, access, id).await?;
    let recut = sqlx::query!(
        "select p.review_id from predictions p join runs r on r.id = p.run_id join snapshot_reviews old using (review_id) join snapshot_reviews new using (review_id)
         where r.id = $1 and old.segment_ids <> new.segment_ids
           and old.snapshot_id in (select gold_snapshots($2, r.release_id)) and new.snapshot_id in (select gold_snapshots($2, $3)) limit 1",
        id,
        access.project.id,
        releases::find(db, access, None).await?.id
    );
    if recut.fetch_optional(db).await?.is_some() {
        return Err(Error::conflict(
            "Sentences that this file numbers have been split or merged since. Upload predictions for the new release.",
        ));
    }
    let old = sqlx::query!(
        "select name, origin, file_name, content from runs join uploads on hash = upload where id = $1",
        id
    )
    .fetch_one(db)
    .await?;
    start(
        db,
        access,
        &NewRun {
            name: Some(old.name),
            release: None,
            origin: old.origin,
            file_name: old.file_name,
            content: old.content,
        },
    )
    .await
}

/// Takes a run off the lists and leaderboards. Its file and scores are kept.
pub async fn archive(db: &PgPool, access: &Access, id: Uuid) -> Result<()> {
    require_own(db, access, id).await?;
    sqlx::query!("update runs set archived = true where id = $1", id).execute(db).await?;
    audit::record(db, access, None, "Archived a run").await
}
