//! What changed in the gold between two releases.

use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};
use utoipa::{IntoParams, ToSchema};

use super::releases::GoldSet;
use super::snapshots::{FrozenSegment, ShownSegment};
use crate::accounts::blindness::Disclosure;
use crate::accounts::{Access, Role};
use crate::db::paging::{Listing, Paged};
use crate::error::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Between {
    /// A release's number.
    pub from: String,
    /// A release's number, or `current` for the bundles that are final now.
    pub to: String,
}

#[derive(Serialize, ToSchema)]
pub struct Diff {
    pub bundles: Paged<ChangedBundle>,
    /// The old and the new name of each renamed error type.
    pub renamed_types: Vec<[String; 2]>,
    pub withheld_papers: usize,
}

#[derive(Serialize, ToSchema)]
pub struct ChangedBundle {
    pub title: String,
    pub reviews: Vec<String>,
    /// `added`, `removed` or `changed`.
    pub change: String,
    pub segments: Vec<ChangedSegment>,
}

/// One side is null for a segment that was made by, or lost to, a split or merge.
#[derive(Serialize, ToSchema)]
pub struct ChangedSegment {
    pub review: String,
    pub before: Option<ShownSegment>,
    pub after: Option<ShownSegment>,
}

pub async fn between(db: &PgPool, access: &Access, releases: &Between, listing: &Listing) -> Result<Diff> {
    access.require(Role::Admin)?;
    let mut disclosure = Disclosure::begin(db, access).await?;
    let tx = &mut *disclosure.tx;
    let (from, to) =
        (GoldSet::open(tx, access, Some(&releases.from)).await?, GoldSet::open(tx, access, Some(&releases.to)).await?);
    let (old_names, new_names) = (from.type_names(&mut *tx).await?, to.type_names(&mut *tx).await?);
    let rows = sqlx::query!(
        r#"select bundle_id as "bundle_id!", title, before.id as "before?", after.id as "after?",
                  array(select name from reviews r where r.bundle_id = coalesce(before.bundle_id, after.bundle_id) order by position) as "reviews!"
           from (select * from snapshots where id in (select gold_snapshots($1, $2))) before
           full join (select * from snapshots where id in (select gold_snapshots($1, $3))) after using (bundle_id, paper_id)
           join papers p on p.id = paper_id
           where before.hash is distinct from after.hash and p.id <> all ($4)
           order by before.id is null or after.id is null, title, bundle_id limit $5 offset $6"#,
        access.project.id,
        from.release_id(),
        to.release_id(),
        &from.withheld,
        Listing::LIMIT,
        listing.offset()
    );
    let (mut bundles, mut shown) = (Vec::new(), Vec::new());
    for row in rows.fetch_all(&mut *tx).await? {
        let reviews = sqlx::query!(
            r#"select r.name, a.segment_ids as old_ids, a.segments as "old: Json<Vec<FrozenSegment>>",
                      b.segment_ids as new_ids, b.segments as "new: Json<Vec<FrozenSegment>>"
               from snapshot_reviews a join snapshot_reviews b using (review_id) join reviews r on r.id = review_id
               where a.snapshot_id = $1 and b.snapshot_id = $2 and a.gold_hash <> b.gold_hash order by r.position"#,
            row.before,
            row.after
        );
        let mut segments = Vec::new();
        for review in reviews.fetch_all(&mut *tx).await? {
            let mut old: Vec<_> = review.old_ids.iter().zip(review.old.iter()).collect();
            let mut changed = |before: Option<&FrozenSegment>, after: Option<&FrozenSegment>| {
                if before.map(|segment| &segment.gold) != after.map(|segment| &segment.gold) {
                    let (before, after) =
                        (before.map(|one| one.shown(&old_names)), after.map(|one| one.shown(&new_names)));
                    segments.push(ChangedSegment { review: review.name.clone(), before, after });
                }
            };
            for (id, after) in review.new_ids.iter().zip(review.new.iter()) {
                changed(old.iter().position(|(old, _)| *old == id).map(|at| old.remove(at).1), Some(after));
            }
            old.into_iter().for_each(|(_, before)| changed(Some(before), None));
        }
        shown.extend((!segments.is_empty()).then_some(row.bundle_id));
        let change = if row.before.is_none() {
            "added"
        } else if row.after.is_none() {
            "removed"
        } else {
            "changed"
        };
        bundles.push(ChangedBundle { title: row.title, reviews: row.reviews, change: change.into(), segments });
    }
    let renamed = old_names
        .0
        .iter()
        .filter_map(|(key, old)| Some([old.clone(), new_names.0.get(key).filter(|new| *new != old)?.clone()]));
    disclosure.commit(&shown).await?;
    Ok(Diff { bundles: listing.paged(bundles), renamed_types: renamed.collect(), withheld_papers: from.withheld.len() })
}
