//! A model as meta-reviewer: it is asked which sentences of each review are deficient.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgPool, types::Json};
use utoipa::ToSchema;

use super::entries::{Entry, Prediction, Scoring};
use super::replies::{self, Reading};
use super::scoring::{Expense, Tally};
use super::{grounded, templates, votes};
use crate::accounts::Access;
use crate::annotation::releases::{self, GoldReview};
use crate::annotation::snapshots::FrozenSegment;
use crate::corpus::documents::{GENERAL_RESPONSES, PaperDetails, ReviewDetails};
use crate::corpus::origins;
use crate::db::column;
use crate::error::{Error, Result};
use crate::runs::asking::{Answer, Asker, Question, UNANSWERED};
use crate::runs::models::{ModelChoice, Plan, Started};
use crate::runs::prompts::{BODY, Purpose, Template};
use crate::runs::{self, Job, Kind, NewRun};
use crate::text::keys::folded;
use crate::text::{banners, counted, excerpt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    LabelingAll,
    SelectDeficient,
    BothNo,
    EitherNo,
    Grounded,
}

impl Strategy {
    pub const ALL: [Self; 5] = [Self::LabelingAll, Self::SelectDeficient, Self::BothNo, Self::EitherNo, Self::Grounded];

    pub fn name(self) -> &'static str {
        ["labeling-all", "select-deficient", "both-no", "either-no", "grounded"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Labeling-All", "Select-Deficient", "Both-No", "Either-No", "Grounded"][self as usize]
    }

    /// The strategies whose calls it needs.
    pub(super) fn asks(self) -> Vec<Self> {
        match self {
            Self::BothNo | Self::EitherNo => vec![Self::LabelingAll, Self::SelectDeficient],
            own => vec![own],
        }
    }

    fn purpose(self) -> &'static Purpose {
        templates::ALL.iter().find(|purpose| purpose.name == self.name()).expect("only ensembles have no prompt")
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewCritique {
    #[serde(flatten)]
    pub model: ModelChoice,
    #[serde(flatten)]
    pub scoring: Scoring,
    /// By default the four of the paper, which take two calls a review.
    #[serde(default)]
    pub strategies: Vec<Strategy>,
    /// Only this many papers, always the same ones. Such a run is not ranked.
    pub limit: Option<usize>,
    #[serde(default, skip_serializing)]
    pub estimate_only: bool,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    #[serde(flatten)]
    asked: NewCritique,
    prompts: BTreeMap<Strategy, Template>,
}

impl NewCritique {
    fn papers<'a>(&self, reviews: &'a [GoldReview]) -> Vec<Vec<&'a GoldReview>> {
        let origin = self.scoring.origin.as_deref().unwrap_or(origins::ALL);
        let reviews: Vec<_> = reviews.iter().filter(|review| origins::covers(origin, &review.origin)).collect();
        reviews
            .chunk_by(|a, b| a.paper_id == b.paper_id)
            .take(self.limit.unwrap_or(usize::MAX))
            .map(<[_]>::to_vec)
            .collect()
    }
}

pub async fn start(db: &PgPool, access: &Access, mut asked: NewCritique) -> Result<Started> {
    let (provider, gold) = (asked.model.check(db, access).await?, asked.scoring.open(db, access).await?);
    if asked.limit == Some(0) {
        return Err(Error::invalid("The limit is 1 paper or more."));
    }
    asked.scoring.origin.get_or_insert_with(|| origins::ALL.into());
    if asked.strategies.is_empty() {
        asked.strategies = Strategy::ALL[..4].into();
    }
    asked.strategies.sort();
    asked.strategies.dedup();
    let mut prompts = BTreeMap::new();
    for strategy in asked.strategies.iter().flat_map(|strategy| strategy.asks()) {
        prompts.insert(strategy, strategy.purpose().current(db, access.project.id).await?);
    }
    let reviews = gold.reviews(db).await?;
    let papers = asked.papers(&reviews);
    let plan = plan(db, &papers.concat(), &prompts).await?;
    let estimate =
        plan.estimate(&format!("{} and the reviews", counted(papers.len(), "paper")), &provider, &asked.model);
    if asked.estimate_only {
        runs::require_allowance(&mut *db.acquire().await?, access).await?;
        return Ok(Started { estimate, run: None });
    }
    let (name, cap) = (asked.scoring.name.take().unwrap_or(asked.model.short_name().into()), asked.model.cap);
    let settings = json!(Settings { asked, prompts });
    let new = NewRun { kind: Kind::Critique, name, release: gold.release_id(), papers: Vec::new(), settings, cap };
    Ok(Started { estimate, run: Some(runs::start(db, access, &new).await?) })
}

