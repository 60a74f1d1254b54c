//! Tells the form's scores, and what is said to justify them, from the review.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{pattern, section, sentences};
use crate::text::keys::folded;

/// The group in `LABEL`, the name that is stored, and the highest score. The lowest is 1.
const SCALES: [(&str, &str, f64); 5] = [
    ("correctness", "Correctness", 4.0),
    ("technical", "Technical Novelty and Significance", 4.0),
    ("empirical", "Empirical Novelty and Significance", 4.0),
    ("recommendation", "Recommendation", 10.0),
    ("confidence", "Confidence", 5.0),
];

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let significance = r"(?:\s*(?:and|&|/)\s*significance)?";
    pattern(&format!(
        r"^[\s\#*_>|•,;-]*(?:[0-9]{{1,2}}[.)][\s*_]+)?
          (?: (?<correctness>correctness) | (?<technical>technical\ novelty{significance})
            | (?<empirical>empirical\ novelty{significance}) | (?<confidence>(?:reviewer(?:['’]s)?\ )?confidence)
            | (?<recommendation>(?:(?:overall|final)\ )?(?:recommendation|rating)|(?:overall|final)\ score)
            | (?<ethics>(?:flags?\ for\ )?ethics\ (?:review|flag))
                | (?<all>scores|ratings|(?:criterion|criteria|aspect|category)[\s*|]+(?:score|rating))
            | (?<other>soundness|presentation|contribution|clarity|quality|novelty|originality|significance
                |reproducibility|decision|score) )
          (?:\ (?:score|rating|level))?[\s*_]*(?:\([0-9]\s*(?:[–-]|to)\s*[0-9]+\))?[\s*_]*
          (?<separator>[:=|–—-]|$)?[\s*_]*"
    ))
});
/// Not "3 of the proofs are wrong", and not the start of a numbered list.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^[\s*_\[("•-]*(?:(?:score|rating)[\s*_:]*)?(?:(?:[a-z]+\ ){1,3}\()?(?<number>[0-9]+(?:\.[0-9]+)?)
           (?: \s*(?:/|out\ of)\s*(?<of>[0-9]+) | (?<range>[–-][0-9])
             | \s*(?:$|[:.,;|*_\])("–—-]) | \s+(?:(?-i:[A-Z])|poor|fair|good|excellent|accept|reject|marginally
                 |strong|weak) )"#,
    )
});
static DECISION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\W*(?:[a-z]+\ )?(?:accept|reject|borderline|revision|high|medium|moderate|low|not\ applicable|n/a)\b")
});

/// The scores that are in range, and the lines that belong to no score.
pub fn split<'a>(lines: &[&'a str]) -> (BTreeMap<String, f64>, Vec<&'a str>) {
    let (mut scores, mut kept) = (BTreeMap::new(), Vec::new());
    // A score's text runs until the next section. Before any section it runs to the end of its paragraph.
    let (mut in_score, mut in_form) = (false, false);
    // After the summary of the review, "Correctness:" is a field even without a number.
    let mut is_past_prose = false;
    for (index, &line) in lines.iter().enumerate() {
        let next = || lines[index + 1..].iter().copied().find(|line| !line.trim().is_empty()).unwrap_or_default();
        if let Some(has_own_text) = field(line, next, in_score || is_past_prose, &mut scores) {
            in_score |= has_own_text;
            more(line, &mut scores);
            continue;
        }
        let opens_section = section(line).is_some() && !line.to_lowercase().contains("justification");
        in_form |= opens_section;
        if opens_section {
            is_past_prose = folded(line).contains("summaryofthereview");
        }
        in_score &= !opens_section && (in_form || !line.trim().is_empty());
        if !in_score {
            let mut is_score = |part: &str| has_number(part) && field(part, || "", false, &mut scores).is_some();
            let prose = sentences(line).into_iter().take_while(|part| !is_score(part));
            let length = prose.map(str::len).sum();
            more(&line[length..], &mut scores);
            kept.push(&line[..length]);
        }
    }
    (scores, kept)
}

/// Records the scores that follow a first one on its line: "Correctness: 3, Confidence: 4".
fn more(line: &str, scores: &mut BTreeMap<String, f64>) {
    for part in line.split([',', ';', '|']).flat_map(sentences) {
        field(part, || "", true, scores);
    }
}

fn has_number(text: &str) -> bool {
    LABEL.find(text).is_some_and(|label| VALUE.is_match(&text[label.end()..]))
}

/// Records the score that a line gives. None if the line is no field of the form, and else whether the lines after
/// it belong to it. `next` gives the next line with text.
fn field<'a>(
    line: &'a str,
    next: impl Fn() -> &'a str,
    in_score: bool,
    scores: &mut BTreeMap<String, f64>,
) -> Option<bool> {
    let label = LABEL.captures(line)?;
    let rest = &line[label[0].len()..];
    let is_alone = !rest.contains(char::is_alphanumeric);
    let text = if is_alone { next() } else { rest };
    let is_list = is_alone && text.trim_start().starts_with("1. ");
    let value = VALUE.captures(text).filter(|_| !is_list);
    if label.name("separator").is_none() && value.is_none() {
        return None;
    }
    if label.name("all").is_some() {
        return is_alone.then_some(true);
    }
    let is_decision = DECISION.is_match(text) && text.split_whitespace().nth(4).is_none();
    if label.name("other").is_some() {
        let is_bare = value.is_some() && text.split_whitespace().nth(4).is_none();
        return (is_bare || (is_decision && line.contains("ecision")) || (in_score && value.is_some()))
            .then_some(is_alone);
    }
    let scale = SCALES.iter().find(|(group, ..)| label.name(group).is_some());
    if let (Some(&(_, name, highest)), Some(value)) = (scale, &value)
        && let Some(score) = in_range(value, highest)
    {
        scores.entry(name.into()).or_insert(score);
    }
    (value.is_some() || is_decision || in_score || label.name("ethics").is_some()).then_some(true)
}

fn in_range(value: &Captures, highest: f64) -> Option<f64> {
    let is_on_scale =
        value.name("range").is_none() && value.name("of").is_none_or(|of| of.as_str().parse() == Ok(highest));
    value["number"].parse().ok().filter(|score| is_on_scale && (1.0..=highest).contains(score))
}
