//! Adds papers and reviews to a project, a batch at a time. What is there already is recognised and left alone.

mod insert;

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::json;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::documents::{ANNOTATOR_COLUMNS, Paper, PaperDetails, Review, Segment};
use super::submissions::{self, PaperPdf, VERSION};
use super::taxonomy::{self, ErrorType};
use super::terms::{self, Terms};
use super::{projects, reading};
use crate::accounts::{Access, blindness};
use crate::db::column;
use crate::error::{Error, Result};
use crate::text::keys::{self, folded};
use crate::text::records::Object;
use crate::text::sections::{self, Place};

/// A paper, with all that can be worked out before the database is asked.
pub struct Incoming {
    /// Its file and line, for messages.
    pub place: String,
    pub title_key: Vec<u8>,
    body_key: Vec<u8>,
    summary: String,
    paper: Paper,
    pdf: Option<PaperPdf>,
    reviews: Vec<IncomingReview>,
}

pub struct IncomingReview {
    pub id: Uuid,
    pub review: Review,
    pub places: Vec<Place>,
    pub labelled: bool,
    pub content_hash: Vec<u8>,
    fingerprint: Vec<u8>,
}

impl Incoming {
    pub fn new(place: String, mut paper: Paper, pdf: Option<PaperPdf>) -> Result<Self> {
        let reviews = paper
            .reviews
            .drain(..)
            .map(|review| IncomingReview::new(review, &paper.title))
            .collect::<Result<_>>()
            .map_err(|error| error.at(&place))?;
        let (title_key, body_key) = (keys::fingerprint([paper.title.as_str()]), keys::hash_of_words(&paper.body));
        Ok(Self {
            place,
            title_key,
            body_key,
            summary: reading::summary(&paper.details, &paper.body),
            paper,
            pdf,
            reviews,
        })
    }
}

impl IncomingReview {
    fn new(review: Review, title: &str) -> Result<Self> {
        let labelled = review.segments.iter().any(|segment| segment.gold.is_some());
        if let Some(index) = review.segments.iter().position(|segment| labelled && segment.gold.is_none()) {
            let message =
                "there is no \"reliability\", though other segments have one. Fill it in, or import without labels.";
            return Err(Error::invalid(message).at(format!("{}: segment {index}", review.name)));
        }
        let texts: Vec<&str> = review.segments.iter().map(|segment| segment.text.as_str()).collect();
        // A table has no nulls, and an exported one has columns of annotators. Neither makes it another review.
        let fields = |segment: &Segment| -> Object {
            let kept =
                segment.fields.iter().filter(|(key, value)| !value.is_null() && !key.starts_with(ANNOTATOR_COLUMNS));
            kept.map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let mut content = json!([review.details, texts, column(&review.segments, fields)]);
        content.sort_all_objects();
        // Many papers have a review that says only "Looks good", and that does not make them one paper.
        let commonplace = texts.iter().map(|text| text.len()).sum::<usize>() < 100;
        let (places, fingerprint) =
            (sections::outline(&texts), keys::fingerprint(texts.into_iter().chain(commonplace.then_some(title))));
        Ok(Self {
            id: Uuid::new_v4(),
            places,
            labelled,
            content_hash: keys::hash(content.to_string()),
            fingerprint,
            review,
        })
    }

    /// Random between reviews and consecutive within one, which keeps a review's rows together in every index.
    pub fn segment_id(&self, position: usize) -> Uuid {
        Uuid::from_u128(self.id.as_u128() ^ (position as u128 + 1))
    }
}

#[derive(Debug, Default, Serialize, serde::Deserialize, ToSchema)]
pub struct Added {
    pub papers: usize,
    pub reviews: usize,
    pub segments: usize,
    /// Reviews that the project had already.
    pub reviews_already_present: usize,
}

/// New reviews of one paper that are labelled together.
pub struct NewBundle {
    pub id: Uuid,
    pub paper_id: Uuid,
    pub title: String,
    pub paper_details: PaperDetails,
    pub body_key: Vec<u8>,
    pub generated: bool,
    pub labelled: bool,
    pub reviews: Vec<IncomingReview>,
}

#[derive(Default)]
pub struct Stored {
    pub bundles: Vec<NewBundle>,
    /// Reviews that were there already, with their stored ids and their places in the input.
    pub repeated: Vec<(Uuid, String, Review)>,
}

struct Known {
    id: Uuid,
    title: String,
    body_key: Vec<u8>,
    closed: bool,
    details: PaperDetails,
    reviews: Vec<(Uuid, String, Vec<u8>)>,
}

pub struct Store {
    project: i64,
    slots: i16,
    withheld: Vec<Uuid>,
    types: Vec<ErrorType>,
    keys_by_name: HashMap<String, String>,
    terms: Vec<Terms>,
    pub added: Added,
    pub new_types: BTreeSet<String>,
}

impl Store {
    pub async fn begin(tx: &mut PgConnection, access: &Access) -> Result<Self> {
        let project = access.project.id;
        projects::lock(tx, project).await?;
        Ok(Self {
            project,
            slots: projects::settings(&mut *tx, access).await?.annotators_per_bundle,
            withheld: blindness::withheld(&mut *tx, access).await?,
            types: taxonomy::list(tx, project).await?,
            keys_by_name: HashMap::new(),
            terms: Vec::new(),
            added: Added::default(),
            new_types: BTreeSet::new(),
        })
    }

