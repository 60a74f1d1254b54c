//! The reference checker.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use sqlx::PgPool;

use super::output::{Output, printable, table, write_whole};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::scholar::report::{Report, report};
use crate::scholar::{Checker, Index, Status, Verdict, loading, read};
use crate::text::records::Input;
use crate::text::{counted, excerpt, grouped};

const MOST_REFERENCES: usize = 200_000;

#[derive(clap::Subcommand)]
pub enum Refs {
    /// Add works to the local index, from BibTeX, tables, JSON Lines, OpenAlex dumps or DBLP XML.
    Load {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Remove what the index held before.
        #[arg(long)]
        replace: bool,
    },
    /// Check a bibliography: BibTeX, JSON, JSON Lines, a table, or plain citations.
    Check {
        file: PathBuf,
        /// Where to look. Give it again for several. An outside index is sent titles, first authors and DOIs.
        #[arg(long, value_enum, value_delimiter = ',', default_value = "local")]
        index: Vec<Index>,
        /// Write the bibliography with its corrections, as BibTeX.
        #[arg(long, value_name = "FILE")]
        corrected: Option<PathBuf>,
    },
}

impl Refs {
    pub async fn run(self, db: &PgPool, config: &Config, out: Output) -> Result<()> {
        match self {
            Self::Load { files, replace } => load(db, files, replace, out).await,
            Self::Check { file, index, corrected } => {
                check(&Checker::new(db, config, &index)?, &file, corrected.as_deref(), out).await
            }
        }
    }
}

fn progress(template: &str) -> ProgressBar {
    ProgressBar::no_length().with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

async fn load(db: &PgPool, files: Vec<PathBuf>, replace: bool, out: Output) -> Result<()> {
    // A mistyped name should not come to light only after hours.
    files.iter().try_for_each(|file| Input::file(file).map(drop))?;
    let inputs = files.into_iter().map(|file| Ok(Input { most_bytes: u64::MAX, ..Input::file(&file)? }));
    let bar = progress("{human_pos} works read in {elapsed}");
    let loaded = loading::load(db, inputs, replace, |count| bar.set_position(count)).await;
    bar.finish_and_clear();
    let loaded = loaded?;
    loaded.warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
    out.print(&loaded, |loaded| {
        let [added, updated, unchanged, skipped] =
            [loaded.added, loaded.updated, loaded.unchanged, loaded.skipped].map(grouped);
        let works = counted(loaded.works, "work");
        format!(
            "{added} added, {updated} updated, {unchanged} unchanged, {skipped} skipped. The local index has {works}."
        )
    })
}

async fn check(checker: &Checker, file: &Path, corrected: Option<&Path>, out: Output) -> Result<()> {
    let entries = read::bibliography(Input::file(file)?, MOST_REFERENCES)?;
    if corrected.is_some_and(|path| path.is_file() && path.canonicalize().ok() == file.canonicalize().ok()) {
        return Err(Error::invalid("--corrected would overwrite the bibliography. Name another file."));
    }
    entries[0].warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
    let bar = progress("{pos} of {len} checked");
    bar.set_length(entries.len() as u64);
    let (mut rows, mut counts, mut bibtex, mut failures) = (Vec::new(), [0; 4], Vec::new(), Vec::new());
    let mut partly = 0;
    let take = |report: Report| {
        bar.inc(1);
        *if report.partly_confirmed { &mut partly } else { &mut counts[report.check.verdict as usize] } += 1;
        for failure in &report.check.failures {
            if !failures.contains(&failure.index) {
                bar.suspend(|| eprintln!("warning: {}", failure.message));
                failures.push(failure.index);
            }
        }
        bibtex.extend(corrected.map(|_| report.bibtex.clone()));
        if out.json {
            return bar.suspend(|| out.print(&report, |_| String::new()));
        }
        rows.push(vec![excerpt(&report.key, 30), report.check.label().into(), details(&report)]);
        Ok(())
    };
    let outcome = report(checker, &entries, take).await;
    bar.finish_and_clear();
    outcome?;
    if !out.json {
        out.print(&(), |()| table(&["Key", "Verdict", "Reference"], 3, rows))?;
    }
    let mut summary =
        Vec::from(Verdict::ALL.map(|verdict| format!("{} {}", grouped(counts[verdict as usize]), verdict.label())));
    summary.insert(1, format!("{} partly confirmed", grouped(partly)));
    eprintln!("{}: {}.", counted(entries.len(), "reference"), summary.join(", "));
    let Some(path) = corrected else { return Ok(()) };
    write_whole(path, async |file| Ok(file.write_all(bibtex.join("\n").as_bytes())?)).await
}

/// The title, and a line for whatever is not in order.
fn details(report: &Report) -> String {
    let check = &report.check;
    let title = check.fields.as_ref().and_then(|fields| fields.title.cited.as_ref()).unwrap_or(&report.cited);
    let mut lines = vec![excerpt(title, 90)];
    let line = report.line.map(|line| format!("Line {line}: ")).unwrap_or_default();
    lines.extend(report.problem.as_ref().map(|problem| format!("{line}{problem}")));
    lines.retain(|line| !line.is_empty());
    let mut unconfirmed = Vec::new();
    for (name, field) in check.fields.iter().flat_map(|fields| fields.named()) {
        let [cited, found] = [&field.cited, &field.found].map(|value| value.as_deref().map(|value| excerpt(value, 90)));
        match field.status {
            Status::Differs => {
                lines.push(format!("  {name}: {}", cited.unwrap_or_default()));
                lines.extend(found.map(|found| format!("    should be: {found}")));
                lines.extend(field.note.as_ref().map(|note| format!("    {}", excerpt(note, 100))));
            }
            Status::Unconfirmed if check.matched.is_some() => unconfirmed.push(name),
            _ => {}
        }
    }
    lines.extend((!unconfirmed.is_empty()).then(|| format!("  unconfirmed: {}", unconfirmed.join(", "))));
    if check.verdict == Verdict::NotFound {
        let indexes: Vec<String> = check.indexes.iter().map(Index::to_string).collect();
        lines.push(format!("  not in {}", indexes.join(" or ")));
    }
    lines.extend(check.failures.iter().map(|failure| format!("  {}", failure.message)));
    lines.join("\n")
}
