//! The file format of the ReviewCritique data set: one paper a line, each review under its own key.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::Value;

use super::documents::{Gold, Paper, PaperDetails, Review, ReviewDetails, Segment};
use super::origins::HUMAN;
use super::terms::Terms;
use crate::error::{Error, Result};
use crate::text::keys::folded;
use crate::text::records::{Object, take, take_text};

pub fn read(mut object: Object) -> Result<Paper> {
    let title = take_text(&mut object, "title")?.ok_or_else(|| {
        Error::invalid("there is no \"title\". A ReviewCritique file holds one paper a line, with its title, body_text and reviews.")
    })?;
    let body = take_text(&mut object, "body_text")?.ok_or_else(|| Error::invalid("there is no \"body_text\"."))?;
    let terms = terms(take(&mut object, "usage_terms"))?;
    let mut details = PaperDetails {
        decision: take_text(&mut object, "decision")?,
        r#abstract: take_text(&mut object, "abstract")?,
        meta_review: take_text(&mut object, "meta_review")?,
        fields: Object::new(),
    };
    let mut reviews: Vec<Review> = Vec::new();
    for (key, value) in object {
        match value {
            Value::Object(review) if is_human(&key) || review.keys().any(|key| folded(key) == "review") => {
                reviews.push(read_review(&key, review).map_err(|error| error.at(&key))?);
            }
            // A table of papers has empty cells where one has fewer reviews than another.
            Value::Null if is_human(&key) => {}
            _ if is_human(&key) => {
                return Err(Error::invalid(format!("{key} must be an object with a \"review\" list.")));
            }
            value => drop(details.fields.insert(key, value)),
        }
    }
    if reviews.is_empty() {
        return Err(Error::invalid(
            "the paper has no review. Each goes under \"review#1\" or a model's name, with a \"review\" list.",
        ));
    }
    let paper = Paper { title, body, details, reviews, terms };
    paper.check().map(|()| paper)
}

/// Whether a JSON object is a paper in this format, and not a row of a table of reviews.
pub fn is_paper(object: &Object) -> bool {
    let has_list = |review: &Object| review.iter().any(|(key, value)| folded(key) == "review" && value.is_array());
    object.iter().any(|(key, value)| value.as_object().is_some_and(|review| is_human(key) || has_list(review)))
}

/// "review#2", and the ways that people retype it.
fn is_human(key: &str) -> bool {
    let key = folded(key);
    let number = key.strip_prefix("reviewer").or_else(|| key.strip_prefix("review"));
    number.is_some_and(|number| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn terms(value: Option<Value>) -> Result<Vec<Terms>> {
    match value {
        None => Ok(Vec::new()),
        Some(Value::String(text)) => Ok(vec![Terms { text, allows_prompt_examples: false }]),
        Some(list) => serde_json::from_value(list)
            .map_err(|error| Error::invalid(format!("\"usage_terms\" cannot be read: {error}."))),
    }
}

/// The origin that a review's name stands for. A review with any other states it.
fn implied_origin(name: &str) -> &str {
    if is_human(name) || folded(name) == HUMAN { HUMAN } else { name }
}

fn read_review(key: &str, mut object: Object) -> Result<Review> {
    let name = key.trim();
    let stated = take_text(&mut object, "origin")?.filter(|origin| !origin.trim().is_empty());
    let origin = implied_origin(stated.as_deref().unwrap_or(name).trim());
    let Some(Value::Array(list)) = take(&mut object, "review").filter(|list| list.get(0).is_some()) else {
        return Err(Error::invalid("\"review\" must be a list of one or more segments."));
    };
    let segments = list
        .into_iter()
        .enumerate()
        .map(|(index, segment)| read_segment(segment).map_err(|error| error.at(format!("segment {index}"))));
    let segments = segments.collect::<Result<_>>()?;
    let details = ReviewDetails {
        scores: take(&mut object, "score"),
        rebuttals: texts(&mut object, "rebuttals")?,
        fields: object,
    };
    Ok(Review { name: name.into(), origin: origin.into(), details, segments })
}

fn read_segment(value: Value) -> Result<Segment> {
    let Value::Object(mut object) = value else {
        return Err(Error::invalid("a segment must be an object with a \"segment_text\"."));
    };
    let text =
        take_text(&mut object, "segment_text")?.ok_or_else(|| Error::invalid("there is no \"segment_text\"."))?;
    let mut filled = |name| Ok::<_, Error>(take_text(&mut object, name)?.filter(|text| !text.trim().is_empty()));
    let (reliability, error_type, explanation) =
        (filled("reliability")?, filled("error_type")?, filled("explanation")?);
    let explanations = Gold::explanations(explanation, texts(&mut object, "explanations")?);
    let deficient = match reliability.as_deref().map(folded).as_deref() {
        None => None,
        Some("yes" | "true") => Some(false),
        Some("no" | "false") => Some(true),
        Some(_) => {
            return Err(Error::invalid(format!(
                "\"reliability\" is {:?}, not \"Yes\" or \"No\".",
                reliability.unwrap_or_default()
            )));
        }
    };
    Ok(Segment { text, fields: object, gold: deficient.map(|deficient| Gold { deficient, error_type, explanations }) })
}

fn texts(object: &mut Object, name: &str) -> Result<Vec<String>> {
    match take(object, name) {
        None => Ok(Vec::new()),
        Some(Value::String(text)) => Ok(vec![text]),
        Some(list) => {
            serde_json::from_value(list).map_err(|_| Error::invalid(format!("\"{name}\" must be a list of texts.")))
        }
    }
}

/// Serialises a paper, or a part of one, in this format.
pub struct Written<'a, T: ?Sized>(pub &'a T);

impl Serialize for Written<'_, Paper> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Paper { title, body, details, reviews, terms } = self.0;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("decision", &details.decision)?;
        map.serialize_entry("title", title)?;
        map.serialize_entry("body_text", body)?;
        for (key, text) in [("abstract", &details.r#abstract), ("meta_review", &details.meta_review)] {
            text.iter().try_for_each(|text| map.serialize_entry(key, text))?;
        }
        let mut fields = details.fields.iter().filter(|(key, _)| reviews.iter().all(|review| review.name != **key));
        fields.try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        reviews.iter().try_for_each(|review| map.serialize_entry(&review.name, &Written(review)))?;
        if !terms.is_empty() {
            // A list, since readers of the format take every object on this level for a review.
            map.serialize_entry("usage_terms", terms)?;
        }
        map.end()
    }
}