    /// No paper may come twice in one batch.
    pub async fn add(&mut self, tx: &mut PgConnection, batch: Vec<Incoming>) -> Result<Stored> {
        let mut known = self.known(tx, &batch).await?;
        let (mut stored, mut new_papers) = (Stored::default(), Vec::new());
        for mut incoming in batch {
            let reviews = std::mem::take(&mut incoming.reviews);
            let place = incoming.place.clone();
            for terms in incoming.paper.terms.drain(..) {
                if !self.terms.contains(&terms) {
                    terms::store(&mut *tx, self.project, &terms).await.map_err(|error| error.at(&place))?;
                    self.terms.push(terms);
                }
            }
            let paper = match known.remove(&incoming.title_key) {
                Some(paper) => self.merge(tx, paper, incoming).await.map_err(|error| error.at(&place))?,
                None => {
                    let Paper { title, details, .. } = &incoming.paper;
                    let (id, body_key) = (Uuid::new_v4(), incoming.body_key.clone());
                    let paper = Known {
                        id,
                        title: title.clone(),
                        body_key,
                        closed: false,
                        details: details.clone(),
                        reviews: Vec::new(),
                    };
                    new_papers.push((id, incoming));
                    paper
                }
            };
            for mut review in reviews {
                self.name_types(tx, &mut review.review).await.map_err(|error| error.at(&place))?;
                stored.sort_in(&paper, &place, review)?;
            }
        }
        self.added.reviews_already_present += stored.repeated.len();
        self.insert_papers(tx, &new_papers).await?;
        self.insert_bundles(tx, &mut stored.bundles).await?;
        self.insert_reviews(tx, &stored.bundles).await?;
        Ok(stored)
    }

    async fn known(&self, tx: &mut PgConnection, batch: &[Incoming]) -> Result<HashMap<Vec<u8>, Known>> {
        let title_keys: Vec<Vec<u8>> = batch.iter().map(|incoming| incoming.title_key.clone()).collect();
        let rows = sqlx::query!(
            r#"select p.id, title, title_key, body_key, closed, p.details as "details: Json<PaperDetails>", r.id as review, r.name, r.content_hash
               from papers p join reviews r on r.paper_id = p.id where project_id = $1 and title_key = any ($2)"#,
            self.project,
            &title_keys
        );
        let mut known = HashMap::new();
        for row in rows.fetch_all(tx).await? {
            let paper = Known {
                id: row.id,
                title: row.title,
                body_key: row.body_key,
                closed: row.closed,
                details: row.details.0,
                reviews: Vec::new(),
            };
            known.entry(row.title_key).or_insert(paper).reviews.push((row.review, folded(&row.name), row.content_hash));
        }
        Ok(known)
    }

