//! Writes a batch's new rows, with one statement a table.

use serde_json::json;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Incoming, NewBundle, Store};
use crate::corpus::submissions;
use crate::db::column;
use crate::error::Result;

impl Store {
    pub(super) async fn insert_papers(&mut self, tx: &mut PgConnection, papers: &[(Uuid, Incoming)]) -> Result<()> {
        self.added.papers += papers.len();
        sqlx::query!(
            "insert into papers (project_id, id, title, title_key, outcome, details, summary, body, body_key, closed)
             select $1, * from unnest($2::uuid[], $3::text[], $4::bytea[], $5::text[], $6::text[]::json[], $7::text[], $8::text[], $9::bytea[], $10::bool[])",
            self.project,
            &column(papers, |(id, _)| *id),
            column(papers, |(_, new)| new.paper.title.as_str()) as _,
            &column(papers, |(_, new)| new.title_key.clone()),
            column(papers, |(_, new)| new.paper.details.outcome()) as _,
            &column(papers, |(_, new)| json!(new.paper.details).to_string()),
            column(papers, |(_, new)| new.summary.as_str()) as _,
            column(papers, |(_, new)| new.paper.body.as_str()) as _,
            &column(papers, |(_, new)| new.body_key.clone()),
            &column(papers, |(_, new)| submissions::closed(&new.paper.details, &new.paper.body))
        )
        .execute(&mut *tx)
        .await?;
        for (id, pdf) in papers.iter().filter_map(|(id, new)| Some((id, new.pdf.as_ref()?))) {
            submissions::store_pdf(tx, *id, pdf, false).await?;
        }
        Ok(())
    }

    /// Unlabelled reviews join a bundle of their kind that nobody has been assigned to, if the paper has one.
    pub(super) async fn insert_bundles(&self, tx: &mut PgConnection, bundles: &mut [NewBundle]) -> Result<()> {
        let papers = column(bundles, |bundle| bundle.paper_id);
        let open = sqlx::query!(
            "select id, paper_id, generated from bundles where paper_id = any ($1) and not fixed for update",
            &papers
        );
        for open in open.fetch_all(&mut *tx).await? {
            let fits = |new: &&mut NewBundle| {
                !new.labelled && (new.paper_id, new.generated) == (open.paper_id, open.generated)
            };
            bundles.iter_mut().filter(fits).for_each(|new| new.id = open.id);
        }
        sqlx::query!(
            "insert into bundles (project_id, slots, id, paper_id, generated)
             select $1, $2, * from unnest($3::uuid[], $4::uuid[], $5::bool[]) on conflict do nothing",
            self.project,
            self.slots,
            &column(bundles, |bundle| bundle.id),
            &papers,
            &column(bundles, |bundle| bundle.generated)
        )
        .execute(tx)
        .await?;
        Ok(())
    }

    pub(super) async fn insert_reviews(&mut self, tx: &mut PgConnection, bundles: &[NewBundle]) -> Result<()> {
        let reviews: Vec<_> =
            bundles.iter().flat_map(|bundle| bundle.reviews.iter().map(move |new| (bundle, new))).collect();
        sqlx::query!(
            "insert into reviews (id, bundle_id, paper_id, name, origin, details, fingerprint, content_hash, segment_count)
             select * from unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::text[], $5::text[], $6::text[]::json[], $7::bytea[], $8::bytea[], $9::int[])",
            &column(&reviews, |(_, new)| new.id),
            &column(&reviews, |(bundle, _)| bundle.id),
            &column(&reviews, |(bundle, _)| bundle.paper_id),
            &column(&reviews, |(_, new)| new.review.name.clone()),
            &column(&reviews, |(_, new)| new.review.origin.clone()),
            &column(&reviews, |(_, new)| json!(new.review.details).to_string()),
            &column(&reviews, |(_, new)| new.fingerprint.clone()),
            &column(&reviews, |(_, new)| new.content_hash.clone()),
            &column(&reviews, |(_, new)| new.review.segments.len() as i32)
        )
        .execute(&mut *tx)
        .await?;

        let segments: Vec<_> =
            reviews.iter().flat_map(|&(bundle, new)| (0..new.places.len()).map(move |at| (bundle, new, at))).collect();
        sqlx::query!(
            "insert into segments (id, bundle_id, review_id, position, text, section, heading, fields)
             select * from unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::int[], $5::text[], $6::text[], $7::bool[], $8::text[]::json[])",
            &column(&segments, |&(_, new, at)| new.segment_id(at)),
            &column(&segments, |(bundle, ..)| bundle.id),
            &column(&segments, |(_, new, _)| new.id),
            &column(&segments, |&(.., at)| at as i32),
            column(&segments, |&(_, new, at)| new.review.segments[at].text.as_str()) as _,
            column(&segments, |&(_, new, at)| new.places[at].section) as _,
            &column(&segments, |&(_, new, at)| new.places[at].heading),
            &column(&segments, |&(_, new, at)| json!(new.review.segments[at].fields).to_string())
        )
        .execute(tx)
        .await?;
        self.added.reviews += reviews.len();
        self.added.segments += segments.len();
        Ok(())
    }
}
