//! The passages of a paper and its rebuttals that best match a review's sentence.

use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::reading;
use crate::error::{Error, Result};

#[derive(Serialize, ToSchema)]
pub struct Match {
    pub passage: i32,
    /// The words of the passage that matched.
    pub terms: Vec<String>,
}

pub async fn search(db: &PgPool, bundle: Uuid, segment: Uuid) -> Result<Vec<Match>> {
    let sentence = sqlx::query_scalar!("select text from segments where bundle_id = $1 and id = $2", bundle, segment);
    by_words(db, bundle, &sentence.fetch_optional(db).await?.ok_or_else(|| Error::not_found("segment"))?).await
}

/// The best three by BM25 over Postgres's stems. `ts_rank` does not weigh a word by its rarity, and within one
/// paper that is what tells passages apart. Only passages that may be read with the bundle count, in the weights too.
pub async fn by_words(db: &PgPool, bundle: Uuid, sentence: &str) -> Result<Vec<Match>> {
    reading::prepare(db, bundle).await?;
    Ok(sqlx::query_as!(
        Match,
        r#"with prose as materialized (
               select position, text, search, length(search) / avg(length(search)) over () as size, count(*) over () as passages
               from bundle_passages where bundle_id = $1 and level = 0 and source <> 'meta_review' and length(search) > 0
           ), hits as (
               select position, lexeme, size, passages, cardinality(positions) as times, count(*) over (partition by lexeme) as spread
               from prose, unnest(search) where lexeme = any (array(select lexeme from unnest(to_tsvector('english', $2))))
           ), best as (
               select position, array_agg(lexeme) as lexemes,
                      sum(ln(1 + (passages - spread + 0.5) / (spread + 0.5))::float8 * times / (times + 0.3 + 0.9 * size)) as score
               from hits group by position order by score desc, position limit 3
           )
           select position as "passage!",
                  array(select distinct token from ts_parse('default', text) where ts_lexize('english_stem', token) && lexemes) as "terms!"
           from best join prose using (position) order by score desc, position"#,
        bundle,
        sentence
    )
    .fetch_all(db)
    .await?)
}
