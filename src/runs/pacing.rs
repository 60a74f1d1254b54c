//! Keeping a run's calls within the provider's limits and the spending cap, and repeating those that may yet work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::job::{Job, stopped};
use super::providers::{self, Provider};
use crate::db::limits;
use crate::error::{Error, Result};
use crate::llm::{Failure, Kind};

/// A provider that asks for a longer wait pauses the run, which frees the worker.
const PATIENCE: Duration = Duration::from_secs(300);
/// Throttling with a hint is the provider working as it should, so it is put up with for longer.
const HINTED_RETRIES: i32 = 30;
/// After so many calls in a row have run out of retries, the provider is taken to be down.
const DOWN_AFTER: u32 = 5;

pub struct Pacer {
    job: Job,
    provider: Provider,
    /// Saves asking the database for a slot that this run itself is using.
    turns: Semaphore,
    money: Mutex<Money>,
    given_up: AtomicU32,
    /// No call starts after it.
    pub halt: CancellationToken,
}

#[derive(Default)]
struct Money {
    spent: f64,
    /// The most that the calls in flight could cost.
    reserved: f64,
    in_flight: usize,
}

impl Pacer {
    pub async fn new(job: &Job, provider: Provider) -> Result<Self> {
        let spent = sqlx::query_scalar!("select sum(cost) from calls where paid_by = $1", job.id);
        Ok(Self {
            money: Mutex::new(Money { spent: spent.fetch_one(&job.db).await?.unwrap_or(0.0), ..Money::default() }),
            turns: Semaphore::new(provider.concurrency as usize),
            given_up: AtomicU32::new(0),
            halt: job.stop.child_token(),
            job: job.clone(),
            provider,
        })
    }

    /// `call` gives its reply and its cost, which is at most `worst`. The outer error ends the run, and the inner one this call.
    pub async fn send<T, F>(&self, worst: f64, call: impl Fn() -> F) -> Result<Result<T, Failure>>
    where
        F: Future<Output = Result<(T, f64), Failure>>,
    {
        let _turn = self.unless_halted(self.turns.acquire()).await?;
        self.unless_halted(self.reserve(worst)).await??;
        let outcome = self.persist(call).await;
        let mut money = self.money.lock().expect("nothing panics while holding it");
        (money.reserved, money.in_flight) = (money.reserved - worst, money.in_flight - 1);
        if outcome.is_err() {
            // Before the turn passes on.
            self.halt.cancel();
        }
        Ok(outcome?.map(|(reply, cost)| {
            money.spent += cost;
            reply
        }))
    }

    async fn unless_halted<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        self.halt.run_until_cancelled(wait).await.filter(|_| !self.halt.is_cancelled()).ok_or_else(stopped)
    }

    async fn reserve(&self, worst: f64) -> Result<()> {
        loop {
            {
                let mut money = self.money.lock().expect("nothing panics while holding it");
                let Some(cap) = self.job.cap.filter(|cap| money.spent + money.reserved + worst > *cap) else {
                    (money.reserved, money.in_flight) = (money.reserved + worst, money.in_flight + 1);
                    return Ok(());
                };
                if money.in_flight == 0 {
                    let spent = money.spent;
                    let message = format!(
                        "It has spent {spent:.4}, and one more call could pass the cap of {cap}: with the longest reply it would cost {worst:.4}. Raise the cap to go on."
                    );
                    return Err(Error::Paused { message, resume_in: None });
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Result<Result<T, Failure>> {
        let (db, provider) = (&self.job.db, &self.provider);
        let key = format!("model:{}", provider.name);
        let interval = provider.per_minute.map_or(Duration::ZERO, |calls| Duration::from_secs(60) / calls as u32);
        let (mut retries, mut hinted) = (0, 0);
        loop {
            // Each worker runs a local model by itself, one call at a time, and nothing is lost by breaking it off.
            let outcome = if provider.kind == Kind::Local {
                self.unless_halted(call()).await?
            } else {
                let _slot = self.unless_halted(limits::slot(db, &key, provider.concurrency)).await??;
                if let Err(wait) = self.unless_halted(limits::turn(db, &key, interval, PATIENCE)).await?? {
                    let message = format!("The provider asked for a pause of {} minutes.", wait.as_secs().div_ceil(60));
                    return Err(Error::Paused { message, resume_in: Some(wait) });
                }
                if !provider.in_house && providers::forbids_hosted(db, self.job.project()).await? {
                    let message = "The project now forbids hosted providers.".into();
                    return Err(Error::Paused { message, resume_in: None });
                }
                call().await
            };
            match outcome {
                Err(Failure::Fatal(message)) => return Err(Error::conflict(message)),
                Err(Failure::Busy { wait: Some(wait), .. }) if hinted < HINTED_RETRIES => {
                    hinted += 1;
                    limits::hold_off(db, &key, wait).await?;
                }
                Err(Failure::Busy { wait: None, .. }) if retries < provider.retries => {
                    let wait = (0.5 * 2_f64.powi(retries)).min(60.0) * rand::random_range(1.0..1.5);
                    retries += 1;
                    self.unless_halted(tokio::time::sleep(Duration::from_secs_f64(wait))).await?;
                }
                Err(Failure::Busy { message, .. }) if self.given_up.fetch_add(1, Relaxed) + 1 >= DOWN_AFTER => {
                    return Err(Error::conflict(format!(
                        "The provider keeps failing, so the run has stopped. {message}"
                    )));
                }
                Ok(reply) => {
                    self.given_up.store(0, Relaxed);
                    return Ok(Ok(reply));
                }
                failure => return Ok(failure),
            }
        }
    }
}
