//! What each person has done, for pay or credit.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::{IntoParams, ToSchema};

use crate::accounts::{Access, Role};
use crate::error::{Error, Result};
use crate::text::sheets;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Period {
    /// The first day, as 2027-01-31. Empty for no bound.
    pub from: String,
    /// The last day.
    pub to: String,
}

/// Work counts on the day that it was submitted or made final. Unfinished work counts on the day that it was last open.
#[derive(Serialize, ToSchema)]
pub struct PersonWork {
    pub name: String,
    pub email: String,
    pub papers_submitted: i64,
    /// In those papers.
    pub sentences: i64,
    pub papers_unfinished: i64,
    pub practice_papers: i64,
    /// In the labelling workbench, on all of these.
    pub active_hours: f64,
    pub bundles_adjudicated: i64,
}

pub async fn report(db: &PgPool, access: &Access, period: &Period) -> Result<Vec<PersonWork>> {
    access.require(Role::Admin)?;
    let day = |text: &str| {
        let parsed = (!text.is_empty()).then(|| text.parse::<NaiveDate>()).transpose();
        parsed.map_err(|_| Error::invalid(format!("{text:?} is not a date such as 2027-01-31.")))
    };
    Ok(sqlx::query_as!(
        PersonWork,
        r#"with sizes as (
               select bundle_id, sum(segment_count) as size from reviews where bundle_id in (select id from bundles where project_id = $1) group by 1
           ), work as (
               select user_id, count(*) filter (where done and not practice) as submitted, count(*) filter (where done and practice) as practised,
                      count(*) filter (where not done and not practice and w.seen_at is not null) as unfinished,
                      sum(size) filter (where done and not practice)::bigint as sentences, round(sum(active_seconds) / 3600.0, 2)::float8 as hours
               from (select *, submitted_at is not null as done from assignments) a join sizes using (bundle_id)
               left join workspaces w on w.assignment_id = a.id
               where project_id = $1 and coalesce(a.submitted_at, w.seen_at)::date <@ (select daterange($2, $3, '[]')) group by 1
           ), judged as (
               select adjudicator_id as user_id, count(*) as bundles from bundles b join snapshots s on s.id = b.snapshot_id
               where project_id = $1 and s.created_at::date <@ (select daterange($2, $3, '[]')) group by 1
           )
           select u.name as "name!", u.email as "email!", coalesce(submitted, 0) as "papers_submitted!", coalesce(sentences, 0) as "sentences!",
                  coalesce(unfinished, 0) as "papers_unfinished!", coalesce(practised, 0) as "practice_papers!",
                  coalesce(hours, 0) as "active_hours!", coalesce(bundles, 0) as "bundles_adjudicated!"
           from memberships m left join work using (user_id) left join judged using (user_id) join users u on u.id = user_id
           where m.project_id = $1 and (m.roles && array['annotator', 'adjudicator'] or m.roles = '{}' or submitted + unfinished > 0) order by u.name, u.id"#,
        access.project.id,
        day(&period.from)?,
        day(&period.to)?
    )
    .fetch_all(db)
    .await?)
}

pub fn as_csv(people: &[PersonWork]) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer("\u{feff}".as_bytes().to_vec());
    for person in people {
        let row = PersonWork {
            name: sheets::guarded(person.name.clone()),
            email: sheets::guarded(person.email.clone()),
            ..*person
        };
        csv.serialize(row).map_err(anyhow::Error::from)?;
    }
    Ok(csv.into_inner().map_err(|error| error.into_error())?)
}
