//! Cuts a paper, rebuttal or meta-review into headings and paragraphs short enough to read and to search.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;

use super::mending::{Words, mend_breaks, mend_characters};
use super::{markdown, references};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Passage {
    /// 0 for prose, and 1 to 3 for the depth of a heading.
    pub level: u8,
    pub text: String,
    /// The keys, as in [`references`], of what this passage defines. No two passages of a text share one.
    pub anchors: Vec<String>,
}

/// In characters.
const LONGEST: usize = 900;

/// Titles that are headings with or without a number. Of two that start alike, the longer comes first.
const USUAL_TITLES: &str = "Abstract|Introduction|Related Works?|Background|Preliminaries|Methodology|Methods?|\
    Experimental Setup|Experiments|Evaluation|Results|Discussion|Limitations|Conclusions? and Future Work|\
    Conclusions?|Acknowledge?ments?|References|Bibliography|Appendix|Ethics Statement|Reproducibility Statement";

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Whether the text was typed as Markdown, rather than extracted or typed plainly.
pub fn is_markdown(text: &str) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?m)^#{2,6} |(?:\A|\n\r?\n)# [A-Z0-9]|^```|\]\(https?://|\\\(|\$\$|\*\*[^*\n ][^*\n]*\*\*",
            r"|\$[A-Za-z]\$|\$[^$\n]*[\\^_][^$\n]*\$|(?:^| )(?:\*[A-Za-z][A-Za-z ]*[a-z]\*|`[A-Za-z][^`'\n]*`)",
        ))
    });
    // A long extracted text has a few such signs by accident.
    SIGN.find_iter(text).nth(text.len() / 8000).is_some()
}

/// The passages of a text, in order.
pub fn split(text: &str) -> Vec<Passage> {
    let markdown = is_markdown(text);
    let mut text = mend_characters(text);
    let words = Words::of(if markdown { "" } else { &text });
    if !markdown {
        text = free_headings(&mend_breaks(&words.mend_hyphens(&text)));
    }
    let mut passages = Vec::new();
    for block in blocks(&text, markdown, &words) {
        if block.level == 0 {
            // A title in small capitals is no heading, but is broken in the same way.
            let capitals = !markdown && !block.text.chars().take(20).any(char::is_lowercase);
            cut(&if capitals { words.mend_capitals(&block.text) } else { block.text }, &mut passages);
        } else {
            passages.push(block);
        }
    }
    if markdown {
        // One author's top level is "#" and another's is "###".
        let used: HashSet<_> = passages.iter().map(|passage| passage.level).filter(|&level| level > 0).collect();
        for passage in &mut passages {
            passage.level = used.iter().filter(|&&level| level <= passage.level).count().min(3) as u8;
        }
    }
    let mut defined = HashSet::new();
    for passage in &mut passages {
        passage.anchors.retain(|key| defined.insert(key.clone()));
    }
    passages
}

pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

pub(super) fn is_capital(token: &str) -> bool {
    matches!(token.as_bytes(), [b'A'..=b'Z'])
}

pub(super) fn is_usual(title: &str) -> bool {
    static USUAL: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?i-u)^(?:{})$", USUAL_TITLES.replace(' ', ""))));
    USUAL.is_match(&title.replace(' ', ""))
}

/// Gives a line of their own to numbered headings that extraction ran into the text around them.
fn free_headings(text: &str) -> String {
    static RUN_IN: LazyLock<Regex> = LazyLock::new(|| {
        let word = "(?:[A-Z] )?[A-Z][A-Z-]+";
        let title = format!("(?:[A-Z] )?[A-Z]{{5,}}(?: {word}){{0,8}}|{USUAL_TITLES}");
        regex(&format!(r"(?m)(^|[.?!] )([1-9][0-9]?(?:\.[0-9]){{0,2}} (?:{title})) ([A-Z][a-z]|A [a-z]|[1-9]\.1 )"))
    });
    let free = |found: &Captures| {
        let end = found.get_match().end();
        // "3 Results On Images" is one heading on a short line.
        if found[1].is_empty() && text[end..].bytes().take(40).any(|byte| byte == b'\n') {
            found[0].to_owned()
        } else {
            format!("{}\n\n{}\n\n{}", &found[1], &found[2], &found[3])
        }
    };
    RUN_IN.replace_all(text, free).split('\n').map(unstack).collect::<Vec<_>>().join("\n")
}

