//! Cuts a reply in plain text or Markdown into entries. The hard part is to tell a segment's number from that of an
//! item in a reason.

use std::sync::LazyLock;

use regex::Regex;

use super::numbers::{self, Start};
use super::remarks::{self, Remark};
use super::verdicts::{self, starts_with_verdict};
use super::{Answer, Entry, Form, Numbers, Verdict, pattern, records};

/// Fewer words of a reason that was cut off could still go on "...is not deficient".
const WORDS_OF_A_CLEAR_START: usize = 6;

/// In bytes.
const LONGEST_ECHO: usize = 1000;

static PART_OF_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:\s|[-*•>]\s|[*_]*(?:reason|explanation|justification|rationale|quot|verdict|assessment|answer))")
});

/// An entry whose text is still being gathered.
struct Draft {
    numbers: Numbers,
    style: String,
    indent: usize,
    /// The verdict if its text states none.
    implied: Verdict,
    body: String,
    /// Where in the body a paragraph starts that is a closing remark, unless another entry follows.
    remark_from: Option<usize>,
    /// The next number, style and indent of a list within the reason.
    inner: Option<(usize, String, usize)>,
}

#[derive(Default)]
struct Reader {
    form: Form,
    answer: Answer,
    open: Option<Draft>,
    heading: Option<Verdict>,
    /// The column names of the table that is being read.
    columns: Option<Vec<String>>,
    /// How many entries were counted off, as in "1. Segment 4".
    counted: usize,
    /// The entries before this one are dropped if another follows.
    superseded: usize,
    after_blank: bool,
    others_are_fine: bool,
}

pub fn read(text: &str, form: Form, is_cut: bool) -> Answer {
    // Half a word or number could be the start of another.
    let text = if is_cut { text.trim_end_matches(char::is_alphanumeric) } else { text };
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let mut reader = Reader { form, ..Reader::default() };
    for line in text.lines().filter(|line| !line.trim_start().starts_with("```") || line.matches("```").count() > 1) {
        numbers::run_on_entries(line, form).into_iter().for_each(|line| reader.line(line));
        reader.after_blank = line.trim().is_empty();
    }
    reader.finish(is_cut && !text.ends_with('\n'))
}

impl Reader {
    fn line(&mut self, line: &str) {
        if line.trim().is_empty() || self.table_row(line) {
            return;
        }
        let indent = line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
        if self.is_first() && remarks::is_none(line) {
            self.answer.rest_is_fine = true;
        } else if let Some(start) = numbers::start(line) {
            if self.is_inner_item(&start, indent) || !self.is_entry(&start) {
                self.continue_entry(line);
            } else {
                self.begin(start, indent);
            }
        } else if !self.remark(line) {
            self.continue_entry(line);
        }
    }

    fn is_first(&self) -> bool {
        self.open.is_none() && self.answer.entries.is_empty()
    }

    fn implied(&self) -> Verdict {
        self.heading.unwrap_or(self.form.implied())
    }

    /// Takes the line if it belongs to a table whose columns have names that are known.
    fn table_row(&mut self, line: &str) -> bool {
        if !line.contains('|') {
            self.columns = None;
            return false;
        }
        let cells = records::cells(line);
        let Some(columns) = &self.columns else {
            self.columns = records::is_header(&cells).then_some(cells);
            return self.columns.is_some();
        };
        let entry = records::of_row(columns, cells, self.form, self.implied());
        self.close();
        self.answer.entries.extend(entry);
        true
    }

