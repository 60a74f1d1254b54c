//! ROUGE and cosine similarity. An output without text scores 0, as the model did not answer.

use sqlx::PgPool;
use uuid::Uuid;

use super::{Scorer, encoder_name, scorer_name};
use crate::corpus::embeddings::{self, Embedding};
use crate::db::column;
use crate::encoders;
use crate::error::Result;
use crate::literature::Task;
use crate::literature::measures::Metric;
use crate::literature::outputs::Score;
use crate::metrics::rouge;
use crate::runs::asking::Asker;
use crate::runs::models::{ModelChoice, Plan};

const BATCH: usize = 256;
/// Texts in one call to a provider.
const EMBEDDED_AT_ONCE: usize = 32;
/// Fewer than fill the smallest window of a provider's model, which is 512 tokens.
const EMBEDDED_WORDS: usize = 300;

/// A generated text, with the human one that it is held against.
pub struct Case {
    pub id: Uuid,
    pub model: String,
    /// The article's name.
    pub article: String,
    pub text: String,
    /// The abstract, or the key points.
    pub human: Vec<String>,
}

/// The outputs that could have this score, and lack it.
pub async fn lacking(db: &PgPool, project: i64, task: Task, metric: Metric, scorer: &str) -> Result<Vec<Case>> {
    let cases = sqlx::query_as!(
        Case,
        r#"select o.id, model, coalesce(title, doi, own_id) as "article!", text, human as "human!"
           from article_outputs o join articles a on a.id = article_id,
                lateral (select case when task = 'review' then key_points when abstract is not null then array[abstract] end as human) h
           where o.project_id = $1 and task = $2 and not archived and human is not null
             and not exists (select from output_scores where output_id = o.id and metric = $3 and scorer = $4)
           order by number, model"#,
        project,
        task as _,
        metric as _,
        scorer
    );
    Ok(cases.fetch_all(db).await?)
}

pub async fn rouge(scorer: &mut Scorer) -> Result<()> {
    let job = scorer.job.clone();
    let mut cases = lacking(&job.db, job.project(), Task::Abstract, Metric::Rouge1, "").await?;
    cases.extend(lacking(&job.db, job.project(), Task::Review, Metric::Rouge1, "").await?);
    job.expect(cases.len());
    for cases in cases.chunks(BATCH) {
        let texts = column(cases, |case| (case.text.clone(), case.human.join(" ")));
        let measure = move || {
            let found = rouge::score_all(&column(&texts, |(text, human)| (text.as_str(), human.as_str())));
            // Against a human text that ROUGE cannot read, nothing has a score.
            let or_zero = |(found, (_, human)): (Option<_>, &(_, String))| {
                found.or_else(|| rouge::score("x", human).map(|_| [0.0; 3]))
            };
            found.into_iter().zip(&texts).map(or_zero).collect::<Vec<_>>()
        };
        let mut scores = Vec::new();
        for (case, values) in cases.iter().zip(tokio::task::spawn_blocking(measure).await?) {
            let values = Metric::ROUGES.into_iter().zip(values.into_iter().flatten());
            scores.extend(values.map(|(metric, value)| Score::new(case.id, metric, "", value)));
        }
        scorer.store(&scores).await?;
        job.advance(cases.len())?;
    }
    Ok(())
}

pub async fn cosine_by_encoder(scorer: &mut Scorer, model: &str) -> Result<()> {
    let (job, embedder) = (scorer.job.clone(), embeddings::load(model).await?);
    let name = encoder_name(embedder.id());
    let cases = lacking(&job.db, job.project(), Task::Abstract, Metric::Cosine, &name).await?;
    job.expect(cases.len());
    for cases in cases.chunks(BATCH) {
        let vectors = embeddings::embed(&job.db, &embedder, &sides(cases), |_| job.go_on()).await?;
        store_cosines(scorer, &name, cases, &vectors).await?;
    }
    Ok(())
}

pub async fn plan_embeddings(db: &PgPool, project: i64, model: &ModelChoice, plan: &mut Plan) -> Result<()> {
    let cases = lacking(db, project, Task::Abstract, Metric::Cosine, &scorer_name(model, None)).await?;
    let texts: std::collections::HashSet<&str> = sides(&cases).into_iter().collect();
    plan.calls += texts.len().div_ceil(EMBEDDED_AT_ONCE);
    plan.prompt_bytes += texts.iter().map(|text| text.len()).sum::<usize>();
    Ok(())
}

pub async fn cosine_by_provider(scorer: &mut Scorer, asker: &Asker, model: &ModelChoice) -> Result<()> {
    let (job, name) = (scorer.job.clone(), scorer_name(model, None));
    let cases = lacking(&job.db, job.project(), Task::Abstract, Metric::Cosine, &name).await?;
    job.expect(cases.len());
    let source = format!("{} {name}", model.provider);
    for cases in cases.chunks(EMBEDDED_AT_ONCE) {
        let vectors =
            embeddings::cached(&job.db, &source, &sides(cases), |texts| embed_in_parts(asker, texts), |_| job.go_on())
                .await?;
        store_cosines(scorer, &name, cases, &vectors).await?;
    }
    Ok(())
}

/// A long text is the mean of its parts, since some servers would drop its end in silence.
async fn embed_in_parts(asker: &Asker, texts: Vec<String>) -> Result<Vec<Embedding>> {
    let cut = column(&texts, |text| {
        let words: Vec<&str> = text.split_inclusive(char::is_whitespace).collect();
        words.chunks(words.len().div_ceil(words.len().div_ceil(EMBEDDED_WORDS))).map(<[_]>::concat).collect::<Vec<_>>()
    });
    let (parts, mut vectors) = (cut.iter().flatten().map(String::as_str).collect::<Vec<_>>(), Vec::new());
    for parts in parts.chunks(EMBEDDED_AT_ONCE) {
        vectors.extend(asker.embed(parts).await?);
    }
    let mut vectors = vectors.into_iter();
    let unit = |vector: Vec<f32>| {
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
        length.is_normal().then(|| column(&vector, |value| value / length))
    };
    let add = |a: Vec<f32>, b: Vec<f32>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    Ok(column(&cut, |parts| vectors.by_ref().take(parts.len()).filter_map(unit).reduce(add).and_then(unit)))
}

fn sides(cases: &[Case]) -> Vec<&str> {
    cases.iter().flat_map(|case| [case.text.as_str(), &case.human[0]]).collect()
}

async fn store_cosines(scorer: &mut Scorer, name: &str, cases: &[Case], vectors: &[Embedding]) -> Result<()> {
    let scores = cases.iter().zip(vectors.as_chunks().0).filter_map(|(case, pair)| {
        let value = match pair {
            _ if case.text.is_empty() => 0.0,
            [Some(generated), Some(human)] if generated.len() == human.len() => encoders::cosine(generated, human),
            _ => return None,
        };
        Some(Score::new(case.id, Metric::Cosine, name, value.into()))
    });
    scorer.store(&scores.collect::<Vec<_>>()).await?;
    scorer.job.advance(cases.len())
}