/// Parts "3 Experiments 3.1 Setup": with no text between them, a heading and its first subheading share a line.
fn unstack(line: &str) -> String {
    let (mut parted, mut rest) = (String::new(), line);
    while let Some((number, title)) = numbered(rest.trim_start())
        && let Some(at) = title[..title.floor_char_boundary(100)].find(&format!(" {number}.1 "))
        && !title[..at].contains('.')
        && numbered(&title[at + 1..]).is_some_and(|(_, title)| title.starts_with(char::is_uppercase))
    {
        let (heading, below) = rest.split_at(rest.len() - title.len() + at);
        parted.extend([heading, "\n\n"]);
        rest = below;
    }
    parted + rest
}

/// Headings, and paragraphs of any length that still have their line breaks.
fn blocks(text: &str, markdown: bool, words: &Words) -> Vec<Passage> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let marked = markdown && lines.iter().any(|line| markdown::heading(line).is_some());
    let mut blocks: Vec<Passage> = Vec::new();
    let (mut fenced, mut section) = (false, Vec::new());
    for (at, &line) in lines.iter().enumerate() {
        let above = |by| at.checked_sub(by).map_or("", |at| lines[at]);
        let next = lines.get(at + 1).copied().unwrap_or("");
        let in_code = fenced;
        fenced ^= markdown && line.starts_with("```") && !line[3..].contains("```");
        // Rules, and the line under a table's head, hold no words.
        if line.is_empty() || (markdown && line.len() > 2 && line.chars().all(|c| "-|: ".contains(c))) {
            continue;
        }
        let heading = match (in_code, markdown) {
            (true, _) => None,
            (_, true) if marked || line.starts_with("**") => marked_heading(line, above(1).is_empty()),
            _ => bare_heading(line, next, &mut section, words),
        };
        if let Some(heading) = heading {
            blocks.push(heading);
            continue;
        }
        match blocks.last_mut() {
            Some(block) if block.level == 0 && (in_code || continues(line, above(1), above(2), markdown)) => {
                block.text.extend(["\n", line]);
            }
            _ => blocks.push(Passage { level: 0, text: line.to_owned(), anchors: Vec::new() }),
        }
    }
    blocks
}

/// Whether a line belongs to the paragraph of the two above it.
fn continues(line: &str, previous: &str, earlier: &str, markdown: bool) -> bool {
    if previous.is_empty() {
        // An equation's tag may stand apart, and a page may end in mid-sentence.
        let tag = line.len() <= 5 && line.starts_with('(') && line.ends_with(')');
        return tag || (!markdown && !ends_sentence(earlier) && line.starts_with(char::is_lowercase));
    }
    if markdown {
        return !markdown::is_item(line) && !line.starts_with(['|', '>']) && !previous.starts_with(['|', '>']);
    }
    let ended = ends_sentence(previous) && !line.starts_with(char::is_lowercase);
    // A paragraph's last line is short where lines are wrapped, and very long where they are not.
    let last_line = previous.len() * 4 < earlier.len() * 3 || previous.len() > 200;
    let item =
        markdown::is_item(line) && line.len() > 5 && (ended || previous.ends_with(':') || markdown::is_item(previous));
    !(item || (ended && last_line))
}

fn marked_heading(line: &str, after_gap: bool) -> Option<Passage> {
    let bold = line.strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    let bold = bold.filter(|title| after_gap && title.len() <= 80 && !title.contains("**") && !title.ends_with('.'));
    let (depth, title) = markdown::heading(line).or(bold.map(|title| (7, title)))?;
    let title = title.trim_end_matches('#').trim_end();
    let mut anchors: Vec<_> = captions(title).into_iter().filter(|found| found.0 == 0).map(|found| found.1).collect();
    anchors.extend(numbered(title.trim_matches('*')).map(|(number, _)| references::section_key(number)));
    (!title.is_empty() && title.len() <= 300).then(|| Passage { level: depth as u8, text: title.to_owned(), anchors })
}

/// The number and title of "3.2 Setup", "B. Proofs", "IV. RESULTS" or "Appendix C: Data".
fn numbered(line: &str) -> Option<(&str, &str)> {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(?:Appendix |APPENDIX |Section )?((?:[1-9][0-9]?|[IVX]{2,4}|[A-Z])(?:\.[0-9]{1,2}){0,3})[.:]?(?: +|$)")
    });
    let found = NUMBERED.captures(line)?;
    Some((found.get(1)?.as_str(), &line[found.get_match().end()..]))
}

