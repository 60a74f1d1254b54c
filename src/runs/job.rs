//! One attempt at a run, as the code that does the work sees it. The work must be safe to repeat.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::{PgPool, PgTransaction};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Kind;
use crate::accounts::access::{Access, Via};
use crate::config::Config;
use crate::db::limits;
use crate::db::queue::{self, Attempt};
use crate::error::{Error, Result};

/// Cheap to clone, so that blocking work can report its progress and see that it should stop.
#[derive(Clone)]
pub struct Job {
    pub db: PgPool,
    pub config: Arc<Config>,
    pub id: Uuid,
    pub kind: Kind,
    pub name: String,
    /// Full standing in the run's project. What its owner may do was checked when they started it.
    pub access: Access,
    pub owner: Option<i64>,
    pub release: Option<i64>,
    pub papers: Arc<[Uuid]>,
    pub(super) cap: Option<f64>,
    pub(super) stop: CancellationToken,
    attempt: i32,
    settings: Arc<Value>,
    /// Steps done, and steps expected.
    steps: Arc<[AtomicUsize; 2]>,
}

pub struct Outcome {
    pub result: Value,
    /// A line for the list of runs.
    pub summary: String,
    /// The project's page that shows the result, such as `leaderboard`.
    pub link: String,
}

/// Does `work` unless the attempt is outdated, and meanwhile records its progress.
pub async fn perform<F: Future<Output = Result<()>>>(
    db: &PgPool,
    config: &Config,
    attempt: Attempt,
    work: impl FnOnce(Job) -> F,
) -> Result<()> {
    let Some(job) = Job::begin(db, config, attempt).await? else { return Ok(()) };
    let _stop_blocking_work = job.stop.clone().drop_guard();
    let alone = async {
        // An earlier attempt may still be waiting for replies, which must not be paid for twice.
        let _turn = limits::slot(db, &format!("run:{}", job.id), 1).await?;
        job.go_on()?;
        work(job.clone()).await
    };
    // In a task of its own, so that work which keeps this one busy does not look dead.
    let watcher = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(job.clone().watch()));
    let outcome = alone.await;
    drop(watcher);
    if outcome.is_err() {
        job.record_usage().await?;
    }
    match outcome {
        Err(Error::Paused { message, resume_in }) => job.pause(&message, resume_in).await,
        outcome => outcome,
    }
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

/// The attempt that a command has just created, if it is still to do.
pub async fn waiting(db: &PgPool, id: Uuid) -> Result<Option<Attempt>> {
    let attempt = sqlx::query_as!(Attempt, "select id, attempt from runs where id = $1 and status = 'queued'", id);
    Ok(attempt.fetch_optional(db).await?)
}

impl Job {
    async fn begin(db: &PgPool, config: &Config, Attempt { id, attempt }: Attempt) -> Result<Option<Self>> {
        let run = sqlx::query!(
            r#"update runs r set status = 'running', error = null, seen_at = now() from projects p
               where r.id = $1 and attempt = $2 and status in ('queued', 'running', 'paused') and p.id = r.project_id
               returning p.slug, r.kind as "kind: Kind", r.name, user_id, release_id, paper_ids, cap, settings"#,
            id,
            attempt
        );
        let Some(run) = run.fetch_optional(db).await? else { return Ok(None) };
        Ok(Some(Self {
            db: db.clone(),
            config: Arc::new(config.clone()),
            id,
            kind: run.kind,
            name: run.name,
            access: Access::find(db, None, Via::Slug(&run.slug)).await?,
            owner: run.user_id,
            release: run.release_id,
            papers: run.paper_ids.into(),
            cap: run.cap,
            stop: CancellationToken::new(),
            attempt,
            settings: Arc::new(run.settings),
            steps: Arc::default(),
        }))
    }

    pub fn project(&self) -> i64 {
        self.access.project.id
    }

    pub fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(T::deserialize(&*self.settings)?)
    }

    /// Adds to the steps that make up its progress.
    pub fn expect(&self, steps: usize) {
        self.steps[1].fetch_add(steps, Relaxed);
    }

    /// Counts steps as done, and fails if the run should stop.
    pub fn advance(&self, steps: usize) -> Result<()> {
        self.steps[0].fetch_add(steps, Relaxed);
        self.go_on()
    }

    /// Fails if the run should stop. Pass the error on: it changes nothing.
    pub fn go_on(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }

    /// Marks the run as done. Write its results in this transaction, and commit it.
    pub async fn finish(&self, outcome: Outcome) -> Result<PgTransaction<'static>> {
        let mut tx = self.db.begin().await?;
        let finished = sqlx::query!(
            "update runs set status = 'done', progress = 1, finished_at = now(), result = $3, summary = $4, link = $5, usage = run_usage(id)
             where id = $1 and attempt = $2 and status = 'running' returning id",
            self.id,
            self.attempt,
            outcome.result,
            outcome.summary,
            outcome.link
        );
        finished.fetch_optional(&mut *tx).await?.ok_or_else(stopped)?;
        Ok(tx)
    }

    async fn watch(self) {
        for tick in 1_u64.. {
            tokio::time::sleep(Duration::from_millis(300)).await;
            let [done, expected] = [0, 1].map(|at| self.steps[at].load(Relaxed) as f32);
            let current = sqlx::query!(
                "update runs set progress = $3, seen_at = now(), usage = case when $4 then run_usage(id) else usage end
                 where id = $1 and attempt = $2 and status = 'running'",
                self.id,
                self.attempt,
                (done / expected.max(1.0)).min(0.99),
                tick % 10 == 2
            );
            // Without the database the work fails by itself.
            if current.execute(&self.db).await.is_ok_and(|updated| updated.rows_affected() == 0) {
                return self.stop.cancel();
            }
        }
    }

    async fn record_usage(&self) -> Result<()> {
        sqlx::query!("update runs set usage = run_usage(id) where id = $1", self.id).execute(&self.db).await?;
        Ok(())
    }

    async fn pause(&self, reason: &str, resume_in: Option<Duration>) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let next = sqlx::query!(
            "update runs set status = 'paused', error = $3, attempt = attempt + 1
             where id = $1 and attempt = $2 and status = 'running' returning attempt, by_command",
            self.id,
            self.attempt,
            reason
        );
        if let Some((next, wait)) = next.fetch_optional(&mut *tx).await?.filter(|next| !next.by_command).zip(resume_in)
        {
            queue::enqueue_in(&mut tx, self.kind.task(), Attempt { id: self.id, attempt: next.attempt }, wait).await?;
        }
        Ok(tx.commit().await?)
    }
}

pub(super) fn stopped() -> Error {
    Error::Paused { message: "The run was stopped.".into(), resume_in: None }
}
