//! The sentences or reviews behind a number.
//!
//! They come with their origins, so reading them bars the reader from labelling those reviews, with or without gold.

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::figure::Links;
use super::items::{self, Wanted};
use super::strengths::{CONTRADICTED, REPHRASED};
use super::topic::FULL;
use super::{Choice, Decision, Topic, faults, recommendations, sample, stored};
use crate::accounts::blindness::{self, Disclosure};
use crate::accounts::{Access, Role};
use crate::corpus::documents::Gold;
use crate::corpus::origins;
use crate::db::column;
use crate::db::paging::{Listing, Paged};
use crate::error::{Error, Result};
use crate::report::{Column, Format};

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    /// `human`, `generated` or a model. By default all.
    pub origin: Option<String>,
    /// For similarity: the origin of the second review.
    pub other: Option<String>,
    /// The name of an error type.
    pub r#type: Option<String>,
    /// For recommendations: the number of a scale. By default 1.
    pub scale: Option<usize>,
    /// For diversity: whole reviews instead of their sentences.
    #[serde(default)]
    pub reviews: bool,
    /// For diversity and strengths: only the sentences of this review.
    pub review: Option<Uuid>,
}

impl Selection {
    pub(super) fn covers(&self, origin: &str) -> bool {
        self.origin.as_deref().is_none_or(|group| origins::covers(group, origin))
    }
}

/// An entry of a list, before its paper and review are named. Where a text is missing, the whole review is meant.
#[derive(Default)]
pub(super) struct Found {
    pub review: Uuid,
    pub text: Option<String>,
    pub value: Option<f64>,
    pub gold: Option<Gold>,
    pub other_review: Option<Uuid>,
    pub other_text: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AnalysisSentences)]
pub struct Sentences {
    pub title: &'static str,
    /// What the entries' values are.
    pub measure: Column,
    /// Whether the texts are whole reviews.
    pub whole_reviews: bool,
    pub total: usize,
    pub entries: Paged<Entry>,
    pub withheld_papers: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AnalysisEntry)]
pub struct Entry {
    pub paper: String,
    pub review: String,
    pub origin: String,
    pub text: String,
    pub value: Option<f64>,
    pub gold: Option<Gold>,
    /// What it was compared with, and the name of that review. Without a name, the text is the paper's.
    pub other_text: Option<String>,
    pub other_review: Option<String>,
    /// A path on this site that lists its sentences.
    pub link: Option<String>,
}

/// What a list is of, what its values are, and whether its texts are whole reviews.
fn kind(topic: Topic, part: &str, reviews: bool) -> (&'static str, Column, bool) {
    let (score, percent) = (Format::Decimal(2), Format::Percent);
    let (title, measure, format, whole) = match topic {
        Topic::ErrorTypes | Topic::Sections => ("Deficient sentences", "", Format::Text, false),
        Topic::Recommendations => ("Reviews by their recommendation", "Recommendation", Format::Text, true),
        Topic::Diversity if reviews => ("The most specific reviews", "Specificity", score, true),
        Topic::Diversity => ("The most generic sentences", "Per cent of reviews that say the like", percent, false),
        Topic::Similarity => ("The most similar reviews", "BERTScore", percent, true),
        Topic::Strengths if part == CONTRADICTED => {
            ("Strengths that a human review may contradict", "Contradiction (counts above 50)", percent, false)
        }
        Topic::Strengths => ("Strengths that may rephrase the paper", "Entailment (counts above 50)", percent, false),
    };
    (title, Column::new(measure, format), whole)
}

pub async fn list(
    db: &PgPool,
    access: &Access,
    choice: &Choice,
    selection: &Selection,
    listing: &Listing,
) -> Result<Sentences> {
    let Choice { topic, decision, .. } = *choice;
    access.require(if topic.uses_gold() { Role::Admin } else { Role::Researcher })?;
    let withheld = blindness::withheld(db, access).await?;
    let part = choice.part.as_deref().unwrap_or(if topic == Topic::Strengths { REPHRASED } else { FULL });
    let (title, measure, whole_reviews) = kind(topic, part, selection.reviews);
    let mut links = None;
    let (found, total) = if topic.needs_model() {
        let results = stored::find(db, access, choice, &withheld).await?;
        let missing = || if results.withheld { blindness::refusal() } else { Error::not_found("result") };
        let run = results.shown.as_ref().ok_or_else(missing)?.id;
        let among = if topic == Topic::Diversity { decision } else { Decision::All };
        links = (topic == Topic::Diversity && whole_reviews).then(|| Links::new(access, choice, Some(run)));
        items::list(db, Wanted { run, part, among, decision, whole_reviews }, selection, listing).await?
    } else if topic.uses_gold() {
        faults::list(db, access, choice, selection, listing).await?
    } else {
        recommendations::list(db, access, &withheld, decision, selection, listing).await?
    };
    let Paged { items: found, page, more } = listing.paged(found);
    let link = |review: Uuid, origin: &str| {
        links.as_ref()?.to(decision, origin, &[("part", part), ("review", &review.to_string())])
    };
    let entries = Paged { items: disclose(db, access, found, whole_reviews, link).await?, page, more };
    Ok(Sentences { title, measure, whole_reviews, total, entries, withheld_papers: withheld.len() })
}

async fn disclose(
    db: &PgPool,
    access: &Access,
    found: Vec<Found>,
    whole_reviews: bool,
    link: impl Fn(Uuid, &str) -> Option<String>,
) -> Result<Vec<Entry>> {
    let ids: Vec<Uuid> = found.iter().flat_map(|one| [Some(one.review), one.other_review]).flatten().collect();
    let reviews = sqlx::query!(
        "select r.id, title, name, origin, bundle_id, paper_id from reviews r join papers p on p.id = r.paper_id where r.id = any ($1)",
        &ids
    );
    let reviews = reviews.fetch_all(db).await?;
    let texts = sample::texts(db, ids.into_iter().filter(|_| whole_reviews), "\n").await?;

    let disclosure = Disclosure::begin(db, access).await?;
    reviews.iter().try_for_each(|review| disclosure.require_open(review.paper_id))?;
    disclosure.commit(&column(&reviews, |review| review.bundle_id)).await?;
    let named = |id: Uuid| reviews.iter().find(|review| review.id == id);
    let entry = |one: Found| {
        let review = named(one.review)?;
        Some(Entry {
            paper: review.title.clone(),
            review: review.name.clone(),
            origin: review.origin.clone(),
            text: one.text.or_else(|| texts.get(&one.review).cloned()).unwrap_or_default(),
            value: one.value,
            gold: one.gold,
            other_text: one.other_text.or_else(|| texts.get(&one.other_review?).cloned()),
            other_review: one.other_review.and_then(named).map(|other| other.name.clone()),
            link: link(one.review, &review.origin),
        })
    };
    Ok(found.into_iter().filter_map(entry).collect())
}