async fn plan(db: &PgPool, reviews: &[&GoldReview], prompts: &BTreeMap<Strategy, Template>) -> Result<Plan> {
    /// Bytes of a typical sentence, and of a typical passage.
    const SIZES: (usize, usize) = (125, 700);
    let bytes = sqlx::query_scalar!(
        r#"select coalesce(sum(octet_length(coalesce(original_body, body)) + octet_length((r.details -> 'rebuttals')::text)), 0) as "bytes!"
           from reviews r join papers p on p.id = paper_id where r.id = any ($1)"#,
        &column(reviews, |review| review.id)
    );
    let bodies = bytes.fetch_one(db).await? as usize;
    let mut plan = Plan::default();
    for (strategy, template) in prompts {
        plan.prompt_bytes += if *strategy == Strategy::Grounded { 0 } else { bodies };
        for segments in reviews.iter().map(|review| review.summary.segments as usize) {
            let (calls, passages) =
                if *strategy == Strategy::Grounded { (grounded::calls(segments), segments) } else { (1, 0) };
            plan.calls += calls;
            plan.prompt_bytes += calls * (template.text.len() + segments * SIZES.0) + passages * SIZES.1;
            plan.reply_tokens += segments * if *strategy == Strategy::SelectDeficient { 8 } else { 12 };
        }
    }
    Ok(plan)
}

/// A review with all that a prompt about it holds.
pub(super) struct Case<'a> {
    pub review: &'a GoldReview,
    pub bundle: uuid::Uuid,
    pub title: &'a str,
    pub body: &'a str,
    pub segments: Vec<FrozenSegment>,
    name: String,
    rebuttals: String,
}

impl Case<'_> {
    pub fn question(&self, strategy: Strategy, template: &Template, body: &str, about: &[usize]) -> Question {
        let line =
            |(at, segment): (usize, &FrozenSegment)| format!("{}. {}", at + 1, excerpt(&segment.text, usize::MAX - 1));
        let review = self.segments.iter().enumerate().map(line).collect::<Vec<_>>().join("\n");
        let numbers = column(about, |at| (at + 1).to_string()).join(", ");
        let values = [
            ("paper_title", self.title.trim()),
            (BODY, body),
            ("review_text", &review),
            ("author_rebuttals_text", if self.rebuttals.is_empty() { "(none)" } else { &self.rebuttals }),
            ("segment_numbers", &numbers),
        ];
        let (part, judged) = match about.first() {
            Some(first) => (format!(" {:04}", first + 1), 2 * about.len()),
            None => (String::new(), self.segments.len()),
        };
        let from = about.first().map(|first| format!(" from sentence {}", first + 1)).unwrap_or_default();
        Question {
            item: format!("{} {}{part}", self.review.id, strategy.name()),
            title: format!("{}: {}, {}{from}", excerpt(self.title, 80), self.name, strategy.title()),
            prompt: template.fill(&values, (200 + 30 * judged).min(4000) as u32),
        }
    }
}

pub(super) fn prediction(reading: Reading, answer: &Answer) -> Prediction {
    let count = |tokens: Option<i32>| tokens.map(|tokens| tokens as u64);
    Prediction {
        flags: reading
            .flags
            .into_iter()
            .map(|(at, flag)| (at, flag.reason.iter().map(|text| excerpt(text, 10_000)).collect()))
            .collect(),
        tally: Tally {
            unanswered: !reading.answered,
            expense: Expense {
                input_tokens: count(answer.input_tokens),
                output_tokens: count(answer.output_tokens),
                cost: answer.cost,
            },
            ..Tally::default()
        },
    }
}

