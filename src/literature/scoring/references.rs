//! Holding generated references against the indexes, and against the article's own list.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;
use sqlx::{PgPool, types::Json};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::Scorer;
use crate::db::column;
use crate::encoders::pool;
use crate::error::{Error, Result};
use crate::literature::REFERENCES;
use crate::literature::measures::Metric;
use crate::literature::outputs::Score;
use crate::runs::Job;
use crate::scholar::{Check, Checker, Index, Reference, Verdict, check_against, local};
use crate::text::keys::folded;

/// Outputs that are scored together.
const BATCH: usize = 100;

/// How scores name their indexes.
pub fn names(indexes: &[Index]) -> String {
    column(indexes, |index| index.to_string().replace("the local", "local")).join(" + ")
}

/// The share of ten references that hold, or none if that is unknown of any. A work that is cited twice counts once.
fn share<'a>(references: impl IntoIterator<Item = (&'a Reference, Option<bool>)>) -> Option<f64> {
    let mut works = HashSet::new();
    for (reference, holds) in references {
        if holds? {
            let by_title = reference
                .title
                .as_ref()
                .map(|title| format!("{title} {}", reference.authors.first().map_or("", String::as_str)));
            works.insert(folded(&by_title.unwrap_or_else(|| reference.to_string())));
        }
    }
    Some(works.len() as f64 / REFERENCES as f64)
}

pub async fn overlap(scorer: &mut Scorer) -> Result<()> {
    let job = scorer.job.clone();
    let lacking = sqlx::query_scalar!(
        "select o.id from article_outputs o join articles a on a.id = article_id
         where o.project_id = $1 and task <> 'abstract' and not archived and cited is not null
           and not exists (select from output_scores where output_id = o.id and metric = 'overlap')",
        job.project()
    );
    let lacking = lacking.fetch_all(&job.db).await?;
    job.expect(lacking.len());
    for ids in lacking.chunks(BATCH) {
        let outputs = sqlx::query!(
            r#"select o.id, a.cited as "own!: Json<Vec<Reference>>",
                      to_json(array(select cited from output_references where output_id = o.id and position < $2)) as "cited!: Json<Vec<Reference>>"
               from article_outputs o join articles a on a.id = article_id where o.id = any ($1)"#,
            ids,
            REFERENCES as i32
        );
        let outputs = outputs.fetch_all(&job.db).await?;
        let measure = move || {
            pool::map(&outputs, |output| {
                let checks = column(&output.cited, |cited| check_against(cited, &output.own));
                let outcomes = column(&checks, |check| [check.title_found, check.real, check.real_first_author]);
                let value = |at: usize| share(output.cited.iter().zip(outcomes.iter().map(|outcome| outcome[at])));
                let score = |(at, metric)| Some(Score::new(output.id, metric, "", value(at)?));
                Metric::OVERLAPS.into_iter().enumerate().filter_map(score).collect::<Vec<_>>()
            })
        };
        let scores: Vec<Score> = tokio::task::spawn_blocking(measure).await?.into_iter().flatten().collect();
        scorer.store(&scores).await?;
        job.advance(ids.len())?;
    }
    Ok(())
}

pub struct Unchecked {
    id: Uuid,
    output_id: Uuid,
    cited: Json<Reference>,
}

/// The revision of the local index, and the references that are new, met a failure, or were checked before it changed.
pub async fn to_check(db: &PgPool, project: i64, indexes: &[Index]) -> Result<(i64, Vec<Unchecked>)> {
    let local_revision = if indexes.contains(&Index::Local) { local::revision(db).await? } else { 0 };
    let references = sqlx::query_as!(
        Unchecked,
        r#"select r.id, output_id, cited as "cited: _" from output_references r join article_outputs o on o.id = output_id
           where project_id = $1 and not archived and position < $2 and not exists (
               select from reference_checks where reference_id = r.id and indexes = $3 and local_revision = $4 and details -> 'failures' = '[]')
           order by article_id, output_id, position"#,
        project,
        REFERENCES as i32,
        names(indexes),
        local_revision
    );
    Ok((local_revision, references.fetch_all(db).await?))
}

