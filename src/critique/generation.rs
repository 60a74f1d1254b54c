//! A model as reviewer. Its reviews are queued for blind labelling, like any that are imported.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgConnection, PgPool, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::examples::{self, Example};
use super::{review_form, templates};
use crate::accounts::{Access, blindness};
use crate::corpus::documents::{Paper, PaperDetails, Review, ReviewDetails, Segment};
use crate::corpus::origins::HUMAN;
use crate::corpus::store::{Incoming, Store};
use crate::db::column;
use crate::error::{Error, Result};
use crate::llm::{self, Ending};
use crate::runs::asking::{Asker, Question};
use crate::runs::models::{ModelChoice, Plan, Started};
use crate::runs::prompts::{BODY, Template};
use crate::runs::{self, Job, Kind, NewRun, Outcome};
use crate::text::keys::folded;
use crate::text::{banners, counted, excerpt, sentences};

const REPLY_TOKENS: u32 = 1500;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewGeneration {
    #[serde(flatten)]
    pub model: ModelChoice,
    /// The reviews' origin. By default the model's name. A paper has one review of each origin.
    pub name: Option<String>,
    /// A sample of this many papers, half accepted and half rejected as far as there are such.
    pub limit: Option<u32>,
    /// Another seed draws another sample.
    pub seed: Option<u32>,
    #[serde(default, skip_serializing)]
    pub estimate_only: bool,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    #[serde(flatten)]
    asked: NewGeneration,
    papers: Vec<Uuid>,
    prompt: Template,
    guidelines: Template,
    examples: [Option<Example>; 2],
}

#[derive(Default, Serialize, Deserialize)]
pub struct Generated {
    pub papers: usize,
    /// Added to the project.
    pub reviews: usize,
    /// Papers that had a review of this origin.
    pub already_present: usize,
    /// Replies that were refused, cut off or no review. They are not queued.
    pub unanswered: usize,
    pub failed: usize,
}

pub async fn start(db: &PgPool, access: &Access, mut asked: NewGeneration) -> Result<Started> {
    let (provider, project) = (asked.model.check(db, access).await?, access.project.id);
    access.require_reviews()?;
    let name = asked.name.take().filter(|name| !name.trim().is_empty()).unwrap_or(asked.model.short_name().into());
    let name = name.trim().to_owned();
    Review { name: name.clone(), origin: name.clone(), ..Review::default() }.check()?;
    if folded(&name) == HUMAN {
        return Err(Error::invalid("A model's reviews cannot be named \"human\"."));
    }
    // Always taking the likeliest word makes a small model repeat itself until it is cut off.
    asked.model.temperature = asked.model.temperature.or((provider.kind == llm::Kind::Local).then_some(0.7));
    let withheld = blindness::withheld(db, access).await?;
    let papers = sqlx::query!(
        r#"select id, octet_length(coalesce(original_body, body)) as "bytes!" from papers
           where project_id = $1 and not closed and coalesce(original_body, body) <> '' and id <> all ($2)
           order by outcome is null, row_number() over (partition by outcome order by sha256(title_key || int8send($3))), outcome limit $4"#,
        project,
        &withheld,
        i64::from(asked.seed.unwrap_or(0)),
        asked.limit.map(i64::from)
    );
    let papers = papers.fetch_all(db).await?;
    let (prompt, guidelines) =
        (templates::GENERATE.current(db, project).await?, templates::REVIEWER_GUIDELINES.current(db, project).await?);
    let examples = examples::chosen(db, project).await?;
    if papers.is_empty() {
        return Err(Error::conflict("There is no paper with a body text to review."));
    } else if examples.iter().flatten().any(|example| withheld.contains(&example.paper)) {
        return Err(blindness::refusal());
    }
    let ids = column(&papers, |paper| paper.id);
    let reviewed = reviewed(&mut *db.acquire().await?, &ids, &name).await?;
    let sizes: Vec<usize> =
        papers.iter().filter(|paper| !reviewed.contains(&paper.id)).map(|paper| paper.bytes as usize).collect();
    let shown = examples
        .iter()
        .zip(templates::EXAMPLES)
        .map(|(own, invented)| own.as_ref().map_or(invented.len(), |own| own.text.len()));
    let fixed = prompt.text.len() + guidelines.text.len() + shown.sum::<usize>();
    let plan = Plan {
        calls: sizes.len(),
        prompt_bytes: sizes.iter().map(|size| size + fixed).sum(),
        reply_tokens: 700 * sizes.len(),
    };
    let mut estimate = plan.estimate(&counted(sizes.len(), "paper"), &provider, &asked.model);
    if !withheld.is_empty() {
        estimate.told += &format!(" It leaves out {} that you are working on.", counted(withheld.len(), "paper"));
    }
    if asked.estimate_only {
        return Ok(Started { estimate, run: None });
    }
    let touched = ids.iter().copied().chain(examples.iter().flatten().map(|example| example.paper)).collect();
    let (cap, settings) = (asked.model.cap, json!(Settings { asked, papers: ids, prompt, guidelines, examples }));
    let new = NewRun { kind: Kind::Generate, name, release: None, papers: touched, settings, cap };
    Ok(Started { estimate, run: Some(runs::start(db, access, &new).await?) })
}

