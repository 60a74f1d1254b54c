//! How the study is going.

use chrono::NaiveDate;
use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{questions, reports};
use crate::accounts::{Access, Role, blindness};
use crate::error::Result;

#[derive(Serialize, ToSchema)]
pub struct Dashboard {
    /// Open, labelling, adjudication and final, in that order.
    pub stages: Vec<Stage>,
    /// The 100 longest overdue.
    pub overdue: Vec<Overdue>,
    /// Active minutes on each submitted assignment that was timed, in rising order.
    pub active_minutes: Vec<f64>,
    pub open_questions: i64,
    pub open_reports: i64,
    /// Left out of the questions and reports.
    pub withheld_papers: usize,
}

/// Counts of bundles.
#[derive(Serialize, ToSchema)]
pub struct Stage {
    pub state: String,
    pub bundles: i64,
    pub accepted: i64,
    pub rejected: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Overdue {
    pub bundle_id: Uuid,
    pub title: String,
    pub name: String,
    pub due_on: NaiveDate,
}

pub async fn view(db: &PgPool, access: &Access) -> Result<Dashboard> {
    access.require(Role::Admin)?;
    let project = access.project.id;
    let withheld = blindness::withheld(db, access).await?;
    let stages = sqlx::query_as!(
        Stage,
        r#"select stage as "state!", count(b.id) as "bundles!", count(*) filter (where outcome = 'accepted') as "accepted!",
                  count(*) filter (where outcome = 'rejected') as "rejected!"
           from unnest(array['open', 'labelling', 'adjudication', 'final']) with ordinality as s (stage, place)
           left join bundles b on b.project_id = $1 and b.state = stage left join papers p on p.id = b.paper_id
           group by stage, place order by place"#,
        project
    );
    let overdue = sqlx::query_as!(
        Overdue,
        r#"select a.bundle_id, p.title, u.name, a.due_on as "due_on!" from assignments a join papers p on p.id = a.paper_id join users u on u.id = a.user_id
           where a.project_id = $1 and a.state = 'labelling' and a.due_on < current_date order by a.due_on, u.name limit 100"#,
        project
    );
    let minutes = sqlx::query_scalar!(
        r#"select active_seconds / 60.0::float8 as "minutes!" from workspaces join assignments on id = assignment_id
           where project_id = $1 and state = 'submitted' and not practice and active_seconds > 0 order by 1"#,
        project
    );
    Ok(Dashboard {
        stages: stages.fetch_all(db).await?,
        overdue: overdue.fetch_all(db).await?,
        active_minutes: minutes.fetch_all(db).await?,
        open_questions: questions::count_open(db, access, &withheld).await?,
        open_reports: reports::count_open(db, access, &withheld).await?,
        withheld_papers: withheld.len(),
    })
}
