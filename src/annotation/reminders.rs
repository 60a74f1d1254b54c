//! E-mail about work that is due.

use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;

use crate::accounts::{Access, Role, mail};
use crate::config::Config;
use crate::error::{Error, Result};

#[derive(Serialize, ToSchema)]
pub struct Reminded {
    pub people: usize,
}

/// An admin's nudge, to all whose work is due within two days or overdue and who had no reminder in the last day.
pub async fn send_now(db: &PgPool, config: &Config, access: &Access) -> Result<Reminded> {
    access.require(Role::Admin)?;
    if config.smtp.is_none() {
        return Err(Error::conflict("This site sends no e-mail. Set SECONDREAD_SMTP_URL to send reminders."));
    }
    send(db, config, Some(access.project.id), 1).await
}

/// What workers call every hour: a reminder two days before the due date, and weekly from then on.
pub async fn send_scheduled(db: &PgPool, config: &Config) -> Result<Reminded> {
    send(db, config, None, 7).await
}

async fn send(db: &PgPool, config: &Config, project: Option<i64>, quiet_days: i32) -> Result<Reminded> {
    let mut tx = db.begin().await?;
    // Marking and queueing in one transaction lets any number of workers do this at once.
    let people = sqlx::query!(
        r#"with due as (
               update assignments set reminded_at = now()
               where state = 'labelling' and due_on <= current_date + 2 and project_id = coalesce($1, project_id)
                 and (reminded_at is null or reminded_at < now() - make_interval(days => $2))
               returning user_id, project_id, paper_id, due_on
           )
           select u.email, j.name, j.slug, string_agg('- ' || btrim(p.title) || ' (due ' || due_on || ')', E'\n' order by due_on) as "papers!"
           from due join users u on u.id = user_id join projects j on j.id = project_id join papers p on p.id = paper_id
           where u.active and not j.demo group by u.id, j.id"#,
        project,
        quiet_days
    );
    let people = people.fetch_all(&mut *tx).await?;
    for person in &people {
        let body = format!(
            "These papers are waiting for your labels:\n\n{}\n\n{}/projects/{}/work\n",
            person.papers, config.url, person.slug
        );
        mail::queue(&mut tx, config, &person.email, &format!("Labels due in {}", person.name), &body).await?;
    }
    tx.commit().await?;
    Ok(Reminded { people: people.len() })
}
