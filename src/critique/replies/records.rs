//! Entries whose parts have names: objects in JSON, and the rows of a table.

use serde_json::{Map, Value};

use super::verdicts::{self, starts_with_verdict};
use super::{Answer, Entry, Form, Numbers, Verdict, lines, numbers};
use crate::text::keys::folded;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Number,
    /// With what Yes or true means there.
    Verdict(Verdict),
    Reason,
    Quotation,
}

fn field(name: &str) -> Option<Field> {
    let folded = folded(name);
    let bare = ["segments", "segment", "sentence"].iter().find_map(|word| folded.strip_prefix(word));
    Some(match bare.unwrap_or(&folded).trim_end_matches("yesno") {
        "" if bare.is_some() || name.trim() == "#" => Field::Number,
        "index" | "indices" | "idx" | "id" | "ids" | "number" | "numbers" | "num" | "no" | "n" => Field::Number,
        "deficient" | "isdeficient" | "unreliable" | "flagged" => Field::Verdict(Verdict::Deficient),
        "" if folded == "yesno" => Field::Verdict(Verdict::Fine),
        "verdict" | "assessment" | "answer" | "label" | "judgment" | "judgement" | "evaluation" | "status"
        | "reliable" | "isreliable" | "reliability" | "fine" => Field::Verdict(Verdict::Fine),
        "quote" | "quotation" | "evidence" => Field::Quotation,
        "why" | "justification" | "rationale" | "comment" => Field::Reason,
        name if name.starts_with("reason") || name.starts_with("explanation") => Field::Reason,
        _ => return None,
    })
}

/// Numbers with nothing after them.
fn numbers_in(value: &Value) -> Option<Numbers> {
    match value {
        Value::Number(number) => {
            let number = number.as_f64().filter(|number| number.fract() == 0.0 && *number >= 0.0)? as usize;
            Some(vec![number..=number])
        }
        Value::String(text) => {
            numbers::start(text).filter(|start| start.rest.trim().is_empty()).map(|start| start.numbers)
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(numbers_in).collect::<Option<Vec<_>>>().map(|lists| lists.concat())
        }
        _ => None,
    }
}

fn text_in(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(yes) => if *yes { "Yes" } else { "No" }.into(),
        Value::Array(items) => items.iter().map(text_in).collect::<Vec<_>>().join("\n"),
        _ => String::new(),
    }
}

fn values(object: &Map<String, Value>, wanted: Field) -> impl Iterator<Item = &Value> {
    object.iter().filter(move |(name, _)| field(name) == Some(wanted)).map(|(_, value)| value)
}

fn own_numbers(object: &Map<String, Value>) -> Option<Numbers> {
    values(object, Field::Number).find_map(numbers_in)
}

pub fn is_record(value: &Value) -> bool {
    value.as_object().and_then(own_numbers).is_some()
}

/// What a value says of the segments with these numbers.
fn entry(numbers: Numbers, value: &Value, form: Form, implied: Verdict) -> Entry {
    let Value::Object(object) = value else {
        // A bare true does not tell which question it answers.
        let (verdict, flag) = if value.is_boolean() {
            (Some(Verdict::Unclear), Default::default())
        } else {
            verdicts::read(&text_in(value), form)
        };
        return Entry { numbers, verdict: verdict.unwrap_or(implied), flag };
    };
    let stated = object.iter().find_map(|(name, value)| {
        let Field::Verdict(yes) = field(name)? else { return None };
        let text = match value.as_str().map(folded).as_deref() {
            Some("true") => "Yes".into(),
            Some("false") => "No".into(),
            _ => text_in(value),
        };
        // Where only deficient segments are listed, an "assessment" can be the reason.
        let is_reason = form == Form::SelectDeficient && text.split_whitespace().nth(2).is_some();
        let otherwise = || (if is_reason { implied } else { Verdict::Unclear }, verdicts::read(&text, form).1);
        Some(verdicts::of_field(&text, yes).unwrap_or_else(otherwise))
    });
    let (verdict, mut flag) = stated.unwrap_or((implied, Default::default()));
    flag.reason = values(object, Field::Reason).find_map(|value| verdicts::tidy(&text_in(value))).or(flag.reason);
    let quotation = |value: &Value| verdicts::quotation(value.get(0).unwrap_or(value).as_str()?);
    flag.quotation = values(object, Field::Quotation).find_map(quotation).or(flag.quotation);
    Entry { numbers, verdict, flag }
}