/// Gives how many references stay unchecked, and why the first does.
pub async fn check(scorer: &mut Scorer, checker: &Checker, indexes: &[Index]) -> Result<(usize, Option<String>)> {
    let (job, name) = (scorer.job.clone(), names(indexes));
    let (local_revision, wanted) = to_check(&job.db, job.project(), indexes).await?;
    job.expect(wanted.len());
    let (mut unchecked, mut cause) = (0, None);
    // One call for all, so that an index which is down is given up once. Checks are stored as they come.
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let (references, mut waiting) = (column(&wanted, |one| one.cited.0.clone()), wanted.iter());
    let look_up = async {
        let sender = sender;
        let take = |check: Check| {
            let failure = check
                .failures
                .iter()
                .max_by_key(|failure| failure.pause_seconds)
                .map(|failure| failure.message.clone());
            if let Some(wait) = check.pause() {
                return Err(Error::Paused { message: failure.unwrap_or_default(), resume_in: Some(wait) });
            }
            if outcomes(&check).iter().any(|(_, holds)| holds.is_none()) {
                (unchecked, cause) = (unchecked + 1, cause.take().or(failure));
            }
            sender
                .send((waiting.next().expect("there is a check for each"), check))
                .map_err(|_| anyhow::anyhow!("Storing has stopped."))?;
            job.advance(1)
        };
        checker.check_each(&references, take).await
    };
    let store = async {
        let (mut batch, mut stored) = (Vec::new(), Ok(()));
        while stored.is_ok() && receiver.recv_many(&mut batch, 10 * BATCH).await > 0 {
            stored = store_checks(scorer, &name, local_revision, &std::mem::take(&mut batch)).await;
        }
        receiver.close();
        stored
    };
    let (looked_up, stored) = tokio::join!(look_up, store);
    stored.and(looked_up)?;

    // Those without any reference, and any whose run died between its checks and its scores.
    let lacking = sqlx::query_scalar!(
        "select id from article_outputs o where project_id = $1 and task <> 'abstract' and not archived
           and not exists (select from output_scores where output_id = o.id and metric = 'real' and scorer = $2)",
        job.project(),
        name
    );
    for outputs in lacking.fetch_all(&job.db).await?.chunks(BATCH) {
        scorer.store(&accuracy(&job, &name, outputs).await?).await?;
    }
    Ok((unchecked, cause))
}

async fn store_checks(
    scorer: &mut Scorer,
    name: &str,
    local_revision: i64,
    checks: &[(&Unchecked, Check)],
) -> Result<()> {
    let year = |(one, check): &(&Unchecked, Check)| {
        check.matched.as_ref().and_then(|work| work.reference.year).or(one.cited.year)
    };
    sqlx::query!(
        "insert into reference_checks (indexes, local_revision, reference_id, year, details, verdict, real)
         select $1, $2, *, details ->> 'verdict', (details ->> 'real')::bool from unnest($3::uuid[], $4::int[], $5::jsonb[]) as c (id, year, details)
         on conflict (reference_id, indexes) do update
         set (local_revision, year, details, verdict, real) = ($2, excluded.year, excluded.details, excluded.verdict, excluded.real)
         where excluded.details -> 'failures' = '[]' or reference_checks.real is null",
        name,
        local_revision,
        &column(checks, |(one, _)| one.id),
        &column(checks, year) as _,
        &column(checks, |(_, check)| json!(check))
    )
    .execute(&scorer.job.db)
    .await?;
    let scores = accuracy(&scorer.job, name, &column(checks, |(one, _)| one.output_id)).await?;
    scorer.store(&scores).await
}

/// What a check says for each metric. Where an index that failed could change that, it says nothing.
fn outcomes(check: &Check) -> Vec<(Metric, Option<bool>)> {
    let verified = check.verdict == Verdict::Verified;
    let fields = check.fields.as_ref().filter(|_| verified || check.failures.is_empty());
    let mut outcomes = vec![
        (Metric::TitleFound, check.title_found),
        (Metric::Real, check.real),
        (Metric::RealFirstAuthor, check.real_first_author),
        (Metric::Verified, fields.map(|_| verified)),
    ];
    let field = |(at, metric): (usize, Metric)| (metric, fields.map(|fields| fields.named()[at].1.matches));
    outcomes.extend(Metric::FIELDS.into_iter().enumerate().map(field));
    outcomes
}

/// The scores of those outputs whose references all have a check.
async fn accuracy(job: &Job, name: &str, outputs: &[Uuid]) -> Result<Vec<Score>> {
    #[derive(Debug, Deserialize)]
    struct Checked {
        cited: Reference,
        details: Option<Check>,
    }
    let outputs = sqlx::query!(
        r#"select id, to_json(array(
               select json_build_object('cited', cited, 'details', details)
               from output_references r left join reference_checks c on reference_id = r.id and indexes = $2
               where output_id = o.id and position < $3)) as "references!: Json<Vec<Checked>>"
           from article_outputs o where id = any ($1)"#,
        outputs,
        name,
        REFERENCES as i32
    );
    let mut scores = Vec::new();
    for output in outputs.fetch_all(&job.db).await? {
        let said: Vec<_> =
            output.references.iter().map(|one| one.details.iter().flat_map(outcomes).collect::<Vec<_>>()).collect();
        for metric in Metric::ACCURACIES.into_iter().chain(Metric::FIELDS) {
            let holds = said.iter().map(|said| said.iter().find(|(of, _)| *of == metric)?.1);
            let value = share(output.references.iter().map(|one| &one.cited).zip(holds));
            scores.extend(value.map(|value| Score::new(output.id, metric, name, value)));
        }
    }
    Ok(scores)
}
