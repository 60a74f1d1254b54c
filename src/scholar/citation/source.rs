//! The part of a citation that follows its title.

use std::sync::LazyLock;

use regex::Regex;

use super::{PAGES, YEAR};
use crate::scholar::{Reference, numbers};

/// The journal, volume, pages and year.
pub fn parse(text: &str) -> Reference {
    static LEAD: LazyLock<Regex> = pattern!(r"^[ ,.]*(?:[Ii]n:? (?:.*?(?:\([Ee]ds?\.?\)|, editors?)[,.:]? )?)?");
    static PREPRINT: LazyLock<Regex> = pattern!(r"(?i)(?:arxiv:? ?|abs/)[0-9]{4}\.[0-9]{4,5}(?:v[0-9]+)?");
    // "2020 May;12(3):45-67", "12(3), 45-67", "12, no. 3 (2020): 45-67" and "12 (2020) 45-67".
    static PLACE: LazyLock<Regex> = pattern!(format!(
        r"(?:{YEAR}[^;:,]{{0,12}}; ?| |^)(?<volume>[0-9]+|[IVXLC]+)(?:(?:, no\. [0-9–-]+)?(?: ?\([^()]{{1,20}}\)){{0,2}}[:,] ?| \({YEAR}\) )(?:pp?\. ?)?(?<pages>{PAGES})(?:[ .,;]|$)"
    ));
    static VOLUME: LazyLock<Regex> = pattern!(format!(
        r"(?:^|[ (])(?:[Vv]ol\.|volume) ?(?<volume>[0-9]+|[IVXLC]+)|(?:{YEAR}[^;:,]{{0,12}}; ?|[,.] )(?<bare>[0-9]{{1,3}})(?:\([^()]+\))?(?:\.?$|, {YEAR})"
    ));
    static RANGE: LazyLock<Regex> = pattern!(format!(
        r"(?:^|[ (])(?:pp?\.|pages?) ?(?<pages>{PAGES})|[,.:] (?<bare>[0-9]+ ?[-–] ?[0-9]+)(?:[.,]|$)"
    ));
    static DATE: LazyLock<Regex> = pattern!(format!(
        r"(?:^|[,.;] | \(| )(?:(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? )?{YEAR}[a-z]?(?:[.,;:)]| [A-Z][a-z]{{2}}[ ;.]|$)"
    ));
    static TRAILER: LazyLock<Regex> = pattern!(
        r", (?:ed\.|edited by) |(?:[0-9)]|[A-Z]{2})(?<stop>\. )|(?<end>\. )(?:Association for|Springer|Curran|PMLR|OpenReview|[A-Z][a-z]+(?: [A-Z][a-z]+)?(?:, [A-Z]{2})?: )"
    );

    let written = &text[LEAD.find(text).map_or(0, |lead| lead.end())..];
    // An arXiv number would pass for a year or a page.
    let text = PREPRINT.replace_all(written, |found: &regex::Captures| "x".repeat(found[0].len()));
    let is_year = |text: &str| text.len() == 4 && (text.starts_with("19") || text.starts_with("20"));
    let place = PLACE.captures_iter(&text).find(|found| !is_year(&found["pages"]) || !found[0].contains(", "));
    let place = place.filter(|found| !is_year(&found["volume"]) || !found[0].contains(", "));
    let (volume, range) = (VOLUME.captures(&text), RANGE.captures(&text));
    let group = |other: &Option<regex::Captures>, name: &str| {
        [&place, other]
            .into_iter()
            .flatten()
            .find_map(|found| found.name(name).or(found.name("bare")))
            .map(|group| group.range())
    };
    let (volume_at, pages_at) = (group(&volume, "volume"), group(&range, "pages"));
    let is_free = |at: usize| [&volume_at, &pages_at].into_iter().flatten().all(|taken| !taken.contains(&at));
    let digits = |date: &regex::Match| date.start() + date.as_str().find(|c: char| c.is_ascii_digit()).unwrap_or(0);
    let date = DATE.find_iter(&text).find(|date| is_free(digits(date)));
    let starts = [&place, &volume, &range].into_iter().flatten().map(|found| found.get_match().start());
    let trailer = TRAILER
        .captures(&text)
        .map(|found| found.name("stop").or(found.name("end")).unwrap_or(found.get_match()).start());
    let end = starts.chain(date.map(|date| date.start())).chain(trailer).min().unwrap_or(text.len());
    let (first_page, last_page) = pages_at.clone().map(|at| numbers::pages(&text[at])).unwrap_or_default();
    Reference {
        journal: Some(journal(&written[..end]).into()),
        year: date.and_then(|date| numbers::year(date.as_str())),
        volume: volume_at.clone().map(|at| text[at].into()),
        first_page,
        last_page,
        ..Reference::default()
    }
}

/// Keeps the last full stop only of a name that is abbreviated with them.
fn journal(text: &str) -> &str {
    let text = text.trim_matches([' ', ',', ';', ':', '(']);
    text.strip_suffix('.').filter(|name| !name.contains(". ")).unwrap_or(text)
}