pub fn of_json(value: &Value, form: Form, segments: usize) -> Answer {
    let mut reader = JsonReader { form, segments, answer: Answer::default() };
    // "[3]" is also how a line starts, and how a paper is cited.
    if !value.is_array() || numbers_in(value).is_none() {
        reader.walk(value, form.implied());
    }
    reader.answer
}

struct JsonReader {
    form: Form,
    segments: usize,
    answer: Answer,
}

impl JsonReader {
    fn push(&mut self, numbers: Numbers, value: &Value, implied: Verdict) {
        self.answer.entries.push(entry(numbers, value, self.form, implied));
    }

    fn walk(&mut self, value: &Value, implied: Verdict) {
        match value {
            Value::Object(object) => match own_numbers(object) {
                Some(numbers) => self.push(numbers, value, implied),
                None => object.iter().for_each(|(name, value)| self.member(name, value, implied)),
            },
            Value::Array(items) => {
                let is_one_each = self.form == Form::LabelingAll && items.len() == self.segments;
                for (item, number) in items.iter().zip(1..) {
                    let before = self.answer.entries.len();
                    self.item(item, implied);
                    if is_one_each && self.answer.entries.len() == before {
                        self.push(vec![number..=number], item, implied);
                    }
                }
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, implied: Verdict) {
        match (numbers_in(item), item.get(0).and_then(numbers_in), item) {
            (Some(numbers), ..) => self.push(numbers, &Value::Null, implied),
            (_, Some(numbers), Value::Array(parts)) => self.push(numbers, &parts[1..].into(), implied),
            (.., Value::String(text)) if !starts_with_verdict(text) => {
                self.answer.entries.extend(lines::read(text, self.form, false).entries);
            }
            _ => self.walk(item, implied),
        }
    }

    fn member(&mut self, name: &str, value: &Value, implied: Verdict) {
        if let Some(numbers) = numbers_in(&name.into()) {
            return self.push(numbers, value, implied);
        }
        let name = folded(name);
        let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let named = match () {
            () if starts(&["nondeficient", "notdeficient", "reliable", "fine"]) => Some(Verdict::Fine),
            () if starts(&["deficien", "unreliable", "flag"]) => Some(Verdict::Deficient),
            () => None,
        };
        let lists_answers = named.is_some() || starts(&["segments", "indices", "answer", "result"]);
        if lists_answers && value.as_array().is_some_and(Vec::is_empty) {
            self.answer.rest_is_fine |= named.unwrap_or(implied) == Verdict::Deficient;
        } else if lists_answers || numbers_in(value).is_none() {
            self.walk(value, named.unwrap_or(implied));
        }
    }
}

pub fn cells(line: &str) -> Vec<String> {
    let line = line.trim().replace(r"\|", "\0");
    let line = line.strip_prefix('|').unwrap_or(&line);
    line.strip_suffix('|').unwrap_or(line).split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}

pub fn is_header(cells: &[String]) -> bool {
    let fields: Vec<Field> = cells.iter().filter_map(|cell| field(cell)).collect();
    let starts_with_number = cells.first().is_some_and(|cell| numbers_in(&cell.as_str().into()).is_some());
    !starts_with_number && fields.contains(&Field::Number) && fields.iter().any(|field| *field != Field::Number)
}

pub fn of_row(columns: &[String], mut cells: Vec<String>, form: Form, implied: Verdict) -> Option<Entry> {
    // A bar in the last cell is a part of its text.
    let last = cells.split_off(cells.len().min(columns.len() - 1)).join(" | ");
    let row: Map<_, _> = columns.iter().cloned().zip(cells.into_iter().chain([last]).map(Value::from)).collect();
    Some(entry(own_numbers(&row)?, &row.into(), form, implied))
}
