//! The analyses that need a model: starting a run, doing it, and finding its result.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::items::{self, Item};
use super::{Choice, Topic, diversity, sample, similarity, strengths};
use crate::accounts::{Access, Role, blindness};
use crate::error::{Error, Result};
use crate::metrics::itf_idf::DEFAULT_THRESHOLD;
use crate::runs::models::check_encoder;
use crate::runs::{self, Job, Kind, NewRun, Outcome, Run};
use crate::text::{counted, excerpt, grouped};

/// The embeddings of this many reviews, at 30 sentences each, take 140 MB.
const MOST_PAPERS: usize = 3000;

#[derive(Default, Deserialize, ToSchema)]
pub struct NewAnalysis {
    pub topic: Topic,
    /// It is downloaded if the worker lacks it. Each topic has a default.
    pub model: Option<String>,
    /// For diversity: the cosine from which two sentences say the same. By default 0.5.
    pub threshold: Option<f64>,
    /// For similarity: the layer of a model whose best one is not known.
    pub layer: Option<usize>,
    /// The most papers behind one number. By default 500 for diversity, and 100 for the others.
    pub papers: Option<usize>,
    /// Another seed draws another sample.
    pub seed: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    topic: Topic,
    pub model: String,
    pub threshold: f64,
    pub layer: Option<usize>,
    pub papers: usize,
    seed: u32,
    /// The project's `stamp` at the start.
    stamp: String,
}

/// A run's result. Researchers are sent it, so it holds only totals.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored<T> {
    /// With its revision.
    pub model: String,
    most_papers: usize,
    seed: u32,
    pub findings: T,
}

impl<T> Stored<T> {
    /// Says what it was computed with. `unit` is what a sample is drawn for, if one was.
    pub fn basis(&self, unit: &str, papers: impl Iterator<Item = usize>) -> String {
        let (name, revision) = self.model.rsplit_once('@').unwrap_or((&self.model, ""));
        let limit = (papers.max() >= Some(self.most_papers))
            .then(|| format!(" A sample of at most {} is taken for each {unit}.", counted(self.most_papers, "paper")));
        let revision = revision.get(..8).unwrap_or(revision);
        format!("Model: {name} ({revision}). Seed: {}.{}", self.seed, limit.unwrap_or_default())
    }
}

pub(super) struct Computed<T> {
    pub model: String,
    pub findings: T,
    pub items: Vec<Item>,
}

/// Covers the project's reviews, less those of papers that are withheld from the caller. If nothing has changed since
/// the caller last ran it, it gives that run.
pub async fn start(db: &PgPool, access: &Access, new: NewAnalysis) -> Result<Run> {
    access.require(Role::Researcher)?;
    let NewAnalysis { topic, layer, .. } = new;
    let Some(default) = topic.models().first() else {
        return Err(Error::invalid("Only diversity, similarity and strengths are run. The others need no model."));
    };
    let model = new.model.as_deref().map(str::trim).filter(|model| !model.is_empty()).unwrap_or(default).to_owned();
    check_encoder(access, &model, topic.models())?;
    let (threshold, seed) = (new.threshold.unwrap_or(DEFAULT_THRESHOLD), new.seed.unwrap_or(0));
    let most = new.papers.unwrap_or(topic.default_papers());
    if !(0.0..=1.0).contains(&threshold) {
        return Err(Error::invalid("The threshold is from 0 to 1."));
    } else if !(2..=MOST_PAPERS).contains(&most) {
        return Err(Error::invalid(format!("The number of papers is from 2 to {}.", grouped(MOST_PAPERS))));
    }
    let withheld = blindness::withheld(db, access).await?;
    // All of them, whichever it will sample, or its being withheld would tell which papers have generated reviews.
    let papers = sqlx::query_scalar!(
        "select id from papers where project_id = $1 and id <> all ($2) order by id",
        access.project.id,
        &withheld
    );
    let papers = papers.fetch_all(db).await?;
    let stamp = stamp(db, access, &withheld).await?.ok_or_else(|| Error::conflict("There is no review to analyse."))?;
    let short = excerpt(model.trim_end_matches('/').rsplit('/').next().unwrap_or_default(), 100);
    let at = if topic == Topic::Diversity { format!(" at {threshold}") } else { String::new() };
    let name = format!("{}{at} ({short})", topic.title());
    let settings = json!(Settings { topic, model, threshold, layer, papers: most, seed, stamp });
    runs::start(db, access, &NewRun { kind: Kind::Analysis, name, release: None, papers, settings, cap: None }).await
}

