//! What a note said at an earlier time, from v1's references or v2's edits.

use std::collections::HashMap;

use serde_json::Value;

use super::form::Form;
use super::notes::{Note, text, time, value};
use crate::text::records::Object;

/// In milliseconds. A note and the edit that made it are stamped a moment apart.
const SAME_MOMENT: i64 = 5000;

/// The revisions of each note, by the note's id.
pub type Histories = HashMap<String, Vec<Revision>>;

#[derive(Clone, Debug)]
pub struct Revision {
    pub id: String,
    created: i64,
    /// Later than `created` if a v1 reference was overwritten.
    settled: i64,
    /// Whether it stands alone, and is no patch.
    whole: bool,
    /// Null removes a field.
    content: Object,
}

impl Revision {
    /// None if it is deleted or has no time, and so proves nothing.
    pub fn read(object: &Object) -> Option<Self> {
        if time(object, "ddate").is_some() {
            return None;
        }
        let (id, created) = (text(object, "id")?.to_owned(), time(object, "tcdate")?);
        let edited = object.get("note");
        let content = edited.map_or(object.get("content"), |note| note.get("content"))?.as_object()?;
        let change = |(name, field): (&String, &Value)| {
            let removed = value(field).unwrap_or(field)["delete"] == true;
            Some((name.clone(), if removed { Value::Null } else { value(field)?.clone() }))
        };
        let (settled, whole) = match edited {
            Some(_) => (created, object.get("replacement") == Some(&Value::Bool(true))),
            None => (time(object, "tmdate")?, true),
        };
        Some(Self { id, created, settled, whole, content: content.iter().filter_map(change).collect() })
    }

    pub fn pdf(&self) -> Option<&str> {
        text(&self.content, "pdf")
    }
}

/// The revisions that were in force at `cutoff`, oldest first. None are, if the last of them was overwritten since.
fn before(history: &[Revision], cutoff: i64) -> Vec<&Revision> {
    let mut made: Vec<_> = history.iter().filter(|revision| revision.created < cutoff).collect();
    made.sort_by_key(|revision| (revision.created, &revision.id));
    if made.last().is_some_and(|last| last.settled >= cutoff) {
        return Vec::new();
    }
    made.retain(|revision| revision.settled < cutoff);
    made.sort_by_key(|revision| revision.settled);
    made
}

fn replay(revisions: &[&Revision]) -> Object {
    let mut content = Object::new();
    for revision in revisions {
        if revision.whole {
            content.clear();
        }
        content.extend(revision.content.clone());
    }
    content.retain(|_, value| !value.is_null());
    content
}

pub fn content_before(history: &[Revision], cutoff: i64) -> Object {
    replay(&before(history, cutoff))
}

/// The revision that holds the PDF of that time.
pub fn pdf_before(history: &[Revision], cutoff: i64) -> Option<&Revision> {
    let last = before(history, cutoff).into_iter().rfind(|revision| revision.content.contains_key("pdf"));
    last.filter(|revision| revision.pdf().is_some())
}

/// Whether the note says now what it said at `cutoff`, so that its history is not needed.
pub fn is_unchanged(note: &Note, cutoff: Option<i64>) -> bool {
    note.modified.is_some_and(|modified| Some(modified) == note.created || Some(modified) < cutoff)
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    BeforeRebuttal,
    AfterRebuttal,
    Unknown,
}

/// A review as it was before the authors answered at `rebuttal`, or else as it is now.
pub fn review_before(review: &Note, history: &[Revision], rebuttal: Option<i64>) -> (Object, Version) {
    if is_unchanged(review, rebuttal) {
        return (review.content.clone(), Version::BeforeRebuttal);
    }
    let has_text = |content: &Object| !Form::read(content).texts.is_empty();
    // A rebuttal may exist and be hidden. Then only the first version is sure to precede it.
    let start = review.created.map(|created| created.saturating_add(SAME_MOMENT));
    let revisions = rebuttal.or(start).map_or(Vec::new(), |cutoff| before(history, cutoff));
    // Patches whose beginning is hidden give only a part of the review.
    let complete = revisions.iter().any(|revision| revision.whole || Some(revision.created) < start);
    let earlier = replay(&revisions);
    if complete && has_text(&earlier) {
        return (earlier, Version::BeforeRebuttal);
    }
    // Bulk changes by the venue move a note's time too, so only a revision with text proves a rewrite.
    let rewrites =
        |revision: &Revision| rebuttal.is_some_and(|at| revision.created >= at) && has_text(&revision.content);
    (review.content.clone(), if history.iter().any(rewrites) { Version::AfterRebuttal } else { Version::Unknown })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DAY: i64 = 86_400_000;

    fn history(revisions: &[Value]) -> Vec<Revision> {
        revisions.iter().filter_map(|revision| Revision::read(revision.as_object().unwrap())).collect()
    }

    fn edit(day: i64, content: Value) -> Value {
        json!({"id": format!("e{day}"), "tcdate": day * DAY, "note": {"content": content}})
    }

    #[test]
    fn edits_are_patches() {
        let mut restart = edit(4, json!({"d": {"value": 4}}));
        restart["replacement"] = true.into();
        let history = history(&[
            edit(3, json!({"a": {"delete": true}, "b": {"value": {"delete": true}}, "c": {"readers": []}})),
            restart,
            edit(1, json!({"a": {"value": 1}, "b": {"value": 1}, "c": {"value": 1}})),
            edit(2, json!({"b": {"value": 2}})),
        ]);
        let at = |day: i64| json!(content_before(&history, day * DAY + 1));
        assert_eq!(
            [at(0), at(2), at(3), at(4)],
            [json!({}), json!({"a": 1, "b": 2, "c": 1}), json!({"c": 1}), json!({"d": 4})]
        );
    }

    #[test]
    fn an_overwritten_reference_is_not_replaced_by_a_draft() {
        let reference =
            |id, created, modified| json!({"id": id, "tcdate": created, "tmdate": modified, "content": {"pdf": id}});
        let history = history(&[reference("draft", 1, 1), reference("submitted", 2, 9)]);
        assert_eq!(pdf_before(&history, 2).unwrap().id, "draft");
        assert!(pdf_before(&history, 5).is_none());
    }

    #[test]
    fn a_version_is_claimed_only_with_proof() {
        let note = json!({"id": "r", "forum": "f", "tcdate": DAY, "tmdate": 9 * DAY, "content": {"review": "Third."}});
        let note = Note::read(note.as_object().unwrap()).unwrap();
        let says = |day, text| edit(day, json!({"review": {"value": text}}));
        let found = |revisions: &[Value], rebuttal: Option<i64>| {
            let (content, version) = review_before(&note, &history(revisions), rebuttal.map(|day| day * DAY));
            (text(&content, "review").unwrap().to_owned(), version)
        };
        let all = [says(1, "First."), says(2, "Second."), says(9, "Third.")];
        assert_eq!(found(&all, Some(5)), ("Second.".into(), Version::BeforeRebuttal));
        assert_eq!(found(&all, None), ("First.".into(), Version::BeforeRebuttal));
        assert_eq!(found(&all[1..], Some(5)), ("Third.".into(), Version::AfterRebuttal));
        assert_eq!(found(&[], Some(5)), ("Third.".into(), Version::Unknown));
        assert_eq!(found(&[], Some(10)), ("Third.".into(), Version::BeforeRebuttal));
    }
}
