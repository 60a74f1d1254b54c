//! What annotators report about the material: bad segmentation, and reviews that seem machine-written.

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::workbench;
use crate::accounts::{Access, Role, audit, blindness};
use crate::db::paging::{Listing, Paged};
use crate::error::{Error, Result, limited};

#[derive(Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum NewReport {
    Segmentation { segment: Uuid, text: String },
    MachineWritten { review: Uuid, text: String },
}

/// It does the same whatever the review's origin, so its reply and its timing tell nothing.
pub async fn file(db: &PgPool, access: &Access, assignment: Uuid, report: &NewReport) -> Result<()> {
    let db = &mut *db.acquire().await?;
    let own = workbench::own(db, access, assignment).await?;
    let (kind, segment, review, text) = match report {
        NewReport::Segmentation { segment, text } => ("segmentation", Some(*segment), None, text),
        NewReport::MachineWritten { review, text } => ("machine_written", None, Some(*review), text),
    };
    let filed = sqlx::query!(
        "insert into reports (assignment_id, kind, review_id, segment_id, text)
         select $1, $2, review_id, $4, $6 from segments where bundle_id = $3 and (id = $4 or review_id = $5) limit 1 returning id",
        assignment,
        kind,
        own.bundle_id,
        segment,
        review,
        limited("report", text.trim(), 2000)?
    );
    filed.fetch_optional(db).await?.map(drop).ok_or_else(|| Error::invalid("This is not in the bundle."))
}

#[derive(Serialize, ToSchema)]
pub struct Report {
    pub id: Uuid,
    pub kind: String,
    pub bundle_id: Uuid,
    pub title: String,
    pub review: String,
    /// As annotators see it.
    pub review_number: i64,
    pub origin: String,
    /// The sentence reported, or the whole review.
    pub about: String,
    pub text: String,
    /// `dismissed` or `upheld`, once an admin has ruled.
    pub ruling: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Reports {
    pub reports: Paged<Report>,
    pub withheld_papers: usize,
}

pub(super) async fn count_open(db: &PgPool, access: &Access, withheld: &[Uuid]) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "n!" from reports r join assignments a on a.id = r.assignment_id
           where a.project_id = $1 and a.paper_id <> all ($2) and r.ruling is null"#,
        access.project.id,
        withheld
    );
    Ok(count.fetch_one(db).await?)
}

/// Those without a ruling first.
pub async fn list(db: &PgPool, access: &Access, listing: &Listing) -> Result<Reports> {
    access.require(Role::Admin)?;
    let withheld = blindness::withheld(db, access).await?;
    let reports = sqlx::query_as!(
        Report,
        r#"select r.id, r.kind, v.bundle_id, p.title, v.name as review, v.origin, r.text, r.ruling,
                  (select count(*) from reviews where bundle_id = v.bundle_id and id <= v.id) as "review_number!",
                  (select string_agg(s.text, ' ' order by s.position) from segments s
                   where s.bundle_id = v.bundle_id and s.review_id = v.id and coalesce(s.id = r.segment_id, not s.archived)) as "about!"
           from reports r join reviews v on v.id = r.review_id join papers p on p.id = v.paper_id
           where p.project_id = $1 and p.id <> all ($2) order by r.ruling is not null, r.created_at desc limit $3 offset $4"#,
        access.project.id,
        &withheld,
        Listing::LIMIT,
        listing.offset()
    );
    Ok(Reports { reports: listing.paged(reports.fetch_all(db).await?), withheld_papers: withheld.len() })
}

#[derive(Deserialize, ToSchema)]
pub struct Ruling {
    /// Upholding a flag on a human review keeps its paper out of releases.
    pub upheld: bool,
}

/// A ruling on a review covers every annotator's flag on it.
pub async fn rule(db: &PgPool, access: &Access, id: Uuid, ruling: &Ruling) -> Result<()> {
    access.require(Role::Admin)?;
    let ruling = if ruling.upheld { "upheld" } else { "dismissed" };
    let paper = sqlx::query_scalar!(
        "update reports r set ruling = $4 from reports one join assignments a on a.id = one.assignment_id
         where one.id = $1 and a.project_id = $2 and a.paper_id <> all ($3)
           and (r.kind, r.review_id) = (one.kind, one.review_id) and r.segment_id is not distinct from one.segment_id
         returning a.paper_id",
        id,
        access.project.id,
        &blindness::withheld(db, access).await?,
        ruling
    );
    let paper = paper.fetch_optional(db).await?.ok_or_else(|| Error::not_found("report"))?;
    audit::record(db, access, Some(paper), &format!("Ruled on a report: {ruling}")).await
}
