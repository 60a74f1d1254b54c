//! The stretches of a text that are never cut.

use std::ops::Range;

use super::stops;
use crate::text::markdown;

/// In bytes. A mark that is closed later than this was probably never meant to be closed there.
const LONGEST_ASIDE: usize = 400;
const LONGEST_FORMULA: usize = 2000;

/// Ranges by their starts, asked about from left to right.
pub struct Spans {
    ranges: std::iter::Peekable<std::vec::IntoIter<Range<usize>>>,
    reach: usize,
}

impl Spans {
    fn new(mut ranges: Vec<Range<usize>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        Self { ranges: ranges.into_iter().peekable(), reach: 0 }
    }

    /// Formulas and code.
    pub fn verbatim(text: &str) -> Self {
        Self::new(verbatim(text))
    }

    /// Also quotations and brackets.
    pub fn with_asides(text: &str) -> Self {
        let mut ranges = verbatim(text);
        ranges.extend(asides(text, Self::new(ranges.clone())));
        Self::new(ranges)
    }

    /// Whether a cut here would fall inside a span. Places must not decrease from call to call.
    pub fn cover(&mut self, at: usize) -> bool {
        while let Some(range) = self.ranges.next_if(|range| range.start < at) {
            self.reach = self.reach.max(range.end);
        }
        at < self.reach
    }
}

fn verbatim(text: &str) -> Vec<Range<usize>> {
    let mut ranges = markdown::formulas(text);
    // Two stray dollar signs on different lines are no formula.
    ranges.retain(|range| {
        let formula = &text[range.clone()];
        formula.starts_with("$$")
            || formula.starts_with('\\')
            || formula.lines().skip(1).all(|line| !markdown::is_item(line))
    });
    for (start, _) in text.match_indices("\\begin{") {
        let rest = &text[start..text.floor_char_boundary(start + LONGEST_FORMULA)];
        if !rest.starts_with("\\begin{itemize") && !rest.starts_with("\\begin{enumerate") {
            ranges.extend(rest.find("\\end{").map(|end| start..start + end + 1));
        }
    }
    ranges.retain(|range| range.len() <= LONGEST_FORMULA);

    let mut open = None;
    for (at, _) in text.match_indices('`') {
        match open.take() {
            // LaTeX opens quotations with backticks and closes them with apostrophes.
            Some(start)
                if at - start <= LONGEST_ASIDE
                    && !text[start..at].contains('\n')
                    && !text[start..at].contains("' ") =>
            {
                ranges.push(start..at + 1);
            }
            _ => open = Some(at),
        }
    }
    ranges
}

fn asides(text: &str, mut verbatim: Spans) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let (mut round, mut square, mut quotes) = (Vec::new(), Vec::new(), Vec::new());
    let mut before = ' ';
    for (at, c) in text.char_indices() {
        let opens_word = before.is_whitespace() || matches!(before, '(' | '[' | '*' | '_');
        let ended = stops::is_stop(before);
        before = c;
        let (stack, opens) = match c {
            '(' | ')' | '（' | '）' => (&mut round, matches!(c, '(' | '（')),
            '[' | ']' => (&mut square, c == '['),
            '“' | '”' | '«' | '»' | '「' | '」' => (&mut quotes, matches!(c, '“' | '«' | '「')),
            '"' => {
                let opens = opens_word && !text[at + 1..].starts_with(char::is_whitespace);
                (&mut quotes, opens)
            }
            _ => continue,
        };
        if verbatim.cover(at) {
            continue;
        }
        if opens {
            stack.push(at);
        } else if let Some(start) = stack.pop().filter(|start| at - start <= LONGEST_ASIDE) {
            let end = at + c.len_utf8();
            // Brackets that no sentence goes on after may hold sentences of their own.
            let after = text[end..].trim_start();
            let last = after.is_empty() || after.starts_with('.') || (ended && after.starts_with(char::is_uppercase));
            if !(c == ')' && last) {
                ranges.push(start..end);
            }
        }
    }
    ranges
}
