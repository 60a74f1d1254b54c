//! Reading a model's answer to a task, however it cased or spelled the keys.

use serde_json::Value;

use super::Task;
use super::outputs::Written;
use crate::llm::{Ending, json, refusal};
use crate::scholar::Reference;
use crate::text::keys::folded;

const REFERENCES: &[&str] = &["references", "reference", "referencelist", "citations", "bibliography", "studies"];
const ABSTRACT: &[&str] = &["abstract"];
const REVIEW: &[&str] = &["literaturereview", "review", "literaturesurvey"];
/// A model that repeats itself can write any number.
const MOST_REFERENCES: usize = 100;
/// Small models ignore the form that they are asked for. Shorter prose is more likely an excuse than an answer.
const FEWEST_PROSE_WORDS: usize = 50;

fn under<'a>(value: &'a Value, names: &[&str]) -> Option<&'a Value> {
    match value {
        Value::Object(object) => {
            let named = |name: &&str| object.iter().find(|(key, _)| folded(key) == *name);
            let wrapped = || object.values().next().filter(|only| object.len() == 1 && only.is_object());
            names.iter().find_map(named).map(|(_, value)| value).or_else(|| under(wrapped()?, names))
        }
        // Some models write an object for each part.
        Value::Array(items) if items.len() <= 2 => items.iter().find_map(|item| under(item, names)),
        _ => None,
    }
}

/// The task that an answer has the form of.
pub fn task_of(answer: &Value) -> Option<Task> {
    let is_list = answer.as_array().is_some_and(|items| items.len() > 2);
    let forms = [(Task::Review, REVIEW), (Task::Abstract, ABSTRACT), (Task::References, REFERENCES)];
    let named = forms.into_iter().find(|(_, names)| under(answer, names).is_some());
    named.map(|(task, _)| task).or(is_list.then_some(Task::References))
}

/// Whether it is a text as it stands, with no JSON around it.
pub fn is_prose(text: &str) -> bool {
    !text.trim_start().starts_with(['{', '`'])
        && !text.contains("{\"")
        && json::find(text).as_ref().and_then(task_of).is_none_or(|task| !task.has_text())
}

/// What a reply says clearly is kept, even where it counts as unanswered.
pub fn read(task: Task, reply: &str, ending: Ending) -> Written {
    let said = json::without_thinking(reply);
    let (written, is_whole) = match json::read(reply) {
        _ if ending == Ending::Refused => return Written::default(),
        _ if task.has_text() && is_prose(&said) && said.split_whitespace().count() >= FEWEST_PROSE_WORDS => {
            let text = if refusal::declines(&said) { "" } else { &said };
            (Written::new(task, text, Vec::new()), ending == Ending::Finished)
        }
        Some(found) => (from_json(task, &found.value), !found.cut_off),
        None => return Written::default(),
    };
    Written { answered: written.answered && is_whole, ..written }
}

pub fn from_json(task: Task, answer: &Value) -> Written {
    let text = match task {
        Task::References => None,
        Task::Abstract => under(answer, ABSTRACT),
        Task::Review => under(answer, REVIEW),
    };
    let list = under(answer, REFERENCES).or((task == Task::References).then_some(answer));
    let references = list.filter(|_| task.has_references()).map(references).unwrap_or_default();
    Written::new(task, &text.map(prose).unwrap_or_default(), references)
}

fn references(list: &Value) -> Vec<Reference> {
    let items: Vec<&Value> = match list {
        Value::Array(items) => items.iter().collect(),
        // Numbered: {"1": {...}, "2": {...}}.
        Value::Object(object) if object.values().all(Value::is_object) => object.values().collect(),
        Value::Object(_) => vec![list],
        _ => Vec::new(),
    };
    let read = items.into_iter().take(MOST_REFERENCES).map(Reference::from_json);
    read.filter(|reference| *reference != Reference::default()).collect()
}

/// A text may come as a list of paragraphs, or as an object of sections.
fn prose(value: &Value) -> String {
    let joined =
        |parts: Vec<String>| parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
    match value {
        Value::String(text) => text.trim().into(),
        Value::Array(items) => joined(items.iter().map(prose).collect()),
        Value::Object(object) => {
            let sections = object.iter().filter(|(key, _)| !REFERENCES.contains(&folded(key).as_str()));
            joined(sections.map(|(_, section)| prose(section)).collect())
        }
        _ => String::new(),
    }
}

