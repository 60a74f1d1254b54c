//! Fetches from OpenReview. Each reply is kept for a day, so an import that is previewed, applied or
//! resumed asks for nothing twice and sees the same papers each time.

use std::io::{Seek, Write};

use serde_json::{Value, json};
use sqlx::PgPool;

use super::openreview::{Client, Endpoints, Forum, Login, Selection};
use super::reviewcritique::{self, Written};
use super::sources::Fetched;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::text::keys;
use crate::text::records::Input;

/// `progress` is told how many forums are done, and of how many.
pub async fn openreview(
    db: &PgPool,
    config: &Config,
    selection: &Selection,
    progress: impl Fn(usize, usize),
) -> Result<Vec<Fetched>> {
    sqlx::query!("delete from fetched where fetched_at < now() - interval '1 day'").execute(db).await?;
    let endpoints = config.openreview.hosts.clone().map_or_else(Endpoints::default, |(v1, v2)| Endpoints { v1, v2 });
    let client = Client::new(endpoints, config.openreview.login.clone().map(|(id, password)| Login { id, password }))?;
    let select = || async { Ok((json!(client.select(selection).await?), None)) };
    let forums: Vec<Forum> = serde_json::from_value(kept(db, json!(["selection", selection]), select).await?.0)?;

    let mut fetched = Vec::new();
    for forum in &forums {
        progress(fetched.len(), forums.len());
        let fetch = || async {
            let submission = client.fetch(forum).await?;
            Ok((json!([Written(&submission.paper), submission.original_pdf]), submission.pdf))
        };
        let (content, pdf) = kept(db, json!(["forum", forum.id]), fetch).await?;
        let (paper, original_pdf) = serde_json::from_value(content)?;
        let paper = reviewcritique::read(paper).map_err(|error| error.at(format!("OpenReview forum {}", forum.id)))?;
        fetched.push(Fetched {
            forum: forum.id.clone(),
            paper,
            pdf: pdf.map(|pdf| spooled(&forum.id, &pdf)).transpose()?,
            original_pdf,
        });
    }
    Ok(fetched)
}

type Reply = (Value, Option<Vec<u8>>);

async fn kept<F: Future<Output = Result<Reply>>>(db: &PgPool, key: Value, ask: impl Fn() -> F) -> Result<Reply> {
    let key = keys::hash(key.to_string());
    if let Some(row) = sqlx::query!("select content, pdf from fetched where key = $1", key).fetch_optional(db).await? {
        return Ok((row.content, row.pdf));
    }
    let (content, pdf) = loop {
        match ask().await {
            // PDFs have an hourly limit, so a large import spends most of its time here.
            Err(Error::Throttled { seconds }) => {
                tracing::info!("OpenReview asks us to wait {seconds} s.");
                tokio::time::sleep(std::time::Duration::from_secs(seconds.clamp(1, 3600))).await;
            }
            outcome => break outcome?,
        }
    };
    sqlx::query!(
        "insert into fetched values ($1, $2::text::json, $3) on conflict do nothing",
        key,
        content.to_string(),
        pdf
    )
    .execute(db)
    .await?;
    Ok((content, pdf))
}

/// On disk, so that a venue's PDFs are not all in memory.
fn spooled(forum: &str, pdf: &[u8]) -> Result<Input> {
    let mut file = tempfile::tempfile()?;
    file.write_all(pdf)?;
    file.rewind()?;
    Ok(Input {
        name: format!("The PDF of OpenReview forum {forum}"),
        content: Box::new(file),
        most_bytes: pdf.len() as u64,
    })
}
