//! Scoring a file of predictions made elsewhere.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgPool;

use super::entries::{Entry, Prediction, Scoring};
use super::predictions::Catalogue;
use crate::accounts::Access;
use crate::annotation::releases::GoldReview;
use crate::db::files;
use crate::error::Result;
use crate::runs::{self, Job, Kind, NewRun, Run};
use crate::text::records::Input;
use crate::text::{excerpt, keys};

#[derive(Serialize, Deserialize)]
struct Settings {
    #[serde(flatten)]
    scoring: Scoring,
    file_name: String,
    /// The file's hash.
    upload: String,
}

/// By default the run is named after the file.
pub async fn start(db: &PgPool, access: &Access, mut scoring: Scoring, file_name: &str, content: &[u8]) -> Result<Run> {
    let gold = scoring.open(db, access).await?;
    let file_name = excerpt(file_name.rsplit(['/', '\\']).next().unwrap_or_default(), 200);
    let endings = [".gz", ".jsonl", ".json", ".csv", ".tsv", ".xlsx"];
    let stem = endings.iter().fold(file_name.as_str(), |name, ending| name.trim_end_matches(ending));
    let (name, hash) = (scoring.name.take().unwrap_or(stem.into()), keys::hash(content));
    let settings = json!(Settings { scoring, file_name, upload: hex::encode(&hash) });
    let mut tx = db.begin().await?;
    let new = NewRun { kind: Kind::Upload, name, release: gold.release_id(), papers: Vec::new(), settings, cap: None };
    let run = runs::create(&mut tx, access, &new).await?.id;
    for (part, content) in files::parts(content) {
        sqlx::query!("insert into uploads values ($1, $2, $3) on conflict do nothing", hash, content, part)
            .execute(&mut *tx)
            .await?;
    }
    tx.commit().await?;
    runs::get(db, access, run).await
}

pub(super) async fn entries(job: &Job, reviews: &[GoldReview]) -> Result<Vec<Entry>> {
    let Settings { file_name, upload, .. } = job.settings()?;
    let parts = sqlx::query_scalar!("select content from uploads where hash = decode($1, 'hex') order by part", upload);
    let file = Input { content: Box::new(files::joined(parts.fetch(&job.db)).await?), ..Input::upload(file_name, []) };
    let catalogue = Catalogue::load(&job.db, reviews).await?;
    let flagged = tokio::task::spawn_blocking(move || catalogue.read(file)).await??;
    let predictions =
        flagged.into_iter().map(|(review, flags)| (review, Prediction { flags, ..Prediction::default() }));
    Ok(vec![Entry { strategy: String::new(), whole: true, predictions: predictions.collect() }])
}
