//! A bundle as its annotators and its adjudicator read it.
//!
//! These types have no field for a review's name, origin, scores or dates. The callers check who is asking.

use serde::Serialize;
use sqlx::{PgExecutor, PgPool, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::documents::{GENERAL_RESPONSES, PaperDetails, ReviewDetails};
use crate::db::column;
use crate::error::{Error, Result};
use crate::text::{banners, excerpt, markdown, passages};

#[derive(Serialize, ToSchema)]
pub struct BlindReview {
    pub id: Uuid,
    /// Counts from 1, in the order of the random ids.
    pub number: usize,
    pub segments: Vec<BlindSegment>,
}

#[derive(Serialize, ToSchema)]
pub struct BlindSegment {
    pub id: Uuid,
    pub text: String,
    /// The text with its Markdown and maths rendered. Safe to put in a page.
    pub html: String,
    pub section: String,
    pub heading: bool,
    /// Whether it begins a bullet or a numbered point.
    pub item: bool,
}

pub async fn reviews(db: impl PgExecutor<'_>, bundle: Uuid) -> Result<Vec<BlindReview>> {
    let rows = sqlx::query!(
        "select id, review_id, text, section, heading from segments where bundle_id = $1 and not archived order by review_id, position",
        bundle
    );
    let mut reviews: Vec<BlindReview> = Vec::new();
    for row in rows.fetch_all(db).await? {
        let (html, item) = (markdown::inline(&row.text), markdown::is_item(&row.text));
        let segment =
            BlindSegment { id: row.id, text: row.text, html, section: row.section, heading: row.heading, item };
        match reviews.last_mut().filter(|review| review.id == row.review_id) {
            Some(review) => review.segments.push(segment),
            None => reviews.push(BlindReview { id: row.review_id, number: reviews.len() + 1, segments: vec![segment] }),
        }
    }
    Ok(reviews)
}

#[derive(Serialize, ToSchema)]
pub struct PaperText {
    pub passages: Vec<Passage>,
}

#[derive(Serialize, ToSchema)]
pub struct Passage {
    pub id: i32,
    /// `paper`, `rebuttal` or `meta_review`.
    pub source: String,
    /// 0 for prose, else the depth of a heading.
    pub level: i16,
    pub html: String,
    /// What it defines, such as `table:3`.
    pub anchors: Vec<String>,
}

pub async fn paper(db: &PgPool, bundle: Uuid) -> Result<PaperText> {
    prepare(db, bundle).await?;
    let passages = sqlx::query_as!(
        Passage,
        r#"select position as "id!", source as "source!", level as "level!", html as "html!", anchors as "anchors!"
           from bundle_passages where bundle_id = $1 order by source = 'meta_review', position"#,
        bundle
    );
    Ok(PaperText { passages: passages.fetch_all(db).await? })
}

/// Cuts the texts that go with a bundle into passages, the first time that it is read.
pub(super) async fn prepare(db: &PgPool, bundle: Uuid) -> Result<()> {
    if sqlx::query_scalar!("select prepared from bundles where id = $1", bundle).fetch_one(db).await? {
        return Ok(());
    }
    let mut tx = db.begin().await?;
    let paper = sqlx::query!(
        r#"select p.id, coalesce(p.original_body, p.body) as "body!", p.details as "details: Json<PaperDetails>" from papers p join bundles b on b.paper_id = p.id
           where b.id = $1 for no key update of p"#,
        bundle
    );
    let paper = paper.fetch_one(&mut *tx).await?;
    let done = sqlx::query!(
        r#"select source, review_id, max(position) as "last!" from passages where paper_id = $1 group by 1, 2"#,
        paper.id
    );
    let done = done.fetch_all(&mut *tx).await?;
    let reviews = sqlx::query!(
        r#"select id, details as "details: Json<ReviewDetails>" from reviews where bundle_id = $1 order by id"#,
        bundle
    );

    let PaperDetails { meta_review, fields, .. } = paper.details.0;
    let to_all = fields
        .get(GENERAL_RESPONSES)
        .and_then(|list| list.as_array())
        .into_iter()
        .flatten()
        .filter_map(|text| text.as_str());
    let mut texts = vec![
        ("paper", None, None, paper.body),
        ("meta_review", None, None, meta_review.unwrap_or_default()),
        ("rebuttal", None, Some("Reply to all reviewers".into()), to_all.collect::<Vec<_>>().join("\n\n")),
    ];
    for (index, review) in reviews.fetch_all(&mut *tx).await?.into_iter().enumerate() {
        let heading = format!("Reply to review {}", index + 1);
        texts.push(("rebuttal", Some(review.id), Some(heading), review.details.rebuttals.join("\n\n")));
    }
    texts.retain(|(source, review, _, text)| {
        !text.is_empty() && !done.iter().any(|row| (row.source.as_str(), row.review_id) == (source, *review))
    });
    let cut = move || {
        texts
            .into_iter()
            .flat_map(|(source, review, heading, text)| cut(heading, &text).map(move |part| (source, review, part)))
            .collect()
    };
    let rows: Vec<_> = tokio::task::spawn_blocking(cut).await?;

    sqlx::query!(
        "with marked as (update bundles set prepared = true where id = $1)
         insert into passages (paper_id, position, source, review_id, level, text, html, anchors)
         select $2, $3::int + at, source, review, level, text, html, string_to_array(anchors, ' ')
         from unnest($4::text[], $5::uuid[], $6::smallint[], $7::text[], $8::text[], $9::text[])
              with ordinality as new (source, review, level, text, html, anchors, at)",
        bundle,
        paper.id,
        done.iter().map(|row| row.last).max().unwrap_or(-1),
        column(&rows, |(source, ..)| *source) as _,
        column(&rows, |(_, review, _)| *review) as _,
        &column(&rows, |(.., (passage, _))| i16::from(passage.level)),
        column(&rows, |(.., (passage, _))| passage.text.as_str()) as _,
        column(&rows, |(.., (_, html))| html.as_str()) as _,
        &column(&rows, |(.., (passage, _))| passage.anchors.join(" "))
    )
    .execute(&mut *tx)
    .await?;
    Ok(tx.commit().await?)
}

/// Each passage with its HTML.
fn cut(heading: Option<String>, text: &str) -> impl Iterator<Item = (passages::Passage, String)> + use<> {
    let render = if passages::is_markdown(text) { markdown::inline } else { markdown::plain };
    let heading = heading.map(|text| passages::Passage { level: 1, text, anchors: Vec::new() });
    heading.into_iter().chain(passages::split(&banners::conceal(text))).map(move |passage| {
        let html = render(&passage.text);
        (passage, html)
    })
}

/// What annotators choose a paper by: its abstract, or else the first real paragraph of its body.
pub(super) fn summary(details: &PaperDetails, body: &str) -> String {
    let text = details.r#abstract.clone().unwrap_or_else(|| {
        let start = &body[..body.floor_char_boundary(3000)];
        let mut prose = passages::split(&banners::conceal(start)).into_iter().filter(|passage| passage.level == 0);
        prose.find(|passage| passage.text.len() > 300).map_or_else(|| start.to_owned(), |passage| passage.text)
    });
    excerpt(&banners::conceal(&text), 2000)
}

pub async fn pdf(db: &PgPool, bundle: Uuid) -> Result<Vec<u8>> {
    let pdf =
        sqlx::query_scalar!("select concealed from paper_files join bundles using (paper_id) where id = $1", bundle);
    pdf.fetch_optional(db).await?.ok_or_else(|| Error::not_found("PDF"))
}
