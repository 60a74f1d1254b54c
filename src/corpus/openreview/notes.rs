//! A note in the one shape that the rest of this module reads, whichever API version wrote it.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::text::records::Object;

#[derive(Clone, Debug)]
pub struct Note {
    pub id: String,
    pub forum: String,
    pub reply_to: Option<String>,
    /// In v1, the note with the authors' names that a blind submission stands for.
    pub original: Option<String>,
    pub invitations: Vec<String>,
    pub signatures: Vec<String>,
    pub content: Object,
    pub licence: Option<String>,
    /// In milliseconds, as all times here.
    pub created: Option<i64>,
    pub modified: Option<i64>,
    pub deleted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Review,
    MetaReview,
    Decision,
    Rebuttal,
    Withdrawal,
    Other,
}

pub fn is_note(object: &Object) -> bool {
    text(object, "id").is_some()
        && object.get("content").is_some_and(Value::is_object)
        && (object.contains_key("invitation") || object.contains_key("invitations"))
}

impl Note {
    pub fn read(object: &Object) -> Result<Self> {
        let owned = |key| text(object, key).map(str::to_owned);
        let (Some(id), Some(forum), Some(Value::Object(content))) =
            (owned("id"), owned("forum"), object.get("content"))
        else {
            return Err(Error::invalid("An OpenReview note lacks its \"id\", \"forum\" or \"content\"."));
        };
        Ok(Self {
            id,
            forum,
            reply_to: owned("replyto"),
            original: owned("original"),
            invitations: [texts(object, "invitation"), texts(object, "invitations")].concat(),
            signatures: texts(object, "signatures"),
            content: content.iter().filter_map(|(name, field)| Some((name.clone(), value(field)?.clone()))).collect(),
            licence: owned("license"),
            created: time(object, "tcdate").or(time(object, "cdate")),
            modified: time(object, "tmdate"),
            deleted: time(object, "ddate").is_some(),
        })
    }

    pub fn is_submission(&self) -> bool {
        self.id == self.forum
    }

    /// By the whole last part of an invitation: "Official_Review1/-/Rebuttal" is no review.
    pub fn kind(&self) -> Kind {
        let kind = |invitation: &String| match invitation.rsplit('/').next()?.to_lowercase().as_str() {
            "official_review" | "review" => Some(Kind::Review),
            "meta_review" | "metareview" => Some(Kind::MetaReview),
            "decision" | "acceptance_decision" => Some(Kind::Decision),
            "rebuttal" | "author_rebuttal" => Some(Kind::Rebuttal),
            "withdraw" | "withdrawal" => Some(Kind::Withdrawal),
            _ => None,
        };
        self.invitations.iter().find_map(kind).unwrap_or(Kind::Other)
    }
}

/// The value of a field, which v2 wraps in an object beside its readers.
pub fn value(field: &Value) -> Option<&Value> {
    if field.is_object() { field.get("value") } else { Some(field) }.filter(|value| !value.is_null())
}

/// Trimmed, and none if empty.
pub fn text<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    Some(object.get(key)?.as_str()?.trim()).filter(|text| !text.is_empty())
}

/// A list of texts, or one text.
pub fn texts(object: &Object, key: &str) -> Vec<String> {
    match object.get(key) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        _ => text(object, key).map(str::to_owned).into_iter().collect(),
    }
}

/// Data frames write whole numbers with a decimal point.
pub fn time(object: &Object, key: &str) -> Option<i64> {
    object.get(key)?.as_f64().map(|time| time as i64)
}

/// The objects in a list.
pub fn objects<'a>(object: &'a Object, key: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
    object.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_object)
}

/// The replies that `details=replies` or `details=directReplies` nests in a note.
pub fn nested_replies(note: &Object) -> impl Iterator<Item = &Object> {
    let details = note.get("details").and_then(Value::as_object);
    details.into_iter().flat_map(|details| objects(details, "replies").chain(objects(details, "directReplies")))
}
