//! The segment numbers that a line starts with: "3.", "**[3]**", "- Segments 3, 5-7:".

use std::sync::LazyLock;

use regex::Regex;

use super::verdicts::starts_with_verdict;
use super::{Form, Numbers, pattern};

const KEYWORD: &str = r"(?:review\ )?(?:segments?|sentences?|index|indices|seg\.?)(?:[\ _](?:index|number|no\.|id))?";

static FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^(?:answer:)?(?<lead>[\s>\#*_`|\[(<•·+–-]*)
          (?<keyword>{KEYWORD}[\s:*_\#\[(]*|deficient\ segment\ |s)?(?<number>[0-9]+)"
    ))
});
static NEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^[\])*]*\s*(?:(?<range>[-–—~]|\.\.\.?|to|through)|[,;]?\s*(?:and|&)|[,;/]|\]\s*\[)
          [\s*\[(\#]*(?:{KEYWORD}\s*)?(?<number>[0-9]+)"
    ))
});
/// What sets numbers off from the words after them.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?: [\])>*_`]*\s*(?:[.:：|→)\t]|=>?|->|[-–—]+\s|[–—]|,?\s*$)[\])*_`.:]* | [\]>*_`]+
            | \s*(?<kept>[(\["“]) )"#,
    )
});

static INLINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[,;]\ ?|\ )\[?([0-9]+)\]?[.:)]\s"));

pub struct Start<'a> {
    pub numbers: Numbers,
    /// "Segment 3", not just "3".
    pub is_named: bool,
    /// Punctuation or the end of the line follows the numbers.
    pub is_marked: bool,
    pub is_bulleted: bool,
    /// What the items of one list have in common: the signs around the number.
    pub style: String,
    pub rest: &'a str,
}

impl Start<'_> {
    pub fn single(&self) -> Option<usize> {
        single(&self.numbers)
    }
}

pub fn single(numbers: &Numbers) -> Option<usize> {
    if let [only] = &numbers[..] { Some(*only.start()).filter(|start| start == only.end()) } else { None }
}

/// Splits "1. Yes 2. No, it is. 3. Yes", and a selection such as "3: vague; 5: rude".
pub fn run_on_entries(line: &str, form: Form) -> Vec<&str> {
    let Some(mut last) = start(line).and_then(|start| start.single()) else { return vec![line] };
    let (mut parts, mut from) = (Vec::new(), 0);
    for found in INLINE.captures_iter(line) {
        let (mark, number) = (found.get_match(), found[1].parse().unwrap_or(0));
        let is_selected = form == Form::SelectDeficient && mark.as_str().starts_with(';');
        if number > last && (is_selected || (number - last == 1 && starts_with_verdict(&line[mark.end()..]))) {
            parts.push(&line[from..mark.start()]);
            (from, last) = (mark.start() + mark.as_str().find(|c| !matches!(c, ' ' | ',' | ';')).unwrap_or(0), number);
        }
    }
    parts.push(&line[from..]);
    parts
}

pub fn start(line: &str) -> Option<Start<'_>> {
    let first = FIRST.captures(line)?;
    let number = |found: &regex::Captures| found["number"].parse().unwrap_or(usize::MAX);
    let mut numbers = vec![number(&first)..=number(&first)];
    let mut rest = &line[first[0].len()..];
    let after_first = rest;
    while let Some(next) = NEXT.captures(rest) {
        let from = match next.name("range") {
            Some(_) => *numbers.pop()?.start(),
            None => number(&next),
        };
        numbers.push(from..=number(&next));
        rest = &rest[next[0].len()..];
    }
    let is_named = first.name("keyword").is_some();
    // In "3 - 5 baselines are missing", only the first number is a segment's.
    let is_list = numbers.iter().all(|range| !range.is_empty()) && (mark(rest).is_some() || starts_with_verdict(rest));
    if !is_list && (mark(after_first).is_some() || !is_named) {
        (numbers, rest) = (vec![number(&first)..=number(&first)], after_first);
    }
    let mark = mark(rest);
    let lead = &first["lead"];
    let signs = format!("{lead}{}", mark.unwrap_or_default());
    Some(Start {
        numbers,
        is_named,
        is_marked: mark.is_some(),
        is_bulleted: ["- ", "* ", "• ", "+ "].iter().any(|bullet| lead.trim_start().starts_with(bullet)),
        style: signs.split_whitespace().chain(is_named.then_some("segment")).collect(),
        rest: &rest[mark.map_or(0, str::len)..],
    })
}

fn mark(rest: &str) -> Option<&str> {
    let is_decimal = rest.strip_prefix(['.', ':']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let found = MARK.captures(rest).filter(|_| !is_decimal)?;
    Some(if found.name("kept").is_some() { "" } else { found.get_match().as_str() })
}
