//! Finding the answer in what a model wrote: its text without the thinking, and the JSON in that.

mod lenient;
#[cfg(test)]
mod tests;
mod thinking;

use serde_json::Value;

pub use self::thinking::without_thinking;

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub value: Value,
    /// The text ended inside the value. An array then has only its complete items, and an object its complete members
    /// and what is complete of the array or object that was being written.
    pub cut_off: bool,
}

/// The object or array in a reply. Use `read` to learn whether it is whole.
pub fn find(text: &str) -> Option<Value> {
    read(text).map(|found| found.value)
}

/// The longest object or array in a reply, repaired where that invents nothing. Objects that follow one another, as
/// in JSON Lines, are read as an array. None if there is none, or if it is broken or nested too deeply.
pub fn read(text: &str) -> Option<Found> {
    // JSON can speak of thinking tags, and is then no less valid.
    let is_all_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let text = if is_all_json { text.to_owned() } else { without_thinking(text) };
    let (mut at, mut longest, mut best) = (0, 0, None);
    while let Some(start) = text[at..].find(['{', '[']).map(|offset| at + offset) {
        let (found, length) = lenient::parse(&text[start..]);
        at = start + length;
        if found.is_none() {
            // A part of a broken value must not pass for the answer.
            at = at.max(start + lenient::extent(&text[start..]));
        }
        if at - start > longest && (found.is_some() || looks_like_json(&text[start..at])) {
            (longest, best) = (at - start, found);
        }
    }
    best
}

/// Tells a broken answer from prose in brackets.
fn looks_like_json(text: &str) -> bool {
    text.trim_start_matches(|c: char| c == '{' || c == '[' || c.is_whitespace()).starts_with(['"', '\'', '“'])
}
