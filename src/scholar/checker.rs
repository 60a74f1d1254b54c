//! Asks the chosen indexes about each reference.

use std::fmt;

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;

use super::remote::Remote;
use super::verdict::Evidence;
use super::{Check, Failure, Reference, local};
use crate::config::Config;
use crate::error::{Error, Result};

/// References that go to the local index in one query.
const BATCH: usize = 100;
/// After this many references in a row have failed, an index is taken to be down for the rest of the call.
const MOST_FAILURES: usize = 2;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[schema(as = ScholarlyIndex)]
pub enum Index {
    Local,
    SemanticScholar,
    Openalex,
    Crossref,
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["the local index", "Semantic Scholar", "OpenAlex", "Crossref"][*self as usize])
    }
}

pub struct Checker {
    db: PgPool,
    local: bool,
    remotes: Vec<Remote>,
}

impl Checker {
    /// The local index is asked first, and the others in the order given.
    pub fn new(db: &PgPool, config: &Config, indexes: &[Index]) -> Result<Self> {
        if indexes.is_empty() {
            return Err(Error::invalid("Choose at least one index."));
        }
        let distinct = indexes.iter().enumerate().filter(|(at, index)| !indexes[..*at].contains(index));
        let remotes = distinct.filter_map(|(_, index)| Remote::new(db, config, *index).transpose());
        Ok(Self { db: db.clone(), local: indexes.contains(&Index::Local), remotes: remotes.collect::<Result<_>>()? })
    }

    /// For when someone is waiting: it gives up on a failing index within seconds.
    pub fn impatient(mut self) -> Self {
        self.remotes.iter_mut().for_each(Remote::hurry);
        self
    }

    /// Refuses if the local index is chosen and empty, where every reference would seem not to exist.
    pub async fn ready(&self) -> Result<()> {
        if self.local && local::is_empty(&self.db).await? {
            return Err(Error::invalid(
                "The local index is empty. Fill it with `secondread refs load FILE`, or choose another index.",
            ));
        }
        Ok(())
    }

    /// A check for each reference, in order. An outside index that fails is reported in the checks, not as an error.
    pub async fn check(&self, references: &[Reference]) -> Result<Vec<Check>> {
        let mut checks = Vec::with_capacity(references.len());
        let gather = |check| {
            checks.push(check);
            Ok(())
        };
        self.check_each(references, gather).await?;
        Ok(checks)
    }

    /// As `check`, handing over each check when it is made.
    pub async fn check_each(&self, references: &[Reference], mut take: impl FnMut(Check) -> Result<()>) -> Result<()> {
        self.ready().await?;
        let mut streaks = vec![Vec::new(); self.remotes.len()];
        for batch in references.chunks(BATCH) {
            let batch: Vec<Reference> = batch.iter().cloned().map(Reference::cleaned).collect();
            let evidence = match self.local {
                true => local::search(&self.db, &batch).await?,
                false => batch.iter().map(|_| Evidence::default()).collect(),
            };
            let weigh = move || {
                let checks: Vec<_> = batch.iter().zip(&evidence).map(|(cited, found)| found.weigh(cited)).collect();
                batch.into_iter().zip(evidence).zip(checks)
            };
            for ((reference, evidence), check) in tokio::task::spawn_blocking(weigh).await? {
                take(self.ask_outside(&reference, evidence, check, &mut streaks).await?)?;
            }
        }
        Ok(())
    }

    /// `streaks` has each index's failures since its last answer.
    async fn ask_outside(
        &self,
        reference: &Reference,
        mut evidence: Evidence,
        mut check: Check,
        streaks: &mut [Vec<Failure>],
    ) -> Result<Check> {
        for (remote, streak) in self.remotes.iter().zip(streaks) {
            if check.is_settled() {
                break;
            }
            let down = streak.get(MOST_FAILURES - 1).cloned();
            match remote.search(reference, &mut evidence, down.as_ref()).await? {
                Ok(()) => {
                    evidence.answered.push(remote.index());
                    if down.is_none() {
                        streak.clear();
                    }
                }
                Err(failure) => {
                    streak.push(failure.clone());
                    evidence.failures.push(failure);
                }
            }
            check = evidence.weigh(reference);
        }
        Ok(check)
    }
}
