//! What a person is told of each entry of their bibliography.

use std::fmt::Write;

use serde::Serialize;
use utoipa::ToSchema;

use super::read::Entry;
use super::{Check, Checker, Field, Fields, Reference, Status, Verdict};
use crate::error::Result;

#[derive(Serialize, ToSchema)]
#[schema(as = ReferenceReport)]
pub struct Report {
    pub key: String,
    pub line: Option<usize>,
    #[serde(flatten)]
    pub check: Check,
    /// Whether it is verified, with some field unconfirmed.
    pub partly_confirmed: bool,
    /// Why the entry could not be read. It is then unchecked.
    pub problem: Option<String>,
    /// The reference as it was read, on one line.
    pub cited: String,
    /// The entry, corrected and completed from the matched record if there is one.
    pub bibtex: String,
}

/// Hands over a report for each entry, in order.
pub async fn report(checker: &Checker, entries: &[Entry], mut take: impl FnMut(Report) -> Result<()>) -> Result<()> {
    let readable = |entry: &Entry| if entry.problem.is_some() { Reference::default() } else { entry.reference.clone() };
    let references: Vec<Reference> = entries.iter().map(readable).collect();
    let mut entries = entries.iter();
    checker
        .check_each(&references, |check| entries.next().map_or(Ok(()), |entry| take(Report::new(entry, check))))
        .await
}

impl Report {
    fn new(entry: &Entry, check: Check) -> Self {
        let check = if entry.problem.is_some() { Check::unchecked(Vec::new(), Vec::new()) } else { check };
        let corrected = check.corrected(&entry.reference);
        let remarks = match check.verdict {
            Verdict::NotFound | Verdict::Unchecked => format!("% {}\n", check.verdict.label()),
            _ => check.fields.iter().flat_map(Fields::named).filter_map(remark).collect(),
        };
        let bibtex = match entry.text.as_ref().filter(|_| entry.problem.is_some()) {
            // BibTeX starts an entry at an "@" even in a comment.
            Some(text) => text.replace('@', "(at)").lines().map(|line| format!("% {line}\n")).collect(),
            None => bibtex(entry, corrected.as_ref().unwrap_or(&entry.reference)),
        };
        let (key, problem, cited) = (entry.key.clone(), entry.problem.clone(), entry.reference.to_string());
        Self {
            key,
            line: entry.line,
            partly_confirmed: check.is_partly_confirmed(),
            check,
            problem,
            cited,
            bibtex: remarks + &bibtex,
        }
    }
}

/// A comment with the value that was replaced, or that could not be confirmed.
fn remark((name, field): (&str, &Field)) -> Option<String> {
    let cited = field.cited.as_ref()?.replace('@', "(at)");
    match field.status {
        Status::Differs => Some(format!("% {name} was: {cited}\n")),
        Status::Unconfirmed => Some(format!("% {name} is not confirmed\n")),
        Status::Agrees | Status::NotGiven => None,
    }
}

/// A BibTeX entry keeps its type, its other fields, and its own markup in the fields that were right.
fn bibtex(entry: &Entry, right: &Reference) -> String {
    let is_meeting = right.journal.as_deref().is_some_and(super::matching::is_meeting);
    let (kind, mut fields) = entry.bibtex.clone().unwrap_or_else(|| {
        let kind = if is_meeting { "inproceedings" } else { right.journal.as_ref().map_or("misc", |_| "article") };
        (kind.into(), Vec::new())
    });
    let written =
        ["journal", "journaltitle", "booktitle"].into_iter().find(|name| fields.iter().any(|(has, _)| has == name));
    let venue = written.unwrap_or(if kind.starts_with("in") { "booktitle" } else { "journal" });
    let values = |of: &Reference| {
        let names = of
            .authors
            .iter()
            .map(|name| if name.contains(" and ") { format!("{{{}}}", escaped(name)) } else { escaped(name) });
        let authors = names.chain(of.et_al.then(|| "others".into())).collect::<Vec<_>>().join(" and ");
        [
            ("author", Some(authors).filter(|_| !of.authors.is_empty())),
            ("title", of.title.as_deref().map(with_capitals_kept)),
            (venue, of.journal.as_deref().map(escaped)),
            ("year", of.year.map(|year| year.to_string())),
            ("volume", of.volume.as_deref().map(escaped)),
            ("pages", of.pages().map(|pages| escaped(&pages).replace('–', "--"))),
            ("doi", of.doi.clone()),
        ]
    };
    for ((name, new), (_, old)) in values(right).into_iter().zip(values(&entry.reference)) {
        if entry.bibtex.is_some() && new == old {
            continue;
        }
        // BibLaTeX would prefer a date to the corrected year.
        fields.retain(|(has, _)| (has != name || new.is_some()) && (name != "year" || has != "date"));
        match (fields.iter_mut().find(|(has, _)| has == name), new) {
            (Some((_, value)), Some(new)) => *value = new,
            (_, new) => fields.extend(new.map(|new| (name.into(), new))),
        }
    }
    let key = entry.key.replace(|c: char| c.is_whitespace() || ",{}%#\\".contains(c), "_");
    let mut text = format!("@{kind}{{{key},\n");
    for (name, value) in fields {
        let is_macro = name == "month" && value.len() == 3 && value.bytes().all(|byte| byte.is_ascii_lowercase());
        let _ =
            if is_macro { writeln!(text, "  {name} = {value},") } else { writeln!(text, "  {name} = {{{value}}},") };
    }
    text + "}\n"
}

/// Styles put a title in lower case, except what is in braces.
fn with_capitals_kept(title: &str) -> String {
    let is_acronym = |word: &str| word.split('-').any(|part| part.chars().skip(1).any(char::is_uppercase));
    let word = |word| if is_acronym(word) { format!("{{{}}}", escaped(word)) } else { escaped(word) };
    title.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' => format!("\\{c}"),
        '^' => "\\^{}".into(),
        '~' => "\\~{}".into(),
        '\\' | '{' | '}' => String::new(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}
