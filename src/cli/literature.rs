//! The literature-review benchmark.

use std::io::Read;
use std::path::{Path, PathBuf};

use sqlx::PgPool;

use super::data::ProjectName;
use super::output::{Output, printable};
use crate::accounts::access::ProjectKind;
use crate::config::Config;
use crate::corpus::projects::{self, NewProject};
use crate::corpus::terms::Terms;
use crate::error::{Error, Result};
use crate::literature::import::{self, Contents};
use crate::text::records::Input;

#[derive(clap::Subcommand)]
pub enum Literature {
    /// Import articles, models' outputs and disciplines. It creates the project.
    Import(Import),
}

impl Literature {
    pub async fn run(self, db: &PgPool, _: &Config, out: Output) -> Result<()> {
        match self {
            Self::Import(command) => command.run(db, out).await,
        }
    }
}

#[derive(clap::Args)]
pub struct Import {
    /// JSON Lines or tables of articles, outputs or both.
    #[arg(required_unless_present = "disciplines", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    project: ProjectName,
    /// JSON with the journals of each discipline, or a table of journal and discipline.
    #[arg(long, value_name = "FILE")]
    disciplines: Option<PathBuf>,
    /// A text file with the data's usage terms.
    #[arg(long, value_name = "FILE")]
    terms: Option<PathBuf>,
}

impl Import {
    async fn run(self, db: &PgPool, out: Output) -> Result<()> {
        let files = self.files.iter().map(|path| Input::file(path)).collect::<Result<_>>()?;
        let disciplines = self.disciplines.as_deref().map(Input::file).transpose()?;
        let terms = self.terms.as_deref().map(read_terms).transpose()?;
        let contents = tokio::task::spawn_blocking(move || Contents::read(files, disciplines)).await??;
        let mut tx = db.begin().await?;
        let access = match self.project.open(db).await {
            Err(Error::NotFound(_)) => {
                let (name, slug) = (self.project.slug.clone(), self.project.slug);
                projects::create(&mut tx, None, &NewProject { name, slug, kind: ProjectKind::Literature }).await?
            }
            found => found?,
        };
        let imported = import::store(&mut tx, &access, contents, terms).await?;
        tx.commit().await?;
        imported.warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
        out.print(&imported, |imported| imported.told.clone())
    }
}

fn read_terms(path: &Path) -> Result<Terms> {
    let mut text = String::new();
    Input::file(path)?.text()?.take(1 << 20).read_to_string(&mut text)?;
    Ok(Terms { text, allows_prompt_examples: false })
}