pub(super) async fn entries(job: &Job, reviews: &[GoldReview]) -> Result<Vec<Entry>> {
    let Settings { asked, prompts } = job.settings()?;
    let (asker, papers) = (Asker::new(job, &asked.model).await?, asked.papers(reviews));
    job.expect(plan(&job.db, &papers.concat(), &prompts).await?.calls);
    let judged = asker.each(papers, |paper| judge_paper(job, &asker, &prompts, paper)).await?;
    asker.require_a_reply().await?;
    let judged: BTreeMap<_, _> = judged.into_iter().flatten().collect();
    let entry = |strategy: &Strategy| {
        // A review whose call failed has no prediction, and so is not covered.
        let predictions = reviews.iter().filter_map(|review| {
            let ballots: Vec<_> =
                strategy.asks().into_iter().map(|asked| judged.get(&(review.id, asked))).collect::<Option<_>>()?;
            Some((review.id, votes::combine(&ballots, if *strategy == Strategy::BothNo { 2 } else { 1 })))
        });
        Entry { strategy: strategy.name().into(), whole: false, predictions: predictions.collect() }
    };
    Ok(asked.strategies.iter().map(entry).collect())
}

type Judged = Vec<((uuid::Uuid, Strategy), Prediction)>;

async fn judge_paper(
    job: &Job,
    asker: &Asker,
    prompts: &BTreeMap<Strategy, Template>,
    reviews: Vec<&GoldReview>,
) -> Result<Judged> {
    let paper = sqlx::query!(
        r#"select title, coalesce(original_body, body) as "body!", details as "details: Json<PaperDetails>" from papers where id = $1"#,
        reviews[0].paper_id
    );
    let paper = paper.fetch_one(&job.db).await?;
    let about = sqlx::query!(
        r#"select name, bundle_id, details as "details: Json<ReviewDetails>"
           from unnest($1::uuid[]) with ordinality as wanted (id, at) join reviews using (id) order by at"#,
        &column(&reviews, |review| review.id)
    );
    let (about, segments) = (about.fetch_all(&job.db).await?, releases::segments(&job.db, &reviews).await?);
    // The model reads what the annotators read.
    let body = banners::conceal(&paper.body);
    let to_all = paper.details.fields.get(GENERAL_RESPONSES).and_then(|list| list.as_array());
    let cases = reviews.iter().zip(about).zip(segments).map(|((review, about), segments)| {
        let to_all =
            to_all.into_iter().flatten().filter_map(|text| text.as_str()).filter(|_| review.origin == origins::HUMAN);
        let rebuttals =
            about.details.rebuttals.iter().map(String::as_str).chain(to_all).collect::<Vec<_>>().join("\n\n");
        Case {
            review,
            bundle: about.bundle_id,
            title: &paper.title,
            body: &body,
            segments,
            name: about.name,
            rebuttals,
        }
    });
    let cases: Vec<Case> = cases.collect();

    let whole = |case| {
        prompts.iter().filter(|(strategy, _)| **strategy != Strategy::Grounded).map(move |prompt| (case, prompt))
    };
    let asked: Vec<(&Case, _)> = cases.iter().flat_map(whole).collect();
    let questions = column(&asked, |(case, (strategy, template))| case.question(**strategy, template, &body, &[]));
    let mut judged = Judged::new();
    let answers = asker.ask_all(&questions).await?;
    for (((case, (strategy, _)), question), answer) in asked.into_iter().zip(&questions).zip(answers) {
        let Some(answer) = answer else { continue };
        let sentences = column(&case.segments, |segment| segment.text.as_str());
        let (text, size) = (&replies::renumbered(&answer.text, &sentences), case.segments.len());
        let reading = if *strategy == Strategy::LabelingAll {
            let headings: BTreeSet<usize> = (0..size).filter(|at| case.segments[*at].heading).collect();
            replies::labeling_all(text, size, answer.ending, &headings)
        } else {
            without_echoes(replies::select_deficient(text, size, answer.ending), &case.segments)
        };
        if !reading.answered {
            asker.remark(&question.item, UNANSWERED).await?;
        }
        judged.push(((case.review.id, *strategy), prediction(reading, &answer)));
    }
    if let Some(template) = prompts.get(&Strategy::Grounded) {
        for case in &cases {
            let prediction = grounded::judge(&job.db, asker, template, case).await?;
            judged.extend(prediction.map(|prediction| ((case.review.id, Strategy::Grounded), prediction)));
        }
    }
    Ok(judged)
}

/// A weak model copies the numbered review, which looks like a list of flags but says nothing.
fn without_echoes(reading: Reading, segments: &[FrozenSegment]) -> Reading {
    let echoes = reading
        .flags
        .iter()
        .filter(|(at, flag)| flag.reason.as_deref().map(folded) == Some(folded(&segments[**at].text)));
    // A few sentences quoted in place of reasons are still a choice.
    if echoes.count() > (segments.len() / 2).max(2) { Reading::default() } else { reading }
}