    /// Takes over the details that the stored paper lacks, and refuses those that contradict it.
    async fn merge(&self, tx: &mut PgConnection, mut paper: Known, incoming: Incoming) -> Result<Known> {
        // Whether an import fits what is stored would tell its sender what is stored.
        if self.withheld.contains(&paper.id) {
            return Err(blindness::refusal());
        }
        let differs = |what: &str| {
            let advice = "Change its title to import it as a separate paper, or use another project.";
            Error::invalid(format!(
                "{:?} is in this project already, with another {what}. {advice}",
                paper.title.trim()
            ))
        };
        let closed = submissions::closed(&incoming.paper.details, &incoming.paper.body);
        let (before, mut new) = (paper.details.clone(), incoming.paper.details);
        let version = new.fields.shift_remove(VERSION);
        // A copy without the original submission says nothing about the text.
        if !closed
            && paper.closed
            && submissions::replace_text(tx, paper.id, &paper.details, &incoming.paper.body).await?
        {
            paper.body_key = incoming.body_key;
            paper.details.fields.shift_remove(VERSION);
            paper.details.fields.extend(version.map(|version| (VERSION.into(), version)));
        } else if !closed && incoming.body_key != paper.body_key {
            return Err(differs("body text"));
        }
        if let Some(pdf) = incoming.pdf.filter(|_| !closed) {
            submissions::store_pdf(tx, paper.id, &pdf, paper.closed).await?;
        }
        if before.outcome().is_none() && new.outcome().is_some() || before.decision.is_none() {
            paper.details.decision = new.decision;
        } else if new.outcome().is_some() && new.outcome() != before.outcome() {
            return Err(differs("decision"));
        }
        let details = &mut paper.details;
        for (name, stored, new) in [
            ("abstract", &mut details.r#abstract, new.r#abstract),
            ("meta-review", &mut details.meta_review, new.meta_review),
        ] {
            if new.is_some_and(|new| *stored.get_or_insert_with(|| new.clone()) != new) {
                return Err(differs(name));
            }
        }
        for (key, value) in new.fields {
            if *details.fields.entry(&key).or_insert_with(|| value.clone()) != value {
                return Err(differs(&format!("{key:?}")));
            }
        }
        if paper.details != before {
            sqlx::query!(
                "update papers set details = $2::text::json, outcome = $3 where id = $1",
                paper.id,
                json!(paper.details).to_string(),
                paper.details.outcome()
            )
            .execute(tx)
            .await?;
        }
        Ok(paper)
    }

    /// Turns the names of error types into keys. A name that the project lacks becomes a new type.
    async fn name_types(&mut self, tx: &mut PgConnection, review: &mut Review) -> Result<()> {
        for name in review.segments.iter_mut().filter_map(|segment| segment.gold.as_mut()?.error_type.as_mut()) {
            if !self.keys_by_name.contains_key(name) {
                let key = match taxonomy::named(&self.types, name) {
                    Some(found) => found.key.clone(),
                    None => {
                        self.new_types.insert(name.trim().to_owned());
                        taxonomy::insert(tx, self.project, &mut self.types, name, "").await?
                    }
                };
                self.keys_by_name.insert(name.clone(), key);
            }
            *name = self.keys_by_name[name].clone();
        }
        Ok(())
    }
}

impl Stored {
    fn sort_in(&mut self, paper: &Known, place: &str, incoming: IncomingReview) -> Result<()> {
        let name = folded(&incoming.review.name);
        if let Some((id, _, hash)) = paper.reviews.iter().find(|(_, known, _)| *known == name) {
            let place = format!("{place}: {}", incoming.review.name);
            if *hash != incoming.content_hash {
                let message =
                    "this project has a review of that name already, with other content. Give this one another name.";
                return Err(Error::invalid(message).at(place));
            }
            self.repeated.push((*id, place, incoming.review));
            return Ok(());
        }
        let (generated, labelled) = (incoming.review.generated(), incoming.labelled);
        let mut of_paper = self.bundles.iter_mut().rev().take_while(|bundle| bundle.paper_id == paper.id);
        match of_paper.find(|bundle| (bundle.generated, bundle.labelled) == (generated, labelled)) {
            Some(bundle) => bundle.reviews.push(incoming),
            None => self.bundles.push(NewBundle {
                id: Uuid::new_v4(),
                paper_id: paper.id,
                title: paper.title.clone(),
                paper_details: paper.details.clone(),
                body_key: paper.body_key.clone(),
                generated,
                labelled,
                reviews: vec![incoming],
            }),
        }
        Ok(())
    }
}
