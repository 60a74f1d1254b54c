//! Searches an outside index. Each service's file says what to ask and how to read the reply.

mod crossref;
mod http;
pub mod openalex;
mod semantic_scholar;

use serde_json::Value;
use sqlx::PgPool;
use sqlx::types::Json;

use self::http::Client;
use super::matching::Name;
use super::verdict::Evidence;
use super::{Failure, Index, Reference, Status, Work};
use crate::config::Config;
use crate::error::Result;
use crate::text::keys::hash;

/// Indexes grow, so an answer is asked for again after this long.
const CACHE_DAYS: i32 = 30;
/// One person has several ids, and one name many people. This many are followed.
const MOST_NAMESAKES: usize = 2;

/// A look-up's answer, or why there is none. The outer error is ours.
type Answer<T> = Result<Result<T, Failure>>;

/// The ids and records in a reply, or nothing if it does not have the expected shape.
type Read = fn(&Value) -> Option<Vec<(String, Reference)>>;

struct Service {
    index: Index,
    /// The start of the names of its variables.
    prefix: &'static str,
    url: &'static str,
    /// Calls a second, and calls at once.
    limits: (f64, i32),
    by_title: fn(&Reference, &str) -> Vec<Query>,
    by_author: fn(&Reference, &Name) -> Query,
    by_doi: fn(&str) -> Query,
}

struct Query {
    path: Vec<String>,
    parameters: Vec<(&'static str, String)>,
    /// Whether 404 is how this route says that it has nothing.
    may_be_absent: bool,
    read: Read,
    /// Set if the reply lists people, not works: it asks for one person's works.
    works_of: Option<fn(&str) -> Query>,
}

impl Query {
    fn new(path: &[&str], parameters: &[(&'static str, &str)], read: Read) -> Self {
        let path = path.iter().flat_map(|part| part.split('/')).map(String::from).collect();
        let parameters = parameters.iter().map(|(name, value)| (*name, value.to_string())).collect();
        Self { path, parameters, may_be_absent: false, read, works_of: None }
    }

    fn or_absent(self) -> Self {
        Self { may_be_absent: true, ..self }
    }
}

pub struct Remote {
    db: PgPool,
    service: Service,
    client: Client,
}

impl Remote {
    /// Nothing for the local index.
    pub fn new(db: &PgPool, config: &Config, index: Index) -> Result<Option<Self>> {
        let service = match index {
            Index::Local => return Ok(None),
            Index::SemanticScholar => semantic_scholar::SERVICE,
            Index::Openalex => openalex::SERVICE,
            Index::Crossref => crossref::service(config),
        };
        Ok(Some(Self { db: db.clone(), client: Client::new(db, config, &service)?, service }))
    }

    pub fn index(&self) -> Index {
        self.service.index
    }

    pub fn hurry(&mut self) {
        self.client.hurry();
    }

    /// Searches by title, by first author and by DOI, as far as needed. An index that is `down` answers only from the cache.
    pub(super) async fn search(
        &self,
        cited: &Reference,
        evidence: &mut Evidence,
        down: Option<&Failure>,
    ) -> Answer<()> {
        if !cited.names_a_work() {
            return Ok(Ok(()));
        }
        let author = cited.authors.first().map(|name| Name::new(name));
        let title = cited.title.as_deref().map(search_words).filter(|words| !words.is_empty());
        let mut queries = title.map(|title| (self.service.by_title)(cited, &title)).unwrap_or_default();
        queries.extend(author.as_ref().map(|name| (self.service.by_author)(cited, name)));
        queries.reverse();
        while let Some(query) = queries.pop() {
            let found = match self.ask(&query, down).await? {
                Ok(found) => found,
                Err(failure) => return Ok(Err(failure)),
            };
            if let Some((works_of, author)) = query.works_of.zip(author.as_ref()) {
                let is_namesake =
                    |person: &&Work| person.reference.authors.iter().any(|name| Name::new(name).agrees(author));
                queries
                    .extend(found.iter().filter(is_namesake).take(MOST_NAMESAKES).map(|person| works_of(&person.id)));
                continue;
            }
            evidence.searched.extend(found);
            if evidence.weigh(cited).is_settled() {
                break;
            }
        }
        let confirmed = evidence.weigh(cited).fields.is_some_and(|fields| fields.doi.status == Status::Agrees);
        let Some(doi) = cited.doi.as_ref().filter(|_| !confirmed) else { return Ok(Ok(())) };
        Ok(self.ask(&(self.service.by_doi)(doi), down).await?.map(|found| evidence.by_doi.extend(found)))
    }

    /// Only answers are cached, never failures.
    async fn ask(&self, query: &Query, down: Option<&Failure>) -> Answer<Vec<Work>> {
        let question = hash(self.client.url(query).as_str());
        let cached = sqlx::query_scalar!(
            r#"select works as "works: Json<Vec<Work>>" from index_answers
               where question = $1 and fetched_at > now() - make_interval(days => $2)"#,
            question,
            CACHE_DAYS
        );
        if let Some(works) = cached.fetch_optional(&self.db).await? {
            return Ok(Ok(works.0));
        }
        if let Some(failure) = down {
            return Ok(Err(failure.clone()));
        }
        let records = match self.client.get(query).await? {
            Ok(records) => records,
            Err(failure) => return Ok(Err(failure)),
        };
        let work = |(id, reference)| Work { index: Some(self.index()), id, reference };
        let works: Vec<Work> = records.into_iter().map(work).collect();
        sqlx::query!(
            "with expired as (delete from index_answers where fetched_at <= now() - make_interval(days => $3) and question <> $1)
             insert into index_answers values ($1, $2::text::json)
             on conflict (question) do update set works = excluded.works, fetched_at = now()",
            question,
            serde_json::to_string(&works)?,
            CACHE_DAYS
        )
        .execute(&self.db)
        .await?;
        Ok(Ok(works))
    }
}

/// Punctuation and capitals are operators to some indexes, and hyphens lose matches.
fn search_words(text: &str) -> String {
    let text = text.to_lowercase().replace("'s ", " ").replace("’s ", " ");
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(40).collect::<Vec<_>>().join(" ")
}
