//! What is behind the figures of a run.

use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::Decision;
use super::sentences::{Found, Selection};
use crate::db::column;
use crate::db::paging::Listing;
use crate::error::Result;

/// A row of `analysis_items`, whose columns say what the fields mean.
#[derive(Default)]
pub struct Item {
    pub part: &'static str,
    pub decision: Decision,
    pub review: Uuid,
    pub segment: Option<Uuid>,
    pub value: Option<f64>,
    pub other_review: Option<Uuid>,
    pub other_text: Option<String>,
}

/// Leaves out those of reviews that were removed meanwhile.
pub async fn store(tx: &mut PgConnection, run: Uuid, items: &[Item]) -> Result<()> {
    for items in items.chunks(10_000) {
        sqlx::query!(
            "insert into analysis_items select $1, new.*
             from unnest($2::text[], $3::text[], $4::uuid[], $5::uuid[], $6::float8[], $7::uuid[], $8::text[])
                  as new (part, decision, review_id) where review_id in (select id from reviews)",
            run,
            column(items, |item| item.part) as _,
            column(items, |item| item.decision.name()) as _,
            &column(items, |item| item.review),
            column(items, |item| item.segment) as _,
            column(items, |item| item.value) as _,
            column(items, |item| item.other_review) as _,
            column(items, |item| item.other_text.as_deref()) as _
        )
        .execute(&mut *tx)
        .await?;
    }
    Ok(())
}

pub struct Wanted<'a> {
    pub run: Uuid,
    pub part: &'a str,
    /// As the items were stored.
    pub among: Decision,
    /// Of their papers.
    pub decision: Decision,
    pub whole_reviews: bool,
}

/// A page of them with the highest values first, and how many there are in all.
pub async fn list(
    db: &PgPool,
    wanted: Wanted<'_>,
    selection: &Selection,
    listing: &Listing,
) -> Result<(Vec<Found>, usize)> {
    let rows = sqlx::query!(
        r#"select review_id, value, other_review_id, other_text, total as "total!",
                  (select text from segments s where s.bundle_id = page.bundle_id and s.id = segment_id) as text
           from (
               select i.*, r.bundle_id, count(*) over () as total
               from analysis_items i join reviews r on r.id = i.review_id join papers p on p.id = r.paper_id
               left join reviews o on o.id = i.other_review_id
               where run_id = $1 and part = $2 and decision = $3 and $4 in ('all', p.outcome) and (segment_id is null) = $5
                 and ($6::text is null or $6 = r.origin or $6 = 'generated' and r.origin <> 'human')
                 and ($7::text is null or $7 = o.origin) and ($8::uuid is null or $8 = r.id)
               order by value desc nulls last, review_id, segment_id, other_review_id limit $9 offset $10
           ) page order by value desc nulls last, review_id, segment_id, other_review_id"#,
        wanted.run,
        wanted.part,
        wanted.among.name(),
        wanted.decision.name(),
        wanted.whole_reviews,
        selection.origin,
        selection.other,
        selection.review,
        Listing::LIMIT,
        listing.offset()
    );
    let rows = rows.fetch_all(db).await?;
    let total = rows.first().map_or(0, |row| row.total as usize);
    let found = rows.into_iter().map(|row| Found {
        review: row.review_id,
        text: row.text,
        value: row.value,
        other_review: row.other_review_id,
        other_text: row.other_text,
        gold: None,
    });
    Ok((found.collect(), total))
}
