//! Cuts a list of plain citations into entries. Pasted from a PDF, they run over several lines with no gap between.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use super::{Entry, Lines};
use crate::error::Result;
use crate::scholar::citation::{self, LONGEST, unlabelled};
use crate::scholar::{Reference, authors, numbers};

/// How many lines are read to see whether a citation starts with the first.
const LOOKAHEAD: usize = 6;

pub struct Citations {
    lines: Lines,
    ahead: VecDeque<(usize, String)>,
}

pub fn entry(line: usize, text: &str) -> Entry {
    let reference = Reference::parse_citation(text);
    let is_citation = reference.doi.is_some() || reference.year.is_some() || !reference.authors.is_empty();
    if !is_citation || !reference.names_a_work() {
        // Its position could be another entry's number.
        let key = label(text).filter(|label| !label.is_empty()).map_or(format!("line {line}"), String::from);
        return Entry::broken(
            &key,
            line,
            text,
            "It does not read as a citation, with authors and then a title.".into(),
        );
    }
    Entry { text: Some(text.into()), ..Entry::new(label(text).unwrap_or_default(), line, reference) }
}

/// The entries of a text that has nothing but a title on each line.
pub fn bare_titles(text: &str) -> Option<Vec<Entry>> {
    let entry = |(line, text): (usize, &str)| {
        let title = unlabelled(text).trim();
        let is_bare = title.starts_with(char::is_uppercase)
            && title.contains(' ')
            && !title.ends_with([',', ':', '.'])
            && !title.contains(". ");
        let reference = Reference { title: Some(title.into()), ..Reference::default() }.cleaned();
        (is_bare && numbers::year(title).is_none())
            .then(|| Entry::new(label(text).unwrap_or_default(), line, reference))
    };
    let entries: Vec<Entry> =
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(entry).collect::<Option<_>>()?;
    Some(entries).filter(|entries| entries.len() > 1)
}

/// Parts the citations that an export has joined with semicolons. Authors and titles have those too, so a citation
/// ends only once it has a year, and where another with a year follows.
pub fn apart(text: &str) -> String {
    let pieces: Vec<&str> = text.split("; ").collect();
    let has_year = |piece: &&str| numbers::year(piece).is_some();
    let last_dated = pieces.iter().rposition(has_year).unwrap_or(0);
    let (mut parted, mut dated) = (String::new(), false);
    for (at, piece) in pieces.iter().enumerate() {
        let is_closed = parted.ends_with(|c: char| c.is_ascii_digit() || c == '.' || c == ')');
        let ends = dated && is_closed && at <= last_dated && piece.starts_with(char::is_alphabetic);
        parted.extend([
            if at == 0 {
                ""
            } else if ends {
                "\n\n"
            } else {
                "; "
            },
            *piece,
        ]);
        dated = dated && !ends || has_year(piece);
    }
    parted
}

/// What is in "[12]" or "12."; a bullet's is empty.
fn label(text: &str) -> Option<&str> {
    let label = &text[..text.len() - unlabelled(text).len()];
    (!label.is_empty()).then(|| label.trim_matches(|c: char| !c.is_alphanumeric()))
}

impl Citations {
    pub fn new(lines: Lines) -> Self {
        Self { lines: without_margin_numbers(lines), ahead: VecDeque::new() }
    }

    fn look_ahead(&mut self) -> Result<()> {
        static HEADING: LazyLock<Regex> = pattern!(
            r"(?i)^(?:[#*\s0-9.]*(?:references|bibliography|(?:works|literature) cited)[*:\s]*|(?:\w+[!,.] )?here (?:are|is|you) .*:|```\w*)$"
        );
        while self.ahead.len() < LOOKAHEAD {
            let Some((number, line)) = self.lines.next().transpose()? else { break };
            let line = if HEADING.is_match(&line) { "" } else { &line[..line.floor_char_boundary(LONGEST)] };
            self.ahead.push_back((number, line.split_whitespace().collect::<Vec<_>>().join(" ")));
        }
        Ok(())
    }

    fn next_citation(&mut self) -> Result<Option<Entry>> {
        let (mut start, mut text) = (0, String::new());
        loop {
            self.look_ahead()?;
            if !text.is_empty() && self.ends(&text) {
                return Ok(Some(entry(start, &text)));
            }
            let Some((number, line)) = self.ahead.pop_front() else { return Ok(None) };
            if text.is_empty() {
                start = number;
            }
            join(&mut text, &line);
        }
    }

    /// Whether the next line is no part of the citation that starts with `text`.
    fn ends(&self, text: &str) -> bool {
        let Some((_, next)) = self.ahead.front().filter(|(_, next)| !next.is_empty()) else { return true };
        let number = |text| label(text).and_then(|label| label.parse::<usize>().ok());
        let is_numbered = match (number(text), number(next)) {
            // A wrapped line may start with a page's number.
            (Some(this), Some(following)) if next.starts_with(|c: char| c.is_ascii_digit()) => {
                (this..this + 4).contains(&following)
            }
            _ => label(text).is_some() && label(next).is_some(),
        };
        if is_numbered || text.len() > LONGEST {
            return true;
        }
        let goes_on = text.ends_with([',', ';', ':', '&', '-', '–']) || text.ends_with(" and") || text.ends_with(" In");
        if label(text).is_some() || goes_on {
            return false;
        }
        if !text.contains(' ') && numbers::doi(text).is_some() {
            return true;
        }
        let mut following = String::new();
        self.ahead.iter().take_while(|(_, line)| !line.is_empty()).for_each(|(_, line)| join(&mut following, line));
        let next = citation::opening(&following);
        starts_citation(unlabelled(&following))
            && may_end(text, next.has_initials && (next.year.is_some() || next.authors.contains(',')))
    }
}

