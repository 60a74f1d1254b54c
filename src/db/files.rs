//! Uploaded files are stored in parts, since a statement makes several copies of its values.

use std::io::{Seek, Write};

use futures_util::{Stream, TryStreamExt};
use tempfile::SpooledTempFile;

use crate::error::Result;

/// Files are known by their hash, so all must be cut alike.
const PART_BYTES: usize = 1 << 20;

/// Each with its number. An empty file has one.
pub fn parts(content: &[u8]) -> impl Iterator<Item = (i32, &[u8])> {
    (0..).zip(content.chunks(PART_BYTES).chain(content.is_empty().then_some(content)))
}

/// A temporary file of the parts, ready to be read.
pub async fn joined(mut parts: impl Stream<Item = sqlx::Result<Vec<u8>>> + Unpin) -> Result<SpooledTempFile> {
    let mut file = SpooledTempFile::new(PART_BYTES);
    while let Some(part) = parts.try_next().await? {
        file.write_all(&part)?;
    }
    file.rewind()?;
    Ok(file)
}
