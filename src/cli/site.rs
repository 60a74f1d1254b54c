//! Backing up and restoring the whole site.

use std::path::Path;

use anyhow::Context;
use serde_json::json;
use sqlx::PgPool;

use super::output::{Output, write_whole};
use crate::db::backup;
use crate::error::Result;

pub async fn backup(db: &PgPool, file: &Path, out: Output) -> Result<()> {
    write_whole(file, async |to| Ok(backup::write(db, to).await.map(drop)?)).await?;
    out.print(&json!({ "file": file }), |_| {
        format!("Backed up to {}. Keep it private: it holds every label and password hash.", file.display())
    })
}

pub async fn restore(db: &PgPool, file: &Path, out: Output) -> Result<()> {
    let manifest = backup::restore(db, std::fs::File::open(file).with_context(|| file.display().to_string())?).await?;
    out.print(&manifest, |_| format!("Restored {}.", file.display()))
}
