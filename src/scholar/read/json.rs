//! JSON, JSON Lines and the rows of tables.

use std::iter::once;

use serde_json::Value;

use super::{Entries, Entry, lines, pasted, whole};
use crate::error::Result;
use crate::scholar::Reference;
use crate::scholar::remote::openalex;
use crate::text::keys::folded;
use crate::text::records::{self, Input, Records};

const KEYS: [&str; 4] = ["citationkey", "citekey", "key", "id"];
/// What a list of references may be wrapped in.
const WRAPPERS: [&str; 6] = ["references", "bibliography", "output", "results", "items", "entries"];

pub fn is_column(name: &str) -> bool {
    Reference::knows(name) || KEYS.contains(&folded(name).as_str())
}

/// Leaves out the fences that a chat puts around code, and comments.
fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !line.starts_with(['`', '/'])
}

fn marks(head: &str) -> String {
    head.lines().filter(|line| is_code(line)).flat_map(str::chars).filter(|c| !c.is_whitespace()).take(2).collect()
}

/// "[1] A. King" is not.
pub fn is_json(head: &str) -> bool {
    ["{\"", "{'", "{}", "[{", "[\"", "[]"].contains(&marks(head).as_str())
}

pub fn entries(mut input: Input, head: &str) -> Result<Entries> {
    let name = input.name.clone();
    let flat = |entries: Result<Entries>| entries.unwrap_or_else(|error| Box::new(once(Err(error))));
    if marks(head) == "[\"" {
        let list = records::parse(code(&whole(lines(input))?).as_bytes(), 1, &mut 0).map_err(|error| error.at(name))?;
        return Ok(within(list, 1));
    }
    if marks(head) == "[{"
        && let Some(list) = mixed_list(&mut input)?
    {
        return Ok(within(list, 1));
    }
    // Lines are read apart, so that a broken one spoils no other.
    let starts_object = |line: &str| line.starts_with('{') && line.trim().len() > 1;
    if head.lines().filter(|line| is_code(line)).take(2).filter(|line| starts_object(line)).count() == 2 {
        let lines = lines(input).filter(|line| line.as_ref().map_or(true, |(_, line)| is_code(line)));
        return Ok(Box::new(lines.flat_map(move |line| flat(line.map(|(number, line)| of_line(number, &line))))));
    }
    let records = Records::new(input)?;
    Ok(Box::new(records.flat_map(move |record| flat(record.map(|record| within(record.object.into(), record.line))))))
}

fn code(text: &str) -> String {
    text.lines().flat_map(|line| [if is_code(line) { line } else { "" }, "\n"]).collect()
}

/// What a chat reply has in code fences, on the same lines.
pub fn fenced(text: &str) -> String {
    let mut inside = false;
    let keep = |line| {
        let is_fence = str::starts_with(line, "```");
        inside ^= is_fence;
        [if inside && !is_fence { line } else { "" }, "\n"]
    };
    text.lines().flat_map(keep).collect()
}

/// A list of up to a few megabytes in which not all are objects. Longer ones are streamed.
fn mixed_list(input: &mut Input) -> Result<Option<Value>> {
    let text = code(&String::from_utf8_lossy(&input.peek(4 << 20)?));
    let list = records::parse(text.as_bytes(), 1, &mut 0).ok();
    Ok(list.filter(|list| list.as_array().is_some_and(|items| !items.iter().all(Value::is_object))))
}

fn of_line(number: usize, line: &str) -> Entries {
    match records::parse(line.trim_end().trim_end_matches(',').as_bytes(), number, &mut 0) {
        Ok(value) => within(value, number),
        Err(error) => Box::new(once(Ok(Entry::broken("", number, line, format!("It cannot be read: {error}"))))),
    }
}

/// The value's own entry, or those of the list that it wraps.
fn within(mut value: Value, line: usize) -> Entries {
    let wraps = |(name, inner): &(&String, &mut Value)| {
        (inner.is_array() || inner.is_object()) && WRAPPERS.contains(&&*folded(name))
    };
    let wrapped = value.as_object_mut().into_iter().flatten().find(wraps).map(|(_, inner)| inner.take());
    match (value, wrapped) {
        (_, Some(inner)) => within(inner, line),
        (Value::Array(items), _) => Box::new(items.into_iter().flat_map(move |item| within(item, line))),
        (Value::String(citation), _) => Box::new(once(Ok(pasted::entry(line, &citation)))),
        (value, _) => Box::new(once(Ok(entry(&value, line)))),
    }
}

pub fn entry(value: &Value, line: usize) -> Entry {
    if let Some((id, work)) = value.get("authorships").and_then(|_| openalex::work(value)) {
        return Entry { has_global_key: true, ..Entry::new(id, line, work) };
    }
    let under = |wanted: &str| value.as_object()?.iter().find(|(name, key)| !key.is_null() && folded(name) == wanted);
    let key =
        KEYS.into_iter().find_map(under).map(|(_, key)| key.as_str().map_or_else(|| key.to_string(), String::from));
    Entry::new(key.unwrap_or_default().trim(), line, Reference::from_json(value))
}
