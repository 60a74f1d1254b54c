//! Streams files into the local index.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::{PgConnection, PgPool};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{local, read};
use crate::db::column;
use crate::error::{Error, Result};
use crate::text::keys::hash;
use crate::text::records::Input;

const BATCH: usize = 2000;
const MOST_WARNINGS: usize = 20;

#[derive(Default, Serialize)]
pub struct Loaded {
    pub added: u64,
    /// Works that it held in another form, under the same id in a dump, or the same key and DOI.
    pub updated: u64,
    pub unchanged: u64,
    /// Entries that could not be read. The first few have a warning.
    pub skipped: u64,
    pub warnings: Vec<String>,
    /// The size of the index afterwards.
    pub works: i64,
}

struct Row {
    id: String,
    record: String,
    keys: String,
}

/// By fingerprint, as one statement cannot write a row twice.
type Batch = HashMap<Uuid, Row>;

/// Loads all the files or none. `progress` is told how many works have been read.
pub async fn load(
    db: &PgPool,
    inputs: impl IntoIterator<Item = Result<Input>, IntoIter: Send + 'static>,
    replace: bool,
    mut progress: impl FnMut(u64),
) -> Result<Loaded> {
    let mut tx = db.begin().await?;
    // Checks go on meanwhile, and another load waits.
    sqlx::raw_sql("lock indexed_works in share row exclusive mode").execute(&mut *tx).await?;
    if replace {
        sqlx::query!("delete from indexed_works").execute(&mut *tx).await?;
    }
    let ((sender, mut batches), inputs) = (mpsc::channel(2), inputs.into_iter());
    let reader = tokio::task::spawn_blocking(move || {
        let mut read = Loaded::default();
        for input in inputs {
            read_file(input?, &sender, &mut read)?;
        }
        Ok::<_, Error>(read)
    });
    let (mut added, mut updated, mut seen) = (0, 0, 0);
    while let Some(batch) = batches.recv().await {
        seen += batch.len() as u64;
        let (new, changed) = store(&mut tx, batch).await?;
        (added, updated) = (added + new, updated + changed);
        progress(seen);
    }
    let read = reader.await??;
    sqlx::raw_sql("analyze indexed_works").execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(Loaded { added, updated, unchanged: read.unchanged - added - updated, works: local::size(db).await?, ..read })
}

/// Counts every work as unchanged, until storing it shows otherwise.
fn read_file(input: Input, sender: &mpsc::Sender<Batch>, read: &mut Loaded) -> Result<()> {
    let (name, before) = (input.name.clone(), [read.unchanged, read.skipped]);
    let send = |batch| sender.blocking_send(batch).map_err(|_| anyhow::anyhow!("The load has ended."));
    let mut batch = Batch::new();
    for entry in read::entries(input)? {
        let entry = entry?;
        read.warnings.extend(entry.warnings);
        if let Some(problem) = entry.problem {
            read.skipped += 1;
            let line = entry.line.map(|line| format!(", line {line}")).unwrap_or_default();
            let warning = || format!("{name}{line}: entry {} is skipped. {problem}", entry.key);
            read.warnings.extend((read.warnings.len() < MOST_WARNINGS).then(warning));
            continue;
        }
        read.unchanged += 1;
        let record = serde_json::to_string(&entry.reference)?;
        let identity = if entry.has_global_key { "" } else { entry.reference.doi.as_ref().unwrap_or(&record) };
        let fingerprint = hash([entry.key.as_str(), identity].concat());
        let keys: Vec<String> = local::keys(&entry.reference).iter().map(i32::to_string).collect();
        let row = Row { id: entry.key, record, keys: format!("{{{}}}", keys.join(",")) };
        batch.insert(Uuid::from_slice(&fingerprint[..16]).map_err(anyhow::Error::from)?, row);
        if batch.len() == BATCH {
            send(std::mem::take(&mut batch))?;
        }
    }
    let [works, skipped] = [read.unchanged - before[0], read.skipped - before[1]];
    if works == 0 {
        return Err(Error::invalid("there are no references in it that can be read.").at(name));
    } else if skipped > works {
        return Err(Error::invalid(format!(
            "most of it does not read as references: {skipped} of {} entries.",
            works + skipped
        ))
        .at(name));
    }
    Ok(send(batch)?)
}

/// How many works were added, and how many updated.
async fn store(tx: &mut PgConnection, batch: Batch) -> Result<(u64, u64)> {
    let (fingerprints, rows): (Vec<Uuid>, Vec<Row>) = batch.into_iter().unzip();
    let stored = sqlx::query_scalar!(
        r#"insert into indexed_works as w (fingerprint, id, record, keys)
           select fingerprint, id, record::json, keys::int[]
           from unnest($1::uuid[], $2::text[], $3::text[], $4::text[]) as new (fingerprint, id, record, keys) order by id
           on conflict (fingerprint) do update set number = default, record = excluded.record, keys = excluded.keys
           where w.record::text <> excluded.record::text
           returning xmax = 0 as "is_new!""#,
        &fingerprints,
        &column(&rows, |row| row.id.as_str()) as &[&str],
        &column(&rows, |row| row.record.as_str()) as &[&str],
        &column(&rows, |row| row.keys.as_str()) as &[&str],
    );
    let stored = stored.fetch_all(tx).await?;
    let added = stored.iter().filter(|is_new| **is_new).count();
    Ok((added as u64, (stored.len() - added) as u64))
}
