//! BibTeX. Each entry is cut out before it is parsed, so that an open brace cannot swallow the next.

use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use biblatex::{Pair, RawBibliography, RawChunk};
use regex::Regex;
use serde_json::{Map, Value};

use super::{Entry, Lines, MOST_ENTRY_BYTES, too_long};
use crate::error::Result;
use crate::scholar::Reference;

static START: LazyLock<Regex> = pattern!(r"(?mR)(?:^|\})[ \t,]*(@ ?[A-Za-z]+[ \t]*[{(])");
/// How many bytes abbreviations may add to one entry. They can be made of each other, and so grow without bound.
const MOST_GROWTH: usize = 10_000;

pub fn is_bibtex(head: &str) -> bool {
    START.is_match(head)
}

pub struct Reader {
    lines: Lines,
    /// The first line and the text of each entry that has begun. Only the last can still grow.
    begun: VecDeque<(usize, String)>,
    abbreviations: HashMap<String, String>,
}

impl Reader {
    pub fn new(lines: Lines) -> Self {
        Self { lines, begun: VecDeque::new(), abbreviations: HashMap::new() }
    }

    fn next_text(&mut self) -> Result<Option<(usize, String)>> {
        while self.begun.len() < 2 {
            let Some((number, line)) = self.lines.next().transpose()? else { break };
            if line.trim_start().starts_with('%') {
                continue;
            }
            let starts = line.contains('@').then(|| START.captures_iter(&line)).into_iter().flatten();
            let mut from = 0;
            for start in starts.filter_map(|found| found.get(1)).map(|start| start.start()) {
                self.append(&line[from..start])?;
                self.begun.push_back((number, String::new()));
                from = start;
            }
            self.append(&line[from..])?;
        }
        Ok(self.begun.pop_front())
    }

    fn append(&mut self, piece: &str) -> Result<()> {
        let Some((_, text)) = self.begun.back_mut() else { return Ok(()) };
        text.extend([piece, "\n"]);
        if text.len() > MOST_ENTRY_BYTES { Err(too_long()) } else { Ok(()) }
    }

    /// Nothing for a comment, a preamble or an abbreviation.
    fn parse(&mut self, line: usize, text: &str) -> Option<Entry> {
        let open = text.find(['{', '('])?;
        let kind = text[1..open].trim().to_lowercase();
        if kind == "comment" || kind == "preamble" {
            return None;
        }
        let key = text[open + 1..].trim_start().split([',', '\n', '}', ' ']).next().unwrap_or_default();
        let broken = |problem| Some(Entry::broken(key, line, text, problem));
        let Some(body) = body(&text[open..]) else { return broken("Its braces do not balance.".into()) };
        let source = format!("@{kind}{{{body}}}");
        let parsed = match RawBibliography::parse(&source) {
            Ok(parsed) => parsed,
            Err(error) => {
                let before = &source.as_bytes()[..error.span.start.min(source.len())];
                let line = line + before.iter().filter(|byte| **byte == b'\n').count();
                return broken(format!("It is not valid BibTeX: {} near line {line}.", error.kind));
            }
        };
        let pairs = parsed.entries.first().map_or(&parsed.abbreviations, |entry| &entry.v.fields);
        if pairs.iter().flat_map(|pair| self.pieces(pair)).map(str::len).sum::<usize>() > source.len() + MOST_GROWTH {
            return broken("Its abbreviations are too long.".into());
        }
        let fields: Vec<(String, String)> =
            pairs.iter().map(|pair| (pair.key.v.to_lowercase(), self.pieces(pair).collect())).collect();
        if kind == "string" {
            self.abbreviations.extend(fields);
            return None;
        }
        let value = |name: &str, text: &str| if name == "author" { names(text).into() } else { Value::from(text) };
        let object: Map<_, _> = fields.iter().map(|(name, text)| (name.clone(), value(name, text))).collect();
        Some(Entry { bibtex: Some((kind, fields)), ..Entry::new(key, line, Reference::from_json(&object.into())) })
    }

    /// An unknown abbreviation, such as a month or a journal from a style file, stands for itself.
    fn pieces<'a>(&'a self, field: &'a Pair) -> impl Iterator<Item = &'a str> {
        field.value.v.iter().map(|chunk| match chunk.v {
            RawChunk::Normal(text) => text,
            RawChunk::Abbreviation(name) => self.abbreviations.get(&name.to_lowercase()).map_or(name, String::as_str),
        })
    }
}

impl Iterator for Reader {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.next_text().transpose()?.map(|(line, text)| self.parse(line, &text)) {
                Ok(None) => {}
                entry => return entry.transpose(),
            }
        }
    }
}

/// Each character that no backslash escapes, with the number of braces that are open after it.
fn depths(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let (mut depth, mut escaped) = (0, false);
    text.char_indices().filter_map(move |(at, c)| {
        if std::mem::take(&mut escaped) {
            return None;
        }
        escaped = c == '\\';
        depth += i32::from(c == '{') - i32::from(c == '}');
        Some((at, c, depth))
    })
}

/// What is between an entry's delimiters. Anything may follow them, except more fields.
fn body(text: &str) -> Option<&str> {
    static FIELD: LazyLock<Regex> = pattern!(r#"^[^\n]*\n?[\s,]*[A-Za-z]+\s*=\s*[{"0-9]"#);
    let (end, ..) = match text.starts_with('{') {
        true => depths(text).find(|(_, _, depth)| *depth == 0)?,
        false => depths(text).filter(|(_, c, depth)| *c == ')' && *depth == 0).last()?,
    };
    let after = &text[end + 1..];
    (!after.contains('=') || !FIELD.is_match(after)).then(|| &text[1..end])
}

/// Cuts at each "and" outside braces.
fn names(list: &str) -> Vec<String> {
    let list = list.split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut names, mut from) = (Vec::new(), 0);
    for (at, _, depth) in depths(&list) {
        if depth == 0 && at >= from && list[at..].starts_with(" and ") {
            names.push(list[from..at].to_owned());
            from = at + " and ".len();
        }
    }
    names.push(list[from..].to_owned());
    names
}