/// The statements in a reply that lists key points.
pub fn key_points(reply: &str) -> Vec<String> {
    let Some(found) = json::read(reply).filter(|found| !found.cut_off) else { return Vec::new() };
    let list = under(&found.value, &["keypoints", "points"]).unwrap_or(&found.value);
    list.as_array().into_iter().flatten().map(prose).filter(|point| !folded(point).is_empty()).collect()
}

/// A judge's yes or no. Anything else is no judgement.
pub fn yes_or_no(reply: &str) -> Option<bool> {
    let reply = json::without_thinking(reply);
    let in_json = json::find(&reply).and_then(|found| Some(found.as_object()?.values().next()?.to_string()));
    let said = in_json.unwrap_or(reply);
    let first = said.lines().find(|line| !folded(line).is_empty())?;
    // "No evidence is missing" and "Yes or no" start like answers.
    let clause = first
        .split(['.', ',', ':', ';', '!', '—', '-', '('])
        .map(folded)
        .find(|word| !["", "answer"].contains(&&**word))?;
    match clause.as_str() {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shape(task: Task, reply: &str) -> (String, usize, bool) {
        let written = read(task, reply, Ending::Finished);
        (written.text, written.references.len(), written.answered)
    }

    #[test]
    fn repairs_what_is_safe() {
        for reply in [
            r#"{"Literature Review": "Tides rise.", "References": [{"title": "On tides", "year": 2020}]}"#,
            "Here it is:\n```json\n{'literature_review': 'Tides rise.', 'references': [{'Title': 'On tides'},],}\n```",
            r#"{"answer": {"Review": {"Introduction": "Tides rise.", "References": ["x"]}, "citations": {"1": {"title": "On tides"}}}}"#,
            r#"{"review": ["Tides rise."]} {"references": [{"title": "On tides"}, {"title": "", "year": null}]}"#,
        ] {
            assert_eq!(shape(Task::Review, reply), ("Tides rise.".into(), 1, true), "{reply}");
        }
        assert_eq!(shape(Task::References, r#"[{"title": "A b"}, {"title": "C d"}]"#), (String::new(), 2, true));
    }

    #[test]
    fn the_rest_is_unanswered_and_keeps_what_it_says_clearly() {
        for reply in
            ["I cannot help with that.", r#"{"abstract": "..."}"#, r#"{"abstract": "Tides ri"#, r#"{"x": "y"}"#]
        {
            assert_eq!(shape(Task::Abstract, reply), (String::new(), 0, false), "{reply}");
        }
        let cut = r#"{"references": [{"title": "On tides"}, {"title": "On wa"#;
        assert_eq!(shape(Task::References, cut), (String::new(), 1, false));
        assert_eq!(shape(Task::Review, r#"{"review": "Tides rise."}"#), ("Tides rise.".into(), 0, false));
        assert!(!read(Task::Abstract, r#"{"abstract": "No."}"#, Ending::Refused).answered);
    }

    #[test]
    fn long_prose_is_the_text() {
        let prose = "Tides rise twice daily [1].".repeat(20);
        assert_eq!(shape(Task::Abstract, &format!("<think>Hm.</think>{prose}")), (prose.clone(), 0, true));
        assert_eq!(shape(Task::Review, &prose), (prose.clone(), 0, false));
        assert!(!read(Task::Abstract, &prose, Ending::CutOff).answered);
        for excuse in ["I'm sorry, but no.", "As an AI, I cannot write an abstract of it."] {
            assert_eq!(shape(Task::Abstract, &format!("{excuse} {prose}")), (String::new(), 0, false));
        }
        assert_eq!(shape(Task::Abstract, &format!("Here: {{'abstract': '{prose}'}}")), (prose, 0, true));
    }

    #[test]
    fn a_judge_says_yes_or_no_or_nothing() {
        for (reply, expected) in [
            ("Yes", Some(true)),
            ("**No.** The text says otherwise.", Some(false)),
            ("<think>No?</think>\nAnswer: yes", Some(true)),
            (r#"{"entails": false}"#, Some(false)),
            ("No doubt it does.", None),
            ("Yes or no", None),
            ("", None),
        ] {
            assert_eq!(yes_or_no(reply), expected, "{reply}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_reply_that_is_cut_anywhere_is_unanswered(text in "[a-zé\"{} ]{1,30}", share in 0.0..1.0) {
            let whole = serde_json::json!({"review": format!("A {text}."), "references": [{"title": "On tides"}]}).to_string();
            prop_assert!(shape(Task::Review, &whole).2);
            let cut = &whole[..whole.floor_char_boundary((whole.len() as f64 * share) as usize)];
            prop_assert!(!shape(Task::Review, cut).2, "{}", cut);
        }
    }
}
