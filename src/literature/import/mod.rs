//! Importing articles, outputs made elsewhere and disciplines. A later file fills gaps, and overwrites no article.

mod fields;
mod identity;
mod rows;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::json;
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use self::identity::{Identities, Spellings};
pub use self::rows::Contents;
use self::rows::{Given, Row};
use super::Task;
use super::articles::{self, Article};
use super::measures::Metric;
use super::outputs::{self, Output, Score};
use crate::accounts::{Access, Role, audit};
use crate::corpus::projects;
use crate::corpus::terms::{self, Terms};
use crate::db::column;
use crate::error::{Error, Result};
use crate::text::keys::folded;
use crate::text::records::Input;
use crate::text::{counted, grouped};

/// Counts only what is new.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = LiteratureImported)]
pub struct Imported {
    pub articles: usize,
    /// Articles that were there, and got a part that they lacked.
    pub articles_completed: usize,
    pub outputs: usize,
    /// Of those outputs.
    pub unanswered: usize,
    pub references: usize,
    pub entailment_labels: u64,
    /// Journals that got a discipline, or another one.
    pub journals: u64,
    pub warnings: Vec<String>,
    /// The counts in words and, after an upload, the warnings.
    pub told: String,
}

/// `store`, for files that are sent to the site.
pub async fn upload(db: &PgPool, access: &Access, files: Vec<Input>, terms: Option<Terms>) -> Result<Imported> {
    super::require(access, Role::Admin)?;
    if files.is_empty() {
        return Err(Error::invalid("Choose at least one file."));
    }
    let contents = tokio::task::spawn_blocking(move || Contents::read(files, None)).await??;
    let mut tx = db.begin().await?;
    let mut imported = store(&mut tx, access, contents, terms).await?;
    tx.commit().await?;
    imported.warnings.iter().for_each(|warning| imported.told += &format!("\nWarning: {warning}"));
    Ok(imported)
}

pub async fn store(
    tx: &mut PgConnection,
    access: &Access,
    mut contents: Contents,
    terms: Option<Terms>,
) -> Result<Imported> {
    let project = super::require(access, Role::Admin)?;
    projects::lock(tx, project).await?;
    settle_spellings(tx, project, &mut contents).await?;
    let mut imported = Imported { warnings: contents.warnings, ..Imported::default() };
    imported.journals = store_disciplines(tx, project, contents.disciplines).await?;
    let given = store_articles(tx, project, contents.rows, &mut imported).await?;
    store_outputs(tx, project, given, &mut imported).await?;
    if let Some(terms) = terms {
        terms::store(&mut *tx, project, &terms).await?;
    }
    let unmapped = sqlx::query_scalar!(
        r#"select distinct journal as "journal!" from articles a where project_id = $1 and discipline is null and journal is not null
             and exists (select from journal_disciplines where project_id = $1)
             and not exists (select from journal_disciplines where project_id = $1 and journal = a.journal) order by 1"#,
        project
    );
    let unmapped = unmapped.fetch_all(&mut *tx).await?;
    if let Some(first) = unmapped.first() {
        imported
            .warnings
            .push(format!("There is no discipline for {}, such as {first:?}.", counted(unmapped.len(), "journal")));
    }
    imported.told = imported.in_words();
    super::outdate_results(&mut *tx, project).await?;
    audit::record(tx, access, None, &format!("Imported files. {}", imported.told)).await?;
    Ok(imported)
}

impl Imported {
    fn in_words(&self) -> String {
        let unanswered =
            if self.unanswered > 0 { format!(" ({} unanswered)", grouped(self.unanswered)) } else { String::new() };
        let parts = [
            (self.articles > 0, counted(self.articles, "article")),
            (self.articles_completed > 0, format!("more parts of {}", counted(self.articles_completed, "article"))),
            (self.outputs > 0, counted(self.outputs, "output") + &unanswered),
            (self.references > 0, counted(self.references, "generated reference")),
            (self.entailment_labels > 0, counted(self.entailment_labels, "entailment label")),
            (self.journals > 0, format!("the discipline of {}", counted(self.journals, "journal"))),
        ];
        let parts: Vec<String> = parts.into_iter().filter(|(any, _)| *any).map(|(_, part)| part).collect();
        if parts.is_empty() {
            "Added nothing: the project has all of it.".into()
        } else {
            format!("Added {}.", parts.join(", "))
        }
    }
}

async fn settle_spellings(tx: &mut PgConnection, project: i64, contents: &mut Contents) -> Result<()> {
    let held = sqlx::query!(
        r#"with named as (select journal, discipline from articles where project_id = $1
                          union select journal, discipline from journal_disciplines where project_id = $1)
           select array(select journal from named where journal is not null) as "journals!",
                  array(select discipline from named where discipline is not null) as "disciplines!",
                  array(select distinct model from article_outputs where project_id = $1 and not archived) as "models!""#,
        project
    );
    let held = held.fetch_one(tx).await?;
    let [mut journals, mut disciplines] = [held.journals, held.disciplines].map(|names| Spellings::new(names, folded));
    // Punctuation tells models apart, as in "1.5B" and "15B".
    let mut models = Spellings::new(held.models, str::to_lowercase);
    for Row { article, outputs, .. } in &mut contents.rows {
        article.journal.iter_mut().for_each(|name| journals.settle(name));
        article.discipline.iter_mut().for_each(|name| disciplines.settle(name));
        outputs.iter_mut().for_each(|output| models.settle(&mut output.model));
    }
    for [_, journal, discipline] in &mut contents.disciplines {
        journals.settle(journal);
        disciplines.settle(discipline);
    }
    Ok(())
}

