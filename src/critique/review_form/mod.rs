//! Reads a review that a model wrote in the ICLR form: its scores, and its text as annotators may see it.

mod scores;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use self::writer::Writer;
use super::replies::pattern;
use crate::llm::json::{self, without_thinking};
use crate::llm::refusal::declines;
use crate::text::sections::{Place, outline};

static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[\W_]*(?:(?:sure|certainly|of\ course|okay|ok|absolutely|alright)(?:\ thing)?[,.!]
           | (?:here|below)(?:['’]s|\ is|\ are)\b.*\b(?:review|assessment|evaluation)
           | I(?:['’]d|['’]m|['’]ll|\ would|\ am|\ will)(?:\ be)?\ (?:happy|glad)\b
           | (?:I\ will|I['’]ll|let\ me)\ (?:now\ )?(?:write|provide|review)\b
           | (?:(?:paper|peer|official)\ )?review(?:[\W_]*$|:[^.]*$|\ (?:of|for)\b[^.]*$) | (?:paper\ )?title[*_]*:)",
    )
});
static SIGN_OFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[\W_]*(?:(?:please\ )?let\ me\ know\ if\ you
            | (?:I\ )?hope\ (?:that\ )?(?:this|the\ above)(?:\ review)?\ (?:helps|is\ (?:helpful|useful))
           | (?:please\ )?feel\ free\ to\ (?:ask|reach|let) | would\ you\ like\ me | do\ you\ want\ me
               | is\ there\ anything\ else
           | if\ you(?:\ would|['’]d)?\ (?:like|want|need|have).*\b(?:I\ can|let\ me\ know|feel\ free)
               | end\ of\ (?:the\ )?review)",
    )
});
static FAREWELL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[\W_]*(?:(?:yours\ )?sincerely|(?:(?:best|kind|warm)\ )?regards|best(?:\ wishes)?|respectfully)[*_]*,")
});
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[.!?]["”)*_]*\s+(?<next>[*_(]*(?-i:[A-Z]))"#));

#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    /// Without scores, chat and signs of who wrote it.
    pub text: String,
    /// Under the names that the form gives them, such as "Technical Novelty and Significance".
    pub scores: BTreeMap<String, f64>,
}

impl Written {
    /// A short text with no section and no score is chat, such as a request for the paper.
    pub fn is_whole(&self) -> bool {
        !self.scores.is_empty()
            || self.text.lines().any(|line| section(line).is_some())
            || self.text.split_whitespace().count() >= 60
    }
}

/// None if the reply holds no review. `model` is the writer's name.
pub fn read(text: &str, model: &str) -> Option<Written> {
    let text = without_thinking(text).replace("\r\n", "\n").replace('\u{a0}', " ");
    let text = of_json(&text).unwrap_or(text);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("```")).collect();
    let first = lines.iter().enumerate().find_map(|(index, line)| Some((index, section(line)?)));
    if first.is_none() && declines(&text) {
        return None;
    }
    let (scores, mut lines) = scores::split(&lines);
    // The form starts with the summary, so whatever stands before that is no part of the review.
    if first.is_some_and(|(_, section)| section == "summary") {
        lines.drain(..lines.iter().position(|line| section(line).is_some()).unwrap_or(0));
    }
    let last_lines = lines.len().saturating_sub(6);
    lines.truncate((last_lines..lines.len()).find(|&index| FAREWELL.is_match(lines[index])).unwrap_or(lines.len()));

    let (writer, lines) = (Writer::of(model), without_layout(&lines));
    let lines = lines.iter().filter_map(|line| writer.conceal(line.trim_end()));
    let mut lines: Vec<String> = lines.collect();
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    let text = lines.join("\n");
    let text = without_chat(&text, &writer);
    let says_something = |line: &str| line.contains(char::is_alphabetic) && !place(line).heading;
    text.lines().any(says_something).then(|| Written { text: text.into(), scores })
}

/// Rules and tables are not sentences, and give a model away. A table's rows become items of a list.
fn without_layout(lines: &[&str]) -> Vec<String> {
    let is_rule = |line: &str| line.trim().len() >= 3 && line.chars().all(|c| "-*_=|: \t".contains(c));
    let plain = |(at, line): (usize, &&str)| match line.trim().strip_prefix('|').and_then(|row| row.strip_suffix('|')) {
        Some(_) if is_rule(line) || lines.get(at + 1).is_some_and(|next| is_rule(next) && next.contains('|')) => None,
        Some(row) => Some(format!("- {}", row.split('|').map(str::trim).collect::<Vec<_>>().join(": "))),
        None => Some(if is_rule(line) { "" } else { line }.into()),
    };
    lines.iter().enumerate().filter_map(plain).collect()
}

/// The form as text, if the model filled it in as a JSON object.
fn of_json(text: &str) -> Option<String> {
    fn write(value: &Value) -> String {
        let member = |(name, value): (&String, &Value)| format!("{}:\n{}\n\n", name.replace('_', " "), write(value));
        match value {
            Value::Object(members) => members.iter().map(member).collect(),
            Value::Array(items) => items.iter().map(|item| format!("- {}\n", write(item))).collect(),
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        }
    }
    let is_json = text.starts_with('{') || text.lines().take(4).any(|line| line.trim() == "```json");
    is_json.then(|| json::find(text))?.map(|value| write(&value))
}

fn place(line: &str) -> Place {
    outline(&[line])[0]
}

/// The section that a line opens, with or without text after the title.
fn section(line: &str) -> Option<&'static str> {
    let Place { heading, section } = place(line);
    // Not "Here is a summary of the paper:".
    (section != "other" && (heading || !line.trim_end().ends_with(':'))).then_some(section)
}

/// With the space after each.
fn sentences(line: &str) -> Vec<&str> {
    let starts = SENTENCE_END.captures_iter(line).filter_map(|end| Some(end.name("next")?.start()));
    let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([line.len()]).collect();
    bounds.windows(2).map(|pair| &line[pair[0]..pair[1]]).collect()
}

fn without_chat<'a>(text: &'a str, writer: &Writer) -> &'a str {
    let pieces: Vec<&str> = text.split_inclusive('\n').flat_map(sentences).collect();
    let is_blank = |piece: &str| !piece.contains(char::is_alphanumeric);
    let opens = |piece: &str| is_blank(piece) || PREAMBLE.is_match(piece.trim());
    let closes = |piece: &str| is_blank(piece) || SIGN_OFF.is_match(piece) || writer.is_name(piece);
    let start: usize = pieces.iter().take_while(|piece| opens(piece)).map(|piece| piece.len()).sum();
    let tail: usize = pieces.iter().rev().take_while(|piece| closes(piece)).map(|piece| piece.len()).sum();
    text.get(start..text.len() - tail).unwrap_or_default().trim()
}
