//! The commands that work on a project's data.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use futures_util::TryStreamExt;
use serde_json::json;
use sqlx::PgPool;

use super::output::{Output, fraction, table, write_whole};
use crate::accounts::access::{Access, Via};
use crate::annotation::export::{self, ExportOptions};
use crate::annotation::stats;
use crate::critique::runs::{self, NewRun};
use crate::error::{Error, Result};
use crate::metrics::detection::Prf;
use crate::text::counted;

#[derive(clap::Args)]
pub struct ProjectName {
    /// The project's short name.
    #[arg(long = "project", value_name = "SLUG")]
    pub slug: String,
}

impl ProjectName {
    pub async fn open(&self, db: &PgPool) -> Result<Access> {
        Access::find(db, None, Via::Slug(&self.slug)).await.map_err(|error| match error {
            Error::NotFound(_) => Error::NotFound(format!("There is no project {:?}.", self.slug)),
            other => other,
        })
    }
}

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    project: ProjectName,
    #[command(flatten)]
    options: ExportOptions,
    /// By default, standard output.
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, db: &PgPool) -> Result<()> {
        let export = export::begin(db, &self.project.open(db).await?, &self.options).await?;
        match &export.about.release {
            Some(release) => eprintln!("Exporting release {} ({}).", release.number, &release.hash[..12]),
            None => eprintln!("Exporting the work in progress. Only final bundles have gold."),
        }
        let copy = async |out: &mut dyn Write| {
            let mut chunks = std::pin::pin!(export.stream());
            while let Some(chunk) = chunks.try_next().await? {
                out.write_all(&chunk)?;
            }
            Ok(out.flush()?)
        };
        match &self.output {
            Some(path) => write_whole(path, copy).await,
            None => copy(&mut io::stdout()).await,
        }
    }
}

#[derive(clap::Args)]
pub struct Stats {
    #[command(flatten)]
    project: ProjectName,
    /// A release's number or hash. By default, the bundles that are final now.
    #[arg(long, value_name = "R")]
    release: Option<String>,
}

impl Stats {
    pub async fn run(self, db: &PgPool, out: Output) -> Result<()> {
        let found = stats::compute(db, &self.project.open(db).await?, self.release.as_deref()).await?;
        if found.papers_not_final > 0 {
            eprintln!("Reviews that are not final yet are not counted ({}).", counted(found.papers_not_final, "paper"));
        }
        out.print(&found, |found| {
            let columns = found.total.columns();
            let cells = |row: stats::Row| {
                [row.name]
                    .into_iter()
                    .chain(row.cells.into_iter().map(|cell| cell.unwrap_or("undefined".into())))
                    .collect()
            };
            let sizes =
                table(&["", "All", "Accepted", "Rejected"], 1, stats::size_rows(&columns).into_iter().map(cells));
            let types = table(
                &["Error type", "All", "Accepted", "Rejected"],
                1,
                stats::type_rows(&found.total.all, &columns).into_iter().map(cells),
            );
            format!("{sizes}\n\n{types}")
        })
    }
}

#[derive(clap::Args)]
pub struct Score {
    /// Rows of paper, review, segment (from 0) and, optionally, explanation.
    predictions: PathBuf,
    #[command(flatten)]
    project: ProjectName,
    /// A release's number or hash. By default the latest.
    #[arg(long, value_name = "R")]
    release: Option<String>,
    /// "human", a model's name, "generated" or "all". By default, the narrowest that has every review in the file.
    #[arg(long, value_name = "O")]
    origin: Option<String>,
    /// Its name on the leaderboard. By default the file's.
    #[arg(long)]
    name: Option<String>,
}

impl Score {
    pub async fn run(self, db: &PgPool, out: Output) -> Result<()> {
        let file_name = self.predictions.display().to_string();
        let content = std::fs::read(&self.predictions).with_context(|| file_name.clone())?;
        let new = NewRun { name: self.name, release: self.release, origin: self.origin, file_name, content };
        let run = runs::score_now(db, &self.project.open(db).await?, &new).await?;
        let score = run.score.ok_or_else(|| Error::conflict("The run was cancelled."))?.0;
        let mut result = json!(score);
        (result["release"], result["run"]) = (json!(run.release), json!(run.id));
        out.print(&result, |_| {
            let row = |name: &str, prf: Prf| {
                vec![name.into(), fraction(prf.precision), fraction(prf.recall), fraction(prf.f1)]
            };
            let detection = &score.detection;
            let mut rows = vec![row("Mean per paper", detection.per_paper_mean)];
            rows.extend(
                detection
                    .interval
                    .iter()
                    .flat_map(|interval| [row("  95% interval from", interval.low), row("  to", interval.high)]),
            );
            rows.extend([
                row("Mean per review", detection.per_review_mean),
                row("Pooled", detection.pooled),
                row("Flag everything", score.flag_everything_per_paper_mean),
                row("Highest possible", score.highest_per_paper_mean),
            ]);
            let (papers, unmentioned) = (counted(score.papers, "paper"), score.papers_never_mentioned);
            let scores = table(&["", "Precision", "Recall", "F1"], 1, rows);
            format!(
                "Release {}, {} reviews: {papers}, of which the file never mentions {unmentioned}.\n\n{scores}",
                run.release, score.origin
            )
        })
    }
}