async fn store_disciplines(tx: &mut PgConnection, project: i64, given: Vec<[String; 3]>) -> Result<u64> {
    let mut disciplines = BTreeMap::new();
    for [place, journal, discipline] in given {
        if let Some(other) =
            disciplines.insert(journal.clone(), discipline.clone()).filter(|other| *other != discipline)
        {
            return Err(Error::invalid(format!("the journal {journal:?} is under both {other:?} and {discipline:?}."))
                .at(place));
        }
    }
    let stored = sqlx::query!(
        "insert into journal_disciplines select $1, * from jsonb_each_text($2) on conflict (project_id, journal)
         do update set discipline = excluded.discipline where journal_disciplines.discipline <> excluded.discipline",
        project,
        json!(disciplines)
    );
    Ok(stored.execute(tx).await?.rows_affected())
}

/// An output with its place in the files, and its article.
type Placed = (String, Uuid, Given);

async fn store_articles(
    tx: &mut PgConnection,
    project: i64,
    rows: Vec<Row>,
    imported: &mut Imported,
) -> Result<Vec<Placed>> {
    let mut identities = Identities::default();
    for held in sqlx::query!("select id, own_id, doi, title from articles where project_id = $1", project)
        .fetch_all(&mut *tx)
        .await?
    {
        identities.note(held.id, [&held.own_id, &held.doi, &held.title]);
    }
    let ids = rows.iter().map(|row| identities.resolve(&row.article).map_err(|error| error.at(&row.place)));
    let ids: Vec<Uuid> = ids.collect::<Result<_>>()?;
    let held: HashMap<_, _> =
        articles::load(&mut *tx, project, &ids).await?.into_iter().map(|one| (one.id, one)).collect();

    let (mut merged, mut positions, mut given) = (Vec::new(), HashMap::new(), Vec::new());
    let mut differences = BTreeMap::<_, (usize, String)>::new();
    for (Row { place, article, outputs }, id) in rows.into_iter().zip(ids) {
        let at = *positions.entry(id).or_insert_with(|| {
            merged.push(held.get(&id).cloned().unwrap_or(Article { id, ..Article::default() }));
            merged.len() - 1
        });
        for field in identity::fill(&mut merged[at], article) {
            differences.entry(field).or_insert((0, place.clone())).0 += 1;
        }
        given.extend(outputs.into_iter().map(|output| (place.clone(), id, output)));
    }
    imported.warnings.extend(differences.into_iter().map(|(field, (count, place))| {
        format!("{place}: the article already has another {field}, which is kept ({} in all).", counted(count, "row"))
    }));
    merged.retain(|article| held.get(&article.id) != Some(article));
    imported.articles_completed = merged.iter().filter(|article| held.contains_key(&article.id)).count();
    imported.articles = merged.len() - imported.articles_completed;
    for articles in merged.chunks(50) {
        sqlx::query!(
            "insert into articles (project_id, id, own_id, doi, title, keywords, abstract, body, cited, journal, discipline, key_points, other_fields)
             select $1, id, own_id, doi, title, keywords, abstract, body, cited, journal, discipline, key_points, other_fields
             from jsonb_populate_recordset(null::articles, $2)
             on conflict (id) do update set (own_id, doi, title, keywords, abstract, body, cited, journal, discipline, key_points, other_fields)
                 = (excluded.own_id, excluded.doi, excluded.title, excluded.keywords, excluded.abstract, excluded.body, excluded.cited,
                    excluded.journal, excluded.discipline, coalesce(articles.key_points, excluded.key_points), excluded.other_fields)",
            project,
            json!(articles)
        )
        .execute(&mut *tx)
        .await?;
    }
    Ok(given)
}

async fn store_outputs(tx: &mut PgConnection, project: i64, given: Vec<Placed>, imported: &mut Imported) -> Result<()> {
    let held = sqlx::query!(
        r#"select id, article_id, model, task as "task: Task", digest from article_outputs where project_id = $1 and not archived"#,
        project
    );
    let held = held.fetch_all(&mut *tx).await?.into_iter();
    let mut held: HashMap<_, _> =
        held.map(|one| ((one.article_id, one.model, one.task), (one.id, one.digest))).collect();
    let (mut new, mut labels) = (Vec::new(), BTreeMap::new());
    for (place, article, Given { model, task, written, labels: own }) in given {
        let id = match held.entry((article, model.clone(), task)) {
            Entry::Occupied(held) if held.get().1 == written.digest() => held.get().0,
            Entry::Occupied(_) => {
                let task = task.title().to_lowercase();
                let refusal = format!(
                    "{model:?} already has another output for {task} on this article. Give these outputs another model name."
                );
                return Err(Error::invalid(refusal).at(place));
            }
            Entry::Vacant(free) => {
                let id = free.insert((Uuid::new_v4(), written.digest())).0;
                new.push(Output { id, article, model, task, written });
                id
            }
        };
        labels.extend(own.into_iter().map(|(judge, label)| ((id, judge), label)));
    }
    outputs::insert(tx, project, &new, None).await?;
    let labels: Vec<_> = labels.into_iter().collect();
    let scores = column(&labels, |((id, judge), label)| Score::new(*id, Metric::Entail, judge, f64::from(*label)));
    imported.entailment_labels = outputs::store_scores(tx, &scores).await?;
    imported.outputs = new.len();
    imported.unanswered = new.iter().filter(|output| !output.written.answered).count();
    imported.references = new.iter().map(|output| output.written.references.len()).sum();
    Ok(())
}
