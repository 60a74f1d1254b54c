//! The local index: works in Postgres, found by hashed keys of their titles, authors and DOIs.

use std::collections::HashMap;

use sqlx::PgPool;
use sqlx::types::Json;

use super::matching::{Name, Title};
use super::verdict::Evidence;
use super::{Index, Reference, Work};
use crate::db::column;
use crate::error::Result;

/// A key that more works share says little, so only this many of them are looked at.
const WORKS_PER_KEY: i64 = 40;
const CANDIDATES: i64 = 10;
/// A work is found by this many of its authors.
const KEYED_AUTHORS: usize = 5;
const KEYED_WORDS: usize = 16;

pub async fn is_empty(db: &PgPool) -> Result<bool> {
    Ok(sqlx::query_scalar!(r#"select not exists (select from indexed_works) as "empty!""#).fetch_one(db).await?)
}

pub async fn size(db: &PgPool) -> Result<i64> {
    Ok(sqlx::query_scalar!(r#"select count(*) as "count!" from indexed_works"#).fetch_one(db).await?)
}

/// Changes with every load that changes a work, since that work gets a new number.
pub async fn revision(db: &PgPool) -> Result<i64> {
    Ok(sqlx::query_scalar!("select max(number) from indexed_works").fetch_one(db).await?.unwrap_or(0))
}

/// FNV-1a. Keys are stored, so a change to it or to what is hashed needs every index loaded again.
fn key(parts: &[&str]) -> i32 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)).cast_signed()
}

fn doi_key(reference: &Reference) -> Option<i32> {
    reference.doi.as_ref().map(|doi| key(&["doi", doi]))
}

/// Keys with their weights. Pairs of neighbouring words are rare enough to look up, and a changed word spoils only two.
fn search_keys(reference: &Reference, authors: usize, readings: usize) -> Vec<(i32, f32)> {
    let year = reference.year.map(|year| year.to_string()).unwrap_or_default();
    let mut keys = Vec::new();
    if let Some(title) = reference.title.as_deref().map(Title::new) {
        keys.extend([(key(&["title", &title.key]), 50.0), (key(&["title", &title.key, &year]), 50.0)]);
        let stems: Vec<String> =
            title.telling.iter().take(KEYED_WORDS).map(|word| word.chars().take(5).collect()).collect();
        keys.extend(stems.windows(2).map(|pair| (key(&["words", &pair[0], &pair[1]]), 1.0)));
    }
    for (at, name) in reference.authors.iter().take(authors).enumerate() {
        for name in Name::new(name).keys().take(readings) {
            keys.push((key(&["author", &name, &year]), 1.5));
            if at == 0 {
                keys.push((key(&["author", &name]), 0.5));
                keys.extend(reference.first_page.as_ref().map(|page| (key(&["page", &name, page]), 5.0)));
            }
        }
    }
    keys.sort_by_key(|(key, _)| *key);
    keys.dedup_by_key(|(key, _)| *key);
    keys
}

/// For each reference, the works that share the most and the rarest keys with it, and those with its DOI.
pub(super) async fn search(db: &PgPool, references: &[Reference]) -> Result<Vec<Evidence>> {
    let mut wanted = Vec::new();
    for (at, reference) in (0..).zip(references) {
        wanted.extend(search_keys(reference, 1, 2).into_iter().map(|(key, weight)| (at, key, weight, false)));
        wanted.extend(doi_key(reference).map(|key| (at, key, 1.0, true)));
    }
    let mut tx = db.begin().await?;
    // With a limit, the planner hopes to meet enough works early in the table.
    sqlx::raw_sql("set local enable_seqscan = off").execute(&mut *tx).await?;
    let hits = sqlx::query!(
        r#"with scores as (
               select w.at, w.by_doi, number, sum(w.weight / (3 + ln(cardinality(hit.numbers)))) as score
               from unnest($1::int[], $2::int[], $3::real[], $4::bool[]) as w (at, key, weight, by_doi),
                    lateral (select array(select number from indexed_works where keys @> array[w.key] limit $5) as numbers offset 0) hit,
                    unnest(hit.numbers) as number
               group by 1, 2, 3),
           ranked as (select *, row_number() over (partition by at, by_doi order by score desc, number) as place from scores)
           select at as "at!", by_doi as "by_doi!", number as "number!" from ranked where place <= $6 order by at, place"#,
        &column(&wanted, |wanted| wanted.0),
        &column(&wanted, |wanted| wanted.1),
        &column(&wanted, |wanted| wanted.2),
        &column(&wanted, |wanted| wanted.3),
        WORKS_PER_KEY,
        CANDIDATES
    );
    let hits = hits.fetch_all(&mut *tx).await?;
    let works = sqlx::query!(
        r#"select number, id, record as "record: Json<Reference>" from indexed_works where number = any($1)"#,
        &column(&hits, |hit| hit.number)
    );
    let works: HashMap<_, _> = works.fetch_all(&mut *tx).await?.into_iter().map(|work| (work.number, work)).collect();
    tx.commit().await?;

    let answered = |_| Evidence { answered: vec![Index::Local], ..Evidence::default() };
    let mut evidence: Vec<Evidence> = references.iter().map(answered).collect();
    for (hit, work) in hits.iter().filter_map(|hit| Some((hit, works.get(&hit.number)?))) {
        let found = &mut evidence[hit.at as usize];
        let list = if hit.by_doi { &mut found.by_doi } else { &mut found.searched };
        list.push(Work { index: Some(Index::Local), id: work.id.clone(), reference: work.record.0.clone() });
    }
    Ok(evidence)
}

/// The keys that a work is stored under.
pub(super) fn keys(reference: &Reference) -> Vec<i32> {
    search_keys(reference, KEYED_AUTHORS, 1).into_iter().map(|(key, _)| key).chain(doi_key(reference)).collect()
}