/// A title with capitals looks like names, so a line that stops within one ends nothing.
fn may_end(text: &str, names_follow: bool) -> bool {
    let so_far = Reference::parse_citation(text);
    if so_far.year.is_none() && !text.contains("n.d.") {
        return !starts_with_names(text);
    }
    let is_closed = text.ends_with(['.', ')', ']', '/']) || text.ends_with(|c: char| c.is_ascii_digit());
    let has_link = so_far.doi.is_some() || text.contains("://");
    so_far.names_a_work() && (is_closed || has_link || so_far.journal.is_some() && names_follow)
}

impl Iterator for Citations {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_citation().transpose()
    }
}

/// A submission under review numbers its lines, and a copy has each number at the end of its line.
fn without_margin_numbers(mut lines: Lines) -> Lines {
    let (mut ahead, mut expected) = (VecDeque::<Result<(usize, String)>>::new(), None);
    Box::new(std::iter::from_fn(move || {
        ahead.extend(lines.by_ref().take(3 - ahead.len()));
        let ends_in = |at: usize, number: usize| matches!(ahead.get(at), Some(Ok((_, line))) if line.trim_end().ends_with(&number.to_string()));
        let first = ahead.front()?.as_ref().map_or("", |(_, line)| line.trim_end());
        let last_number = first[first.trim_end_matches(|c: char| c.is_ascii_digit()).len()..].parse().ok();
        let starts_run =
            |number: &usize| (10..1600).contains(number) && ends_in(1, number + 1) && ends_in(2, number + 2);
        let number = expected.filter(|number| ends_in(0, *number)).or(last_number.filter(starts_run));
        expected = number.map(|number| number + 1).or(expected.filter(|_| first.is_empty()));
        let digits = number.map_or(0, |number| number.to_string().len());
        Some(ahead.pop_front()?.map(|(at, line)| (at, line[..line.trim_end().len() - digits].to_owned())))
    }))
}

/// Closes up a word, a range or a link that the end of a line has broken. Titles are compared without their hyphens.
fn join(text: &mut String, line: &str) {
    let last = text.rsplit(' ').next().unwrap_or_default();
    let is_link = last.contains("://") || last.starts_with("10.") || last.starts_with("doi:");
    let link_goes_on = last.ends_with(['/', '.', ':', '_'])
        && line.starts_with(|c: char| c.is_ascii_digit() || c.is_lowercase() || c == '/');
    if last.len() > 1 && last.ends_with(['-', '–']) {
        if !is_link && line.starts_with(char::is_lowercase) {
            text.pop();
        }
    } else if !(text.is_empty() || is_link && link_goes_on) {
        text.push(' ');
    }
    *text += line;
}

/// Publishers, journals and places have capitals and commas too.
fn starts_with_names(text: &str) -> bool {
    static NO_NAME: LazyLock<Regex> = pattern!(
        r"(?-u:\b)(?:In|Press|Inc|Association|Associates|Proc|Proceedings|Conference|Journal|Transactions|Advances|Review|Rev|Res|Sci|Springer|University|Univ|Systems|Learning|Linguistics|Computational|Computer|Processing|Research|Science|Sciences|IEEE|ACM|PMLR|USA|of|for|on|the)(?-u:\b)"
    );
    let opening = citation::opening(text);
    let (names, _) = authors::split(opening.authors);
    let is_name = |name: &String| (2..=5).contains(&name.split(' ').count());
    !names.is_empty()
        && !NO_NAME.is_match(opening.authors)
        && (opening.has_initials || names.iter().take(2).all(is_name))
}

fn starts_citation(text: &str) -> bool {
    static EDITORS: LazyLock<Regex> = pattern!(r"^(?:\([Ee]ds?\.?\),|editors?[.,]|pp?\. |[0-9]+[(,.:;])");
    let opening = citation::opening(text);
    // A group's name is known only by the year after it.
    let is_group =
        opening.year.is_some() && !opening.authors.contains([',', '.']) && opening.authors.split(' ').count() < 6;
    let title = opening.rest.split(". ").next().unwrap_or_default();
    let next = citation::opening(opening.rest);
    // Then these words are the end of one citation, and the next starts after them.
    let names_follow =
        starts_with_names(opening.rest) && (next.has_initials || next.year.is_some() || next.authors.contains(", "));
    let has_title = title.contains(' ') && !names_follow;
    !EDITORS.is_match(opening.rest)
        && match starts_with_names(text) {
            true => opening.year.is_some() || opening.rest.is_empty() || has_title || opening.authors.contains(','),
            false => is_group && !opening.authors.is_empty() && has_title,
        }
}