/// A heading without marks. `section` is the last one's number, which tells it from a footnote or a table's row.
fn bare_heading(line: &str, next: &str, section: &mut Vec<u32>, words: &Words) -> Option<Passage> {
    if line.len() > 100 || line.ends_with(['.', ',', ';', '-']) || line.starts_with(char::is_lowercase) {
        return None;
    }
    if is_usual(line) {
        // In the singular or above figures, these words are the head of a table's column.
        let column = line.starts_with("Method") || next.starts_with(char::is_lowercase);
        return (!column).then(|| Passage { level: 1, text: words.mend_capitals(line), anchors: Vec::new() });
    }
    let (number, title) = numbered(line)?;
    let label = line[..line.len() - title.len()].trim_end();
    // A submission's lines are often numbered in the margin, and extraction puts that number last.
    let bare = title.rsplit_once(' ').filter(|(_, last)| last.parse::<u16>().is_ok()).map_or(title, |(bare, _)| bare);
    let (usual, capitals) = (is_usual(bare), !title.contains(char::is_lowercase));
    let named = label.len() > number.len() + 1;
    // A subsection may start with a symbol's letter, as in "t-tests" or "k-means".
    let symbol = number.contains('.') && title.chars().nth(1) == Some('-');
    let wordy = (title.starts_with(char::is_uppercase) || symbol)
        && title.chars().filter(|c| c.is_alphabetic()).count() >= 4
        && bare.chars().filter(|&c| !c.is_alphabetic() && !" -:,&?'’()/".contains(c)).count() <= 2;
    // "1. Add a baseline" is a point in a list, and "A Bayesian view of" starts a sentence.
    let title_case = title.split(' ').all(|word| word.len() <= 4 || !word.starts_with(char::is_lowercase));
    let doubtful = !number.contains('.') && (label.ends_with('.') || is_capital(number));
    let key = references::section_key(number);
    // Appendices are numbered from 101, so that they follow every section.
    let part = |part: &str| part.parse().unwrap_or_else(|_| 36 + part.bytes().next().map_or(0, u32::from));
    let place: Vec<u32> = key.split([':', '.']).skip(1).map(part).collect();
    let top = section.first().copied().unwrap_or(0);
    let in_order = place > *section && (place[0] <= top + 1 || (place == [101] && top > 0));
    let plain = in_order && !next.starts_with(char::is_lowercase) && (title_case || !doubtful);
    let evident = usual || (named && title_case) || (capitals && title.len() >= 8 && (place[0] < 20 || top > 0));
    if !(wordy && (evident || plain) || named && title.is_empty()) {
        return None;
    }
    let text = format!("{label} {}", words.mend_capitals(title)).trim_end().to_owned();
    *section = place;
    Some(Passage { level: section.len().min(3) as u8, text, anchors: vec![key] })
}

fn last_word(text: &str) -> &str {
    // Bounded, since a text may have no spaces at all.
    let text = text.trim_end();
    text[text.floor_char_boundary(text.len().saturating_sub(24))..].rsplit([' ', '\n']).next().unwrap_or("")
}

pub(super) fn ends_sentence(text: &str) -> bool {
    const ABBREVIATIONS: &str =
        "al e.g i.e cf vs resp approx w.r.t i.i.d no pp vol eq eqs eqn fig figs tab sec alg app thm";
    let word = last_word(text).trim_end_matches([')', '"', '”', '*']).trim_start_matches(['(', '[']);
    match word.strip_suffix('.') {
        Some(stem) => !is_capital(stem) && !listed(ABBREVIATIONS, stem),
        None => word.ends_with(['?', '!', '。']),
    }
}

/// Whether the text ends in a word after which a number is a mention.
fn leads_to_mention(before: &str) -> bool {
    let word = last_word(before).trim_matches(['(', '.', '*']);
    listed("in see of and or to from by with into on using cf e.g eq eqs eqn equation equations objective", word)
}

/// Where captions and the heads of theorems start, and their keys.
fn captions(text: &str) -> Vec<(usize, String)> {
    let caption = |mention: references::Mention| {
        let before = text[..mention.range.start].trim_end_matches(['*', '_']);
        let after = text[mention.range.end..].trim_start_matches(['*', '_']);
        let kind = mention.key.split(':').next()?;
        let titled = after.strip_prefix([' ', '\n']).is_some_and(|title| {
            title.starts_with(char::is_uppercase) || (title.starts_with('(') && !matches!(kind, "table" | "figure"))
        });
        let opens = before.is_empty() || ends_sentence(before);
        // A caption often follows the cells of its table, with no sentence end between them.
        let evident = after.starts_with(':') || after.starts_with(" |") || (titled && before.ends_with('\n'));
        let defines = text[mention.range].starts_with(char::is_uppercase)
            && !matches!(kind, "section" | "appendix" | "equation")
            && ((evident && !leads_to_mention(before))
                || (opens && (titled || after.is_empty() || after.starts_with('.'))));
        defines.then_some((before.len(), mention.key))
    };
    references::find(text).into_iter().filter_map(caption).collect()
}