impl Serialize for Written<'_, Review> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Review { name, origin, details, segments } = self.0;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("review", &segments.iter().map(Written).collect::<Vec<_>>())?;
        map.serialize_entry("score", &details.scores)?;
        if origin != implied_origin(name) {
            map.serialize_entry("origin", origin)?;
        }
        if !details.rebuttals.is_empty() {
            map.serialize_entry("rebuttals", &details.rebuttals)?;
        }
        details.fields.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

impl Serialize for Written<'_, Segment> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Segment { text, fields, gold } = self.0;
        let explanations = gold.as_ref().map_or(&[][..], |gold| &gold.explanations);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("segment_text", text)?;
        fields.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.serialize_entry("reliability", &gold.as_ref().map(|gold| if gold.deficient { "No" } else { "Yes" }))?;
        map.serialize_entry("explanation", &gold.as_ref().and_then(Gold::explanation))?;
        map.serialize_entry("error_type", &gold.as_ref().and_then(|gold| gold.error_type.as_ref()))?;
        if explanations.len() > 1 {
            map.serialize_entry("explanations", explanations)?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn paper(value: Value) -> Result<Paper> {
        read(value.as_object().unwrap().clone())
    }

    #[test]
    fn reads_retyped_keys_and_values() {
        let found = paper(json!({
            "Title": "T", "Body Text": "B", "DECISION": "Accept (poster)", "venue": {"year": 2020}, "review#9": null,
            "Review #1": {"Review": [{"Segment_Text": 4.1, "Reliability": " no", "error type": " ", "topic": null}]},
            "gpt4": {"review": [{"segment_text": "S"}], "score": {"Recommendation 8": "x"}},
        }))
        .unwrap();
        assert_eq!(found.details.outcome(), Some("accepted"));
        assert_eq!(json!(found.details.fields), json!({"venue": {"year": 2020}}));
        assert_eq!(found.reviews.iter().map(|review| &review.origin).collect::<Vec<_>>(), ["human", "gpt4"]);
        let segment = &found.reviews[0].segments[0];
        assert_eq!((segment.text.as_str(), &segment.gold), ("4.1", &Some(Gold { deficient: true, ..Gold::default() })));
        assert_eq!(found.reviews[1].segments[0].gold, None);
    }

    #[test]
    fn an_unknown_verdict_is_named_with_its_place() {
        let bad = json!({"title": "T", "body_text": "", "review#1": {"review": [{"segment_text": "S", "reliability": "maybe"}]}});
        assert_eq!(
            paper(bad).unwrap_err().to_string(),
            "review#1: segment 0: \"reliability\" is \"maybe\", not \"Yes\" or \"No\"."
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_reads_back(
            segments in prop::collection::vec((".{0,12}", any::<Option<bool>>(), prop::collection::vec("x.{0,8}", 0..3)), 1..5),
        ) {
            let segments = segments.into_iter().map(|(text, deficient, explanations)| Segment {
                fields: Object::from_iter([("topic".into(), text.clone().into())]),
                gold: deficient.map(|deficient| Gold { deficient, error_type: Some("Typo".into()), explanations }),
                text,
            });
            let review = Review { name: "R1".into(), origin: HUMAN.into(), segments: segments.collect(), ..Review::default() };
            let terms = vec![Terms { text: "Evaluation only.".into(), allows_prompt_examples: false }];
            let original = Paper { title: "T".into(), reviews: vec![review], terms, ..Paper::default() };
            prop_assert_eq!(paper(json!(Written(&original))).unwrap(), original);
        }
    }
}
