//! A run's reviews, labelled or not, in a seeded order. A sample is the start of it, so samples overlap.

use std::collections::{HashMap, HashSet};

use sqlx::PgPool;
use uuid::Uuid;

use super::figure::single_origins;
use crate::error::Result;
use crate::runs::Job;

pub struct Review {
    pub id: Uuid,
    pub paper: Uuid,
    pub origin: String,
    pub outcome: Option<String>,
    /// Its paper's place in the order. It depends on the title and the seed, and on no id.
    pub rank: Vec<u8>,
    /// Those with a sentence that is no heading.
    pub sections: Vec<String>,
}

/// A paper's reviews are together.
pub async fn reviews(job: &Job, seed: u32) -> Result<Vec<Review>> {
    Ok(sqlx::query_as!(
        Review,
        r#"select r.id, r.paper_id as paper, r.origin, p.outcome, sha256(p.title_key || int8send($2)) as "rank!",
                  coalesce(s.sections, '{}') as "sections!"
           from papers p join reviews r on r.paper_id = p.id left join (
               select review_id, array_agg(distinct section) as sections from segments
               where bundle_id in (select id from bundles where project_id = $3) and not archived and not heading and text ~ '\S'
               group by review_id
           ) s on s.review_id = r.id
           where p.id = any ($1) order by 5, r.name collate "C""#,
        &job.papers[..],
        i64::from(seed),
        job.project()
    )
    .fetch_all(&job.db)
    .await?)
}

pub fn origins(reviews: &[Review]) -> Vec<String> {
    single_origins(reviews.iter().map(|review| review.origin.as_str()))
}

pub fn by_paper(reviews: &[Review]) -> impl Iterator<Item = &[Review]> {
    reviews.chunk_by(|a, b| a.paper == b.paper)
}

/// Lets each group have its first `most` papers.
pub struct Quota<K> {
    most: usize,
    taken: HashMap<K, HashSet<Uuid>>,
}

impl<K: Eq + std::hash::Hash> Quota<K> {
    pub fn new(most: usize) -> Self {
        Self { most, taken: HashMap::new() }
    }

    pub fn admits(&mut self, group: K, paper: Uuid) -> bool {
        let taken = self.taken.entry(group).or_default();
        taken.contains(&paper) || taken.len() < self.most && taken.insert(paper)
    }
}

#[derive(Clone)]
pub struct Sentence {
    pub id: Uuid,
    pub review: Uuid,
    pub text: String,
    pub section: String,
    pub heading: bool,
}

/// In the order of `reviews`, and then as they are read.
pub async fn sentences(db: &PgPool, reviews: &[Uuid]) -> Result<Vec<Sentence>> {
    Ok(sqlx::query_as!(
        Sentence,
        "select s.id, s.review_id as review, s.text, s.section, s.heading from unnest($1::uuid[]) with ordinality as wanted (id, at)
         join reviews r using (id) join segments s on s.bundle_id = r.bundle_id and s.review_id = r.id
         where not s.archived order by at, s.position",
        reviews
    )
    .fetch_all(db)
    .await?)
}

/// Each review as one text, headings included.
pub async fn texts(db: &PgPool, reviews: impl Iterator<Item = Uuid>, between: &str) -> Result<HashMap<Uuid, String>> {
    let sentences = sentences(db, &Vec::from_iter(reviews.collect::<HashSet<_>>())).await?;
    let joined = |own: &[Sentence]| own.iter().map(|one| one.text.as_str()).collect::<Vec<_>>().join(between);
    Ok(sentences.chunk_by(|a, b| a.review == b.review).map(|own| (own[0].review, joined(own))).collect())
}
