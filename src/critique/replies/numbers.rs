//! The segment numbers that a line starts with: "3.", "**[3]**", "- Segments 3, 5-7:".

use std::sync::LazyLock;

use regex::Regex;

use super::{Numbers, pattern};

const KEYWORD: &str = r"(?:review\ )?(?:segments?|sentences?|index|indices|seg\.?)(?:[\ _](?:index|number|no\.|id))?";

static FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?<lead>[\s>\#*_`|\[(<•·+–-]*)(?<keyword>{KEYWORD}[\s:*_\#\[(]*|s)?(?<number>[0-9]+)"))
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
        r#"^(?: [\])>*_`]*\s*(?:[.:：|→)\t]|=>?|->|[-–—]+\s|[–—]|,?\s*$)[\])*_`.:]* | [\]>*_`]+ | \s*(?<kept>[(\["“]) )"#,
    )
});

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

/// `is_verdict` says whether a text starts with a verdict, which can follow numbers without any punctuation.
pub fn start(line: &str, is_verdict: impl Fn(&str) -> bool) -> Option<Start<'_>> {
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
    let is_list = numbers.iter().all(|range| !range.is_empty()) && (mark(rest).is_some() || is_verdict(rest));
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