/// Where equations are tagged, and their keys. "(2)" also numbers points in a list and cites equations.
fn tags(text: &str) -> Vec<(usize, String)> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"((?:[A-Z]\.?)?[1-9][0-9]{0,2}(?:\.[0-9]{1,2})?)[a-h]?";
        regex(&format!(r"[ \n$]\({number}\)|\\tag\{{{number}\}}"))
    });
    let tag = |found: Captures| {
        let range = found.get_match().range();
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let near = &before[before.floor_char_boundary(before.len().saturating_sub(250))..];
        let formula = near.contains(['=', '≤', '≥', '≈', '∈', '←', '∝', '∑', '<', '>', '\\', '$']);
        let following = after[..after.floor_char_boundary(12)].split([' ', ',']).nth(1).unwrap_or("");
        let ends_line = after.is_empty() || after.starts_with(['\n', '$']);
        // Points in a list start their line; a tag ends one, or is followed by the rest of its sentence.
        let resumes = after.starts_with(' ')
            && !text[range.start..].starts_with('\n')
            && (following.starts_with(char::is_uppercase) || listed("where with which for and", following));
        let tagged = formula && (ends_line || resumes) && !leads_to_mention(before) && !before.ends_with([':', ';']);
        let number = found.get(2).or(found.get(1).filter(|_| tagged))?;
        Some((range.start, format!("equation:{}", number.as_str())))
    };
    TAG.captures_iter(text).filter_map(tag).collect()
}

/// Cuts a paragraph before each caption, and wherever it grows too long.
fn cut(text: &str, passages: &mut Vec<Passage>) {
    let mut anchors = captions(text);
    // A bullet or a label stays with the caption that it introduces.
    let starts: Vec<_> = anchors.iter().map(|found| found.0).filter(|&at| at > 4).chain([text.len()]).collect();
    anchors.extend(tags(text));
    anchors.sort();
    let mut anchors = anchors.into_iter().peekable();
    let formulas = markdown::formulas(text);
    let in_formula = |at| formulas.get(formulas.partition_point(|found| found.end <= at)).is_some_and(|f| f.start < at);
    let mut at = 0;
    for stop in starts {
        while at < stop {
            let end = at + first_part(&text[at..stop], |offset| !in_formula(at + offset));
            let words: Vec<_> = text[at..end].split_whitespace().collect();
            if !words.is_empty() {
                let anchors = std::iter::from_fn(|| anchors.next_if(|found| found.0 < end)).map(|found| found.1);
                passages.push(Passage { level: 0, text: words.join(" "), anchors: anchors.collect() });
            }
            at = end;
        }
    }
}