/// Changes with whatever an analysis reads. None without reviews.
async fn stamp(db: &PgPool, access: &Access, withheld: &[Uuid]) -> Result<Option<String>> {
    let stamp = sqlx::query_scalar!(
        "select count(*) || ' ' || sum(uuid_hash_extended(r.id, hashtext(concat(p.outcome, p.body_key, p.closed)))) || ' ' ||
                (select count(*) from segments s join bundles b on b.id = s.bundle_id
                 where s.archived and b.project_id = $1 and b.paper_id <> all ($2))
         from papers p join reviews r on r.paper_id = p.id where p.project_id = $1 and p.id <> all ($2)",
        access.project.id,
        withheld
    );
    Ok(stamp.fetch_one(db).await?)
}

pub async fn execute(job: Job) -> Result<()> {
    let settings: Settings = job.settings()?;
    let reviews = sample::reviews(&job, settings.seed).await?;
    match settings.topic {
        Topic::Diversity => finish(&job, &settings, diversity::compute(&job, &settings, &reviews).await?).await,
        Topic::Similarity => finish(&job, &settings, similarity::compute(&job, &settings, &reviews).await?).await,
        Topic::Strengths => finish(&job, &settings, strengths::compute(&job, &settings, &reviews).await?).await,
        other => Err(Error::invalid(format!("{} needs no run.", other.title()))),
    }
}

async fn finish(job: &Job, settings: &Settings, computed: Computed<impl Serialize>) -> Result<()> {
    let Computed { model, findings, items } = computed;
    let outcome = Outcome {
        result: json!(Stored { model, most_papers: settings.papers, seed: settings.seed, findings }),
        summary: format!("Figures for {}", counted(job.papers.len(), "paper")),
        link: format!("analysis?topic={}&run={}", settings.topic.name(), job.id),
    };
    let mut tx = job.finish(outcome).await?;
    items::store(&mut tx, job.id, &items).await?;
    Ok(tx.commit().await?)
}

#[derive(Serialize, ToSchema)]
#[schema(as = AnalysisRuns)]
pub struct Results {
    /// The run whose figures are given.
    pub shown: Option<Run>,
    /// The chosen or the latest run, if it is not done.
    pub unfinished: Option<Run>,
    /// Whether the project's reviews are no longer those that `shown` covers.
    pub outdated: bool,
    /// Whether a run is passed over, because the caller is working on one of its papers.
    pub withheld: bool,
}

impl Results {
    /// That of the result on show, or else the topic's default.
    pub fn model(&self, topic: &Topic) -> &str {
        let used = self.shown.as_ref().and_then(|run| run.settings.as_ref()?["model"].as_str());
        used.unwrap_or(topic.models()[0])
    }
}

pub(super) async fn find(db: &PgPool, access: &Access, choice: &Choice, withheld: &[Uuid]) -> Result<Results> {
    let rows = sqlx::query!(
        r#"select distinct on (2, 3) id, status = 'done' as "done!", (cardinality($4::uuid[]) > 0 and paper_ids && $4) as "withheld!",
                  created_at, settings ->> 'stamp' as stamp
           from runs where project_id = $1 and kind = 'analysis' and settings ->> 'topic' = $2
             and (id = $3 or $3 is null and not archived and status <> 'cancelled') order by 2, 3, created_at desc"#,
        access.project.id,
        choice.topic.name(),
        choice.run,
        withheld
    );
    let rows = rows.fetch_all(db).await?;
    if choice.run.is_some() && rows.is_empty() {
        return Err(Error::not_found("run"));
    }
    let done = rows.iter().find(|row| row.done && !row.withheld);
    let mut later = rows.iter().filter(|row| done.is_none_or(|done| row.created_at > done.created_at));
    let mut results =
        Results { shown: None, unfinished: None, outdated: false, withheld: later.clone().any(|row| row.withheld) };
    if let Some(row) = later.find(|row| !row.withheld) {
        results.unfinished = Some(runs::get(db, access, row.id).await?);
    }
    if let Some(row) = done {
        results.shown = Some(runs::get(db, access, row.id).await?);
        results.outdated = row.stamp != stamp(db, access, withheld).await?;
    }
    Ok(results)
}

pub(super) fn result<T: DeserializeOwned>(run: &Run) -> Result<Stored<T>> {
    Ok(Stored::deserialize(run.score.as_ref().ok_or_else(blindness::refusal)?)?)
}