    fn is_entry(&self, start: &Start) -> bool {
        let is_like_last = self.open.as_ref().is_none_or(|open| open.style == start.style);
        let is_listed = start.is_named && is_like_last && (start.is_bulleted || self.heading.is_some());
        // "3 The reviewer..." but not "3 baselines are missing".
        let starts_sentence =
            is_like_last && start.rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_uppercase));
        start.is_marked || is_listed || starts_sentence || starts_with_verdict(start.rest)
    }

    fn is_inner_item(&mut self, start: &Start, indent: usize) -> bool {
        let (Some(open), Some(number)) = (&mut self.open, start.single()) else { return false };
        let last = open.numbers.last().map_or(0, |range| *range.end());
        let is_deeper = indent >= open.indent + 2;
        let looks_different = is_deeper || start.style != open.style;
        let is_in_turn = match &open.inner {
            Some((next, style, depth)) if number == *next && *style == start.style && *depth == indent => {
                looks_different || number <= last || !self.after_blank
            }
            _ => number == 1 && (looks_different || open.body.trim_end_matches([' ', '*']).ends_with(':')),
        };
        let states_verdict = verdicts::read(start.rest, self.form).0.is_some();
        let is_inner = !start.is_named
            && match self.form {
                _ if states_verdict => is_in_turn && is_deeper && number <= last,
                Form::LabelingAll => is_in_turn || (number <= last && starts_with_verdict(&open.body)),
                Form::SelectDeficient => is_in_turn,
            };
        if is_inner {
            open.inner = Some((number.saturating_add(1), start.style.clone(), indent));
        }
        is_inner
    }

    fn begin(&mut self, mut start: Start, indent: usize) {
        self.close();
        let is_next = start.single() == Some(self.counted + 1) && !start.is_named;
        let inner = numbers::start(start.rest).filter(|inner| {
            let is_bracketed = inner.style.contains(']') && inner.style.contains(['.', ':']);
            is_next && (inner.is_named || is_bracketed)
        });
        if let Some(inner) = inner {
            self.counted += 1;
            (start.numbers, start.rest) = (inner.numbers, inner.rest);
        }
        let Start { numbers, style, rest, .. } = start;
        let (implied, body) = (self.implied(), rest.into());
        self.open = Some(Draft { numbers, style, indent, implied, body, remark_from: None, inner: None });
    }

    /// Takes the line if it is a remark, and no part of the open entry.
    fn remark(&mut self, line: &str) -> bool {
        let is_within = self.open.is_some() && line.starts_with([' ', '\t']);
        let title = || (self.after_blank && remarks::is_section_title(line)).then_some(Remark::Closing);
        let Some(remark) = remarks::read(line).or_else(title).filter(|_| !is_within) else { return false };
        match remark {
            // The segment's own text, under its number.
            Remark::Closing if self.open.as_ref().is_some_and(|open| open.body.trim().is_empty()) => return false,
            Remark::Heading(verdict, rest) => {
                let list = numbers::start(rest).filter(|list| list.is_marked);
                let is_none = verdict == Verdict::Deficient && remarks::is_none(rest);
                // A lone "Deficient" under "Segment 3" is its verdict.
                let awaits_verdict = self.open.as_ref().is_some_and(|open| {
                    open.body.len() < LONGEST_ECHO && verdicts::read(&open.body, self.form).0.is_none()
                });
                let is_title = line.starts_with('#') || (self.after_blank && line.trim_end_matches('*').ends_with(':'));
                if (!rest.is_empty() && list.is_none() && !is_none)
                    || (awaits_verdict && !is_title && starts_with_verdict(line))
                {
                    return false;
                }
                self.close();
                self.answer.rest_is_fine |= is_none;
                let earlier = self.heading.replace(verdict);
                if let Some(list) = list {
                    self.begin(list, 0);
                    self.close();
                    self.heading = earlier;
                } else if verdict == Verdict::Deficient && earlier.is_none() && self.counts_from_one() {
                    // The criteria or the review, recited before the answer.
                    self.superseded = self.answer.entries.len();
                }
            }
            Remark::FinalAnswer => {
                self.close();
                (self.superseded, self.heading, self.counted) = (self.answer.entries.len(), None, 0);
            }
            Remark::AllFine => self.answer.rest_is_fine |= self.is_first() || self.after_blank,
            Remark::OthersFine => self.others_are_fine = true,
            Remark::Closing => {}
        }
        self.close();
        true
    }

    fn counts_from_one(&self) -> bool {
        let mut entries = self.answer.entries.iter().zip(1..);
        entries.all(|(entry, number)| {
            numbers::single(&entry.numbers) == Some(number) && entry.verdict == self.form.implied()
        })
    }

    fn continue_entry(&mut self, line: &str) {
        let Some(open) = &mut self.open else { return };
        if self.after_blank && open.remark_from.is_none() {
            let last_line = open.body.rsplit('\n').next().unwrap_or_default();
            let is_complete =
                last_line.split_whitespace().nth(2).is_some() && !last_line.trim_end().ends_with([':', '"', '”', '*']);
            let goes_on = PART_OF_ENTRY.is_match(line)
                || starts_with_verdict(line)
                || line.starts_with(|c: char| c.is_ascii_digit());
            open.remark_from = (is_complete && !goes_on).then_some(open.body.len());
        }
        open.body.extend(["\n", line]);
    }

    fn close(&mut self) {
        if let Some(Draft { numbers, implied, body, .. }) = self.open.take() {
            let form = if implied == Verdict::Deficient { Form::SelectDeficient } else { self.form };
            let (verdict, flag) = verdicts::read(&body, form);
            self.answer.entries.push(Entry { numbers, verdict: verdict.unwrap_or(implied), flag });
        }
    }

    fn finish(mut self, is_cut: bool) -> Answer {
        if let Some(open) = &mut self.open {
            let is_cut = is_cut && open.remark_from.is_none();
            open.body.truncate(open.remark_from.unwrap_or(usize::MAX));
            let is_clear = !is_cut
                || open.numbers.len() > 1
                || open.body.split_whitespace().count() >= WORDS_OF_A_CLEAR_START
                || (starts_with_verdict(&open.body) && !open.body.trim_end().ends_with(char::is_alphabetic))
                || open.body.contains([',', '|']);
            let is_whole = !is_cut || open.body.trim_end().ends_with(['.', '?', '!']);
            self.close();
            let last = self.answer.entries.pop().filter(|_| is_clear);
            self.answer.entries.extend(last.map(|mut entry| {
                entry.flag.reason.take_if(|_| !is_whole);
                entry
            }));
        }
        if self.superseded < self.answer.entries.len() {
            self.answer.entries.drain(..self.superseded);
        }
        self.answer.rest_is_fine |= self.others_are_fine && !self.answer.entries.is_empty();
        self.answer
    }
}
