//! The protocol for saving labels and decisions.
//!
//! A change names the version that it was based on and is stored as the next one. If that version exists already
//! with the same content, the change is a repeat and is acknowledged again. With other content, it is a conflict.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::error::{Error, Result};

const MOST_CHANGES: usize = 5000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Versioned<T> {
    #[serde(alias = "segment_id")]
    pub segment: Uuid,
    /// In a change, the version that it is based on: 0 for a segment's first.
    pub version: i32,
    #[serde(flatten)]
    pub content: T,
}

#[derive(Serialize, ToSchema)]
pub struct Acknowledged {
    pub segment: Uuid,
    pub version: i32,
}

#[derive(Serialize, ToSchema)]
pub struct Saved<T> {
    /// Committed.
    pub saved: Vec<Acknowledged>,
    /// What the server holds for the changes that were based on an older version. Those were not stored.
    pub conflicts: Vec<Versioned<T>>,
}

impl<T> Saved<T> {
    /// A change to a segment that no longer stands is no conflict that its sender could resolve.
    pub async fn require_live_segments(&self, db: impl sqlx::PgExecutor<'_>, bundle: Uuid) -> Result<()> {
        let refused: Vec<Uuid> = self.conflicts.iter().map(|conflict| conflict.segment).collect();
        let archived = sqlx::query_scalar!(
            "select id from segments where bundle_id = $1 and id = any ($2) and archived",
            bundle,
            &refused
        );
        let Some(segment) = archived.fetch_optional(db).await? else { return Ok(()) };
        let message =
            "An admin has split or merged this sentence. Copy your text, reload the page, and label its new form."
                .into();
        Err(Error::Invalid { message, details: Some(json!({ "segment": segment })) })
    }
}

pub fn check<T>(changes: &[Versioned<T>], check_one: impl Fn(&T) -> Result<()>) -> Result<()> {
    if changes.len() > MOST_CHANGES {
        return Err(Error::TooLarge(format!("Send at most {MOST_CHANGES} changes at once.")));
    }
    let mut seen = HashSet::new();
    for change in changes {
        let fault = if !seen.insert(change.segment) {
            "A segment can be changed only once in one request.".into()
        } else if let Err(error) = check_one(&change.content) {
            error.to_string()
        } else {
            continue;
        };
        return Err(Error::Invalid { message: fault, details: Some(json!({"segment": change.segment})) });
    }
    Ok(())
}

/// The segments whose changes were not written.
pub fn unwritten<T>(changes: &[Versioned<T>], written: &[Uuid]) -> Vec<Uuid> {
    let written: HashSet<&Uuid> = written.iter().collect();
    changes.iter().map(|change| change.segment).filter(|segment| !written.contains(segment)).collect()
}

/// `history` holds every version of the `unwritten` segments, oldest first.
pub fn outcome<T: PartialEq + Default>(
    changes: &[Versioned<T>],
    unwritten: &[Uuid],
    history: impl IntoIterator<Item = Versioned<T>>,
) -> Saved<T> {
    let mut versions: HashMap<Uuid, Vec<Versioned<T>>> =
        unwritten.iter().map(|segment| (*segment, Vec::new())).collect();
    history.into_iter().for_each(|old| versions.entry(old.segment).or_default().push(old));
    let mut outcome = Saved { saved: Vec::new(), conflicts: Vec::new() };
    for change in changes {
        let (segment, version) = (change.segment, change.version.saturating_add(1));
        let repeats =
            |stored: &[Versioned<T>]| stored.iter().any(|old| old.version == version && old.content == change.content);
        match versions.remove(&segment).filter(|stored| !repeats(stored)) {
            None => outcome.saved.push(Acknowledged { segment, version }),
            Some(mut stored) => {
                outcome.conflicts.push(stored.pop().unwrap_or(Versioned { segment, version: 0, content: T::default() }))
            }
        }
    }
    outcome
}
