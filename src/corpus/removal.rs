//! Undoing a mistaken import or run. Only what has never been assigned and has no gold can go.

use serde::Serialize;
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::projects;
use crate::accounts::{Access, Role, audit};
use crate::db::column;
use crate::error::{Error, Result};
use crate::text::{counted, excerpt};

#[derive(Serialize, ToSchema)]
pub struct Removed {
    pub papers: usize,
}

/// The paper of one bundle, or every such paper of the project.
pub async fn remove_unused(db: &PgPool, access: &Access, bundle: Option<Uuid>) -> Result<Removed> {
    access.require(Role::Admin)?;
    let mut tx = db.begin().await?;
    projects::lock(&mut tx, access.project.id).await?;
    // A claim either comes first, and is seen here, or finds its bundle gone.
    let bundles = sqlx::query!(
        "select paper_id, fixed from bundles
         where project_id = $1 and ($2::uuid is null or paper_id = (select paper_id from bundles where id = $2))
         order by paper_id, id for update",
        access.project.id,
        bundle
    );
    let bundles = bundles.fetch_all(&mut *tx).await?;
    let unused =
        bundles.chunk_by(|a, b| a.paper_id == b.paper_id).filter(|paper| paper.iter().all(|bundle| !bundle.fixed));
    let titles = sqlx::query_scalar!(
        "with b as (delete from bundles where paper_id = any ($1) returning id),
              s as (delete from segments where bundle_id in (select id from b)),
              r as (delete from reviews where paper_id = any ($1)),
              f as (delete from paper_files where paper_id = any ($1)),
              c as (delete from conflicts where paper_id = any ($1))
         delete from papers where id = any ($1) returning title",
        &unused.map(|paper| paper[0].paper_id).collect::<Vec<_>>()
    );
    let (papers, what) = match &titles.fetch_all(&mut *tx).await?[..] {
        [] => return Err(Error::conflict("Only a paper that has never been assigned and has no gold can be removed.")),
        [title] => (1, format!("the paper {:?}", excerpt(title, 200))),
        titles => (titles.len(), counted(titles.len(), "paper")),
    };
    audit::record(&mut *tx, access, None, &format!("Removed {what}")).await?;
    tx.commit().await?;
    Ok(Removed { papers })
}

/// The reviews that a run wrote, and their bundles if nothing else is in them. The caller has locked the project.
pub async fn remove_written(tx: &mut PgConnection, run: Uuid) -> Result<()> {
    let unused = sqlx::query!(
        "select review_id, bundle_id from written_reviews join reviews r on r.id = review_id join bundles b on b.id = bundle_id
         where run_id = $1 and not fixed order by b.paper_id, b.id for update of b",
        run
    );
    let unused = unused.fetch_all(&mut *tx).await?;
    sqlx::query!(
        "with s as (delete from segments where bundle_id = any ($2) and review_id = any ($1)),
              r as (delete from reviews where id = any ($1))
         delete from bundles b where id = any ($2) and not exists (select from reviews where bundle_id = b.id and id <> all ($1))",
        &column(&unused, |one| one.review_id),
        &column(&unused, |one| one.bundle_id)
    )
    .execute(tx)
    .await?;
    Ok(())
}
