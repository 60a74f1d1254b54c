//! Lines that speak of the segments as a whole: headings, "None", closing remarks.

use std::sync::LazyLock;

use regex::Regex;

use super::{Verdict, pattern};
use crate::text::sections::{Place, outline};

const FINE: &str = r"(?:reliable|fine|not\ deficient|non-?deficient)";
const SEGMENTS: &str = r"(?:review\ )?(?:segments?|sentences?|indices|ones)";

/// "Deficient segments:", "Here are the segments that are reliable:".
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    let kind = |name| format!(r"(?:(?<{name}>{FINE})|deficient|unreliable)");
    pattern(&format!(
        r#"^[^:0-9]{{0,120}}?\b(?:{}["”*]*\ {SEGMENTS}(?:\ [a-z\ ]{{1,60}}?)?
            |{SEGMENTS}\ [a-z\ ]{{0,40}}?["“*]*{}["”*]*)[\s*_]*(?::|$|\ (?:are|is)\ )
           | ^[\s\#*_]*{}[\s*_]*(?::|$)"#,
        kind("a"),
        kind("b"),
        kind("c"),
    ))
});
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:no|none|not|cannot|unable|whether|if|most|apart|besides|except|criteria\ for)\b|n't")
});
static ALL_FINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?:^|[.,:]\s)[\s\#*_`>\[("-]*(?:
            (?:there\ (?:are|is|were)\ |I\ (?:found|find|see|identified)\ )?no\ (?:other\ |further\ )?
                (?:deficient\ {SEGMENTS}|deficiencies|{SEGMENTS}\ (?:[a-z]+\ ){{1,4}}deficient)
          | I\ (?:did|do|could)(?:\ not|n['’]t)\ (?:find|identify|see)\ any\ (?:other\ )?(?:deficient|deficiencies)
          | (?:the|this)\ review\ (?:has|contains)\ no\ (?:other\ )?(?:deficient|deficiencies)
          | none(?:\ of\ the\ (?:other\ )?{SEGMENTS}(?:\ [a-z]+){{0,5}}?)?\ (?:is|are)\ deficient
          | (?:all|every|the\ rest|the\ remaining|the\ other)(?:\ (?:of|the|other|remaining|[0-9]+))*
              (?:\ {SEGMENTS}|\ others)?
                (?:\ (?:in|of)\ (?:the|this)\ review)?[*_]*(?:\ are|\ is|:|\ -)[\s*_"“]*(?:{FINE}|yes)\b
        )"#
    ))
});
static OTHERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:others?|further|rest|remaining)\b"));
static RESERVATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:except|exception|but|however|although|apart|aside|besides|other\ than|unless|if)\b")
});
static NONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[\W_]*(?:1\.\s*)?(?:(?:final\ )?answer\W+)?(?:none(?:\ found|\ identified)?|n/a|nothing|nil)[*_\]`]*\s*
            (?:$|[.!(–—-])|^\s*(?:\[\s*\]|\{\s*\})\s*$",
    )
});
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\#|</|[-*_=]{3,}\s*$|[*_(]*(?:overall|in\ (?:summary|conclusion)|summary[*_]*:|note[*_]*:
            |(?:please\ )?let\ me\ know|I\ hope|hope\ this)(?:\b|\W))",
    )
});
static FINAL_ANSWER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s\#*_]*final\ (?:answer|assessment|list)[\s*_:]*$"));

pub enum Remark<'a> {
    /// What is listed from here on has this verdict. The list may start in the rest of the line.
    Heading(Verdict, &'a str),
    /// What came before was a draft.
    FinalAnswer,
    AllFine,
    /// The segments that are not listed.
    OthersFine,
    Closing,
}

pub fn read(line: &str) -> Option<Remark<'_>> {
    if let Some(found) = ALL_FINE.find(line) {
        return Some(match (RESERVATION.is_match(line), OTHERS.is_match(found.as_str())) {
            (true, _) => Remark::Closing,
            (false, true) => Remark::OthersFine,
            (false, false) => Remark::AllFine,
        });
    }
    if FINAL_ANSWER.is_match(line) {
        return Some(Remark::FinalAnswer);
    }
    if let Some(heading) = HEADING.captures(line) {
        let fine = ["a", "b", "c"].into_iter().find_map(|name| heading.name(name));
        if !NEGATION.is_match(&line[..fine.map_or(heading[0].len(), |word| word.start())]) {
            let verdict = if fine.is_some() { Verdict::Fine } else { Verdict::Deficient };
            return Some(Remark::Heading(verdict, line[heading[0].len()..].trim_matches([' ', '*', '_', ':'])));
        }
    }
    CLOSING.is_match(line).then_some(Remark::Closing)
}

/// A title of the review, which a model may repeat between its entries.
pub fn is_section_title(line: &str) -> bool {
    let Place { heading, section } = outline(&[line])[0];
    // Those of the other sections can name a part of an entry, as "Justification:" does.
    heading && !matches!(section, "conclusion" | "other")
}

pub fn is_none(line: &str) -> bool {
    NONE.is_match(line) && !RESERVATION.is_match(line)
}