/// The length of the first passage: up to the last sentence end that fits, or failing that the last space.
fn first_part(text: &str, may_cut: impl Fn(usize) -> bool) -> usize {
    let Some((limit, _)) = text.char_indices().nth(LONGEST) else { return text.len() };
    // Two halves read better than a full passage and a scrap.
    let limit = if text.len() < limit + limit / 4 { text.floor_char_boundary(limit * 3 / 4) } else { limit };
    let gaps = || {
        let gaps = text[..limit].rmatch_indices([' ', '\n', '。']);
        gaps.map(|(at, gap)| if gap == "。" { at + gap.len() } else { at }).filter(|&at| at > 4)
    };
    let sentence = |&at: &usize| {
        let next = text[at..].trim_start();
        !next.starts_with(|c: char| c.is_lowercase() || c == '(') && ends_sentence(&text[..at]) && may_cut(at)
    };
    gaps().find(sentence).or_else(|| gaps().find(|&at| may_cut(at))).or_else(|| gaps().next()).unwrap_or(limit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(text: &str) -> Vec<String> {
        split(text).iter().map(|p| format!("{} {} [{}]", p.level, p.text, p.anchors.join(" "))).collect()
    }

    #[test]
    fn a_change_of_font_breaks_no_paragraph() {
        let extracted = "S PARSE P ROBES FOR T ASKS\n\nWe call it\n\n a probe\n\n,\n\n for short\n\n.\n\n Sparse probes suit tasks.";
        let texts: Vec<String> = split(extracted).into_iter().map(|passage| passage.text).collect();
        assert_eq!(texts, ["SPARSE PROBES FOR TASKS", "We call it a probe, for short.", "Sparse probes suit tasks."]);
    }

    #[test]
    fn splits_markdown() {
        let text = "## 2 Method\nSee Table 1 and\nEq. (1).\n\n$$a = b$$ (1)\n\n### 2.1 Data\n\n- one\n- two\n\n\
                    **Table 1:** Scores.\n\n```\n# code\n```\n\n## Appendix B: Proofs\n\nTheorem 2 (Bound). It holds.";
        let expected = [
            "1 2 Method [section:2]",
            "0 See Table 1 and Eq. (1). []",
            "0 $$a = b$$ (1) [equation:1]",
            "2 2.1 Data [section:2.1]",
            "0 - one []",
            "0 - two []",
            "0 **Table 1:** Scores. [table:1]",
            "0 ``` # code ``` []",
            "1 Appendix B: Proofs [appendix:B]",
            "0 Theorem 2 (Bound). It holds. [theorem:2]",
        ];
        assert_eq!(shown(text), expected);
    }

    #[test]
    fn splits_extracted_text() {
        let text = "A BSTRACT\nWe ﬁt a vari- ety of mod-\nels.\n1 I NTRODUCTION\nOur models are shown in\nFigure 1. We set\n\
                    y = f(x) (1)\nas usual.\n7 Runs were lost\n1.1 Data and code\n91.2 88.0\nFigure 1: Loss.\nB P ROOFS OF LEMMAS";
        let expected = [
            "1 ABSTRACT []",
            "0 We fit a variety of models. []",
            "1 1 INTRODUCTION [section:1]",
            "0 Our models are shown in Figure 1. We set y = f(x) (1) as usual. 7 Runs were lost [equation:1]",
            "2 1.1 Data and code [section:1.1]",
            "0 91.2 88.0 []",
            "0 Figure 1: Loss. [figure:1]",
            "1 B PROOFS OF LEMMAS [appendix:B]",
        ];
        assert_eq!(shown(text), expected);
    }

    #[test]
    fn frees_headings_from_running_text() {
        let expected =
            ["0 It ends. []", "1 2 RELATED WORK [section:2]", "0 Much exists. []", "1 3 Results [section:3]"];
        assert_eq!(shown("It ends. 2 R ELATED W ORK Much exists. 3 Results We win.")[..4], expected);
    }

    #[test]
    fn reads_stacked_and_margin_numbered_headings() {
        let expected = ["1 1 Design [section:1]", "2 1.1 Aims [section:1.1]", "1 2 Our Model 104 [section:2]"];
        assert_eq!(shown("1 Design 1.1 Aims\n\n2 Our Model 104"), expected);
    }

    #[test]
    fn mends_only_what_is_safe() {
        assert_eq!(shown("pre- and post-hoc task- specific x²"), ["0 pre- and post-hoc task-specific x² []"]);
        assert_eq!(shown("2 A NOVEL METHOD"), ["1 2 A NOVEL METHOD [section:2]"]);
    }

    #[test]
    fn mentions_and_lists_define_nothing() {
        for text in
            ["Table 1 shows it.", "As in Table 2: good.", "With k = 2: (1) We fit, (2) we test.", "a = b by (3)"]
        {
            assert_eq!(shown(text), [format!("0 {text} []")]);
        }
    }

    #[test]
    fn cuts_long_paragraphs_at_sentence_ends() {
        let passages = split(&"It follows Doe et al. (2020), cf. Fig. 2, and $a. B_i$ is small. ".repeat(60));
        assert_eq!(passages.len(), 5);
        assert!(passages.iter().all(|passage| passage.text.ends_with("small.") && passage.text.len() <= LONGEST));
    }

    #[test]
    fn tells_markdown_from_extracted_text() {
        for text in ["# Title\nText", "It is **good**.", "Let $x$ be", "a *soft* word"] {
            assert!(is_markdown(text), "{text}");
        }
        for text in ["", "It costs $5 or $10.", "x_i * y_j", "Model\n# Params 3M", "p < 0.01** and 0.05*"] {
            assert!(!is_markdown(text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Default::default() })]

        #[test]
        fn loses_nothing_and_stays_short(
            text in r"(Table 1:|\n2 R ESULTS| 2\.1 Ab|\n## |\(1\)|ab- cd|Appendix A|é{200}|\n\n|\*\*|[-=$.|A1語。 \n]){0,60}"
        ) {
            let passages = split(&text);
            let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
            prop_assert_eq!(passages.iter().map(|passage| letters(&passage.text)).collect::<String>(), letters(&text));
            for passage in passages {
                prop_assert!(passage.level <= 3 && (1..=LONGEST).contains(&passage.text.chars().count()));
            }
        }
    }
}