/// Those of the papers that have a review of this name.
async fn reviewed(db: &mut PgConnection, papers: &[Uuid], name: &str) -> Result<std::collections::HashSet<Uuid>> {
    let reviews =
        sqlx::query!("select paper_id, name from reviews where paper_id = any ($1)", papers).fetch_all(db).await?;
    Ok(reviews
        .into_iter()
        .filter(|review| folded(&review.name) == folded(name))
        .map(|review| review.paper_id)
        .collect())
}

enum Written {
    Review(Uuid, Box<Review>),
    Unanswered,
    Failed,
}

pub async fn execute(job: Job) -> Result<()> {
    let settings: Settings = job.settings()?;
    let present = reviewed(&mut *job.db.acquire().await?, &settings.papers, &job.name).await?;
    let wanted = sqlx::query_scalar!("select id from papers where id = any ($1) order by title_key", &settings.papers);
    let wanted: Vec<Uuid> =
        wanted.fetch_all(&job.db).await?.into_iter().filter(|paper| !present.contains(paper)).collect();
    let asker = Asker::new(&job, &settings.asked.model).await?;
    job.expect(wanted.len());
    let written = asker.each(wanted, |paper| write(&job, &asker, &settings, paper)).await?;
    asker.require_a_reply().await?;

    let mut result =
        Generated { papers: settings.papers.len(), already_present: present.len(), ..Generated::default() };
    let mut reviews = Vec::new();
    for written in written {
        match written {
            Written::Review(paper, review) => reviews.push((paper, *review)),
            Written::Unanswered => result.unanswered += 1,
            Written::Failed => result.failed += 1,
        }
    }
    result.reviews = reviews.len();
    let mut summary = format!("Queued {} for labelling", counted(result.reviews, "review"));
    for (count, fate) in [(result.already_present, "had one already"), (result.unanswered, "got no whole review")] {
        if count > 0 {
            summary += &format!("; {} {fate}", counted(count, "paper"));
        }
    }
    let mut tx = job.finish(Outcome { result: json!(result), summary, link: format!("runs/{}", job.id) }).await?;
    let mut store = Store::begin(&mut tx, &job.access).await?;
    for (id, review) in reviews {
        let paper = sqlx::query!(
            r#"select title, body, details as "details: Json<PaperDetails>" from papers where id = $1"#,
            id
        );
        let Some(paper) = paper.fetch_optional(&mut *tx).await? else { continue };
        let place = excerpt(&paper.title, 120);
        let paper = Paper {
            title: paper.title,
            body: paper.body,
            details: paper.details.0,
            reviews: vec![review],
            terms: Vec::new(),
        };
        for bundle in store.add(&mut tx, vec![Incoming::new(place, paper, None)?]).await?.bundles {
            sqlx::query!("insert into written_reviews values ($1, $2)", bundle.reviews[0].id, job.id)
                .execute(&mut *tx)
                .await?;
        }
    }
    Ok(tx.commit().await?)
}

async fn write(job: &Job, asker: &Asker, settings: &Settings, id: Uuid) -> Result<Written> {
    let paper = sqlx::query!(r#"select title, coalesce(original_body, body) as "body!" from papers where id = $1"#, id);
    let paper = paper.fetch_one(&job.db).await?;
    let [first, second] = [0, 1].map(|at| {
        let of_another_paper = settings.examples[at].as_ref().filter(|example| example.paper != id);
        of_another_paper.map_or(templates::EXAMPLES[at], |example| &example.text).trim()
    });
    let values = [
        ("paper_title", paper.title.trim()),
        // A banner would tell the model the decision.
        (BODY, &banners::conceal(&paper.body)),
        ("review_guidelines", settings.guidelines.text.trim()),
        ("review_example_1", first),
        ("review_example_2", second),
    ];
    let question = Question {
        item: id.to_string(),
        title: excerpt(&paper.title, 120),
        prompt: settings.prompt.fill(&values, REPLY_TOKENS),
    };
    let Some(answer) = asker.ask(&question).await? else { return Ok(Written::Failed) };
    let (finished, model) = (answer.ending == Ending::Finished, settings.asked.model.model.clone());
    let form = tokio::task::spawn_blocking(move || review_form::read(&answer.text, &model)).await?;
    let form = form.filter(|form| finished && form.is_whole());
    let review = form.map(|form| Review {
        name: job.name.clone(),
        origin: job.name.clone(),
        details: ReviewDetails { scores: Some(json!(form.scores)), ..ReviewDetails::default() },
        segments: column(&sentences::split(&form.text), |text| Segment { text: (*text).into(), ..Segment::default() }),
    });
    let review = review.filter(|review| !review.segments.is_empty() && review.check().is_ok());
    if review.is_none() {
        asker.remark(&question.item, "Not queued: it is a refusal, incomplete, or no review").await?;
    }
    Ok(review.map_or(Written::Unanswered, |review| Written::Review(id, Box::new(review))))
}
