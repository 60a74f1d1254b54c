//! Entailment between abstracts, in both directions, and key-point recall.

use std::sync::Arc;

use sqlx::PgPool;

use super::key_points::{POINTS, Wanted};
use super::texts::{Case, lacking};
use super::{Scorer, encoder_name, scorer_name};
use crate::db::column;
use crate::encoders::Nli;
use crate::error::Result;
use crate::literature::measures::Metric;
use crate::literature::outputs::Score;
use crate::literature::{Task, replies};
use crate::llm::Ending;
use crate::runs::Job;
use crate::runs::asking::{Asker, Question};
use crate::runs::models::{ModelChoice, Plan};
use crate::runs::prompts::Template;
use crate::text::{counted, excerpt};

const MEASURES: [(Task, Metric); 3] =
    [(Task::Abstract, Metric::Entail), (Task::Abstract, Metric::EntailReverse), (Task::Review, Metric::KeyPointRecall)];
const REPLY_TOKENS: u32 = 16;
/// Bytes of a typical review.
const REVIEW_BYTES: usize = 7000;

pub struct Judge {
    name: String,
    way: Way,
}

enum Way {
    Local(Arc<Nli>),
    Asking(Box<Asker>, Template),
}

#[derive(Clone, Copy, PartialEq)]
enum Ruling {
    Entails(bool),
    Unclear,
    /// The run records the call.
    Failed,
}

struct Claim<'a> {
    case: &'a Case,
    number: usize,
    premise: &'a str,
    hypothesis: &'a str,
}

/// An output without text entails nothing, and needs no judge.
fn claims(case: &Case, metric: Metric) -> impl Iterator<Item = Claim<'_>> {
    (1..).zip(&case.human).filter(|_| !case.text.is_empty()).map(move |(number, human)| {
        let (premise, hypothesis) = if metric == Metric::Entail { (human, &case.text) } else { (&case.text, human) };
        Claim { case, number, premise, hypothesis }
    })
}

impl Judge {
    pub async fn local(model: &str) -> Result<Self> {
        let model = model.to_owned();
        let nli = tokio::task::spawn_blocking(move || Nli::load(&model)).await??;
        Ok(Self { name: encoder_name(nli.id()), way: Way::Local(nli) })
    }

    pub fn asking(asker: Asker, model: &ModelChoice, prompt: Template) -> Self {
        Self { name: scorer_name(model, Some(&prompt)), way: Way::Asking(Box::new(asker), prompt) }
    }

    async fn rule(&self, job: &Job, metric: Metric, claims: Vec<Claim<'_>>) -> Result<Vec<Ruling>> {
        match &self.way {
            Way::Local(nli) => {
                let (nli, pairs) =
                    (nli.clone(), column(&claims, |claim| (claim.premise.to_owned(), claim.hypothesis.to_owned())));
                let judge =
                    move || nli.judge(&column(&pairs, |(premise, hypothesis)| (premise.as_str(), hypothesis.as_str())));
                let judged = tokio::task::spawn_blocking(judge).await??;
                job.advance(claims.len())?;
                Ok(column(&judged, |found| {
                    found.map_or(Ruling::Unclear, |found| {
                        Ruling::Entails(found.entailment > found.neutral.max(found.contradiction))
                    })
                }))
            }
            Way::Asking(asker, prompt) => {
                let questions = column(&claims, |claim| claim.question(metric, prompt));
                let rulings = asker.each(questions, |question| ask(asker, question)).await?;
                asker.require_a_reply().await.map(|()| rulings)
            }
        }
    }
}

impl Claim<'_> {
    fn question(&self, metric: Metric, prompt: &Template) -> Question {
        let what = if metric == Metric::KeyPointRecall {
            format!("key point {}", self.number)
        } else {
            metric.title().to_lowercase()
        };
        Question {
            item: format!("{} {} {:03}", self.case.id, metric.name(), self.number),
            title: format!("{}: {}, {what}", excerpt(&self.case.article, 80), self.case.model),
            prompt: prompt.fill(&[("premise", self.premise), ("hypothesis", self.hypothesis)], REPLY_TOKENS),
        }
    }
}

async fn ask(asker: &Asker, question: Question) -> Result<Ruling> {
    let Some(answer) = asker.ask(&question).await? else { return Ok(Ruling::Failed) };
    let said = replies::yes_or_no(&answer.text).filter(|_| answer.ending != Ending::Refused);
    Ok(said.map_or(Ruling::Unclear, Ruling::Entails))
}

/// `extracted` are the articles that will get their key points first.
pub async fn plan(
    db: &PgPool,
    project: i64,
    (model, prompt): (&ModelChoice, &Template),
    extracted: &[Wanted],
    plan: &mut Plan,
) -> Result<()> {
    let mut sizes =
        vec![REVIEW_BYTES; POINTS * extracted.iter().map(|article| article.reviews as usize).sum::<usize>()];
    for (task, metric) in MEASURES {
        let cases = lacking(db, project, task, metric, &scorer_name(model, Some(prompt))).await?;
        sizes.extend(
            cases
                .iter()
                .flat_map(|case| claims(case, metric))
                .map(|claim| claim.premise.len() + claim.hypothesis.len()),
        );
    }
    plan.calls += sizes.len();
    plan.prompt_bytes += sizes.iter().map(|size| size + prompt.text.len()).sum::<usize>();
    plan.reply_tokens += 2 * sizes.len();
    Ok(())
}

/// An output gets a score only if the judge has ruled on all its claims. Gives a remark if some rulings were unclear.
pub async fn score(scorer: &mut Scorer, judge: &Judge) -> Result<Option<String>> {
    let (job, mut all, mut unclear) = (scorer.job.clone(), Vec::new(), 0);
    for (task, metric) in MEASURES {
        let cases = lacking(&job.db, job.project(), task, metric, &judge.name).await?;
        job.expect(cases.iter().map(|case| claims(case, metric).count()).sum());
        all.push((metric, cases));
    }
    for (metric, cases) in all {
        for cases in cases.chunks(if metric == Metric::KeyPointRecall { 5 } else { 50 }) {
            let asked = cases.iter().flat_map(|case| claims(case, metric)).collect();
            let rulings = judge.rule(&job, metric, asked).await?;
            unclear += rulings.iter().filter(|ruling| **ruling == Ruling::Unclear).count();
            let mut rulings = rulings
                .into_iter()
                .map(|ruling| if let Ruling::Entails(entails) = ruling { Some(entails) } else { None });
            let scores = cases.iter().filter_map(|case| {
                let own =
                    column(&case.human, |_| if case.text.is_empty() { Some(false) } else { rulings.next().flatten() });
                let covered: Vec<bool> = own.into_iter().collect::<Option<_>>()?;
                let value = covered.iter().filter(|covered| **covered).count() as f64 / covered.len() as f64;
                let covered = Some(covered).filter(|_| metric == Metric::KeyPointRecall);
                Some(Score { covered, ..Score::new(case.id, metric, &judge.name, value) })
            });
            let scores: Vec<Score> = scores.collect();
            scorer.store(&scores).await?;
        }
    }
    Ok((unclear > 0).then(|| {
        format!("The scores that need {} where {} said neither yes nor no.", counted(unclear, "judgement"), judge.name)
    }))
}
