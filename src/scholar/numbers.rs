//! Years, volumes, pages and DOIs as people write them.

use std::sync::LazyLock;

use regex::Regex;

use super::markup::words;

pub const DASHES: [char; 7] = ['-', '‐', '‑', '‒', '–', '—', '−'];

/// The year in "2020a" or "May 3, 2020".
pub fn year(text: &str) -> Option<i32> {
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 4)?.parse().ok()
}

/// The ends of a range, with "253-61" read as 253 to 261.
pub fn pages(text: &str) -> (Option<String>, Option<String>) {
    static LABEL: LazyLock<Regex> = pattern!(r"^(?i:pages?|pp?\.|pp )");
    let text = LABEL.replace(text, "").replace([' ', ','], "");
    let mut ends = text.trim_end_matches('.').split(DASHES).filter(|end| !end.is_empty());
    let (first, last) = (ends.next(), ends.next_back());
    (first.map(String::from), first.zip(last).map(|(first, last)| last_page(first, last)))
}

/// Gives a shortened last page the start of the first.
pub fn last_page(first: &str, last: &str) -> String {
    let digits = first.bytes().rev().take_while(u8::is_ascii_digit).count();
    if !last.bytes().all(|byte| byte.is_ascii_digit()) || digits == 0 {
        return last.into();
    }
    let kept = &first[..first.len() - digits.min(last.len())];
    let whole = format!("{kept}{last}");
    if whole.len() == first.len() && whole.as_str() < first { last.into() } else { whole }
}

/// Leaves out an article's number before a colon, and the extra pages of "1242.e5".
pub fn page_key(page: &str) -> String {
    let page = page.rsplit(':').next().and_then(|page| page.split(".e").next()).unwrap_or(page);
    words(page).concat().trim_start_matches('0').into()
}

/// "LIX", "vol. 59" and "59(236)" share a key.
pub fn volume_key(volume: &str) -> String {
    let mut words = words(volume.split(['(', ',']).next().unwrap_or(volume));
    words.retain(|word| !matches!(word.as_str(), "vol" | "volume" | "no"));
    let key = words.concat();
    roman(&key).map_or_else(|| key.trim_start_matches('0').into(), |number| number.to_string())
}

fn roman(text: &str) -> Option<i32> {
    let value = |c| "ivxlcdm".find(c).map(|at| [1, 5, 10, 50, 100, 500, 1000][at]);
    let values: Vec<i32> = text.chars().map(value).collect::<Option<_>>()?;
    let signed = values.windows(2).map(|pair| if pair[0] < pair[1] { -pair[0] } else { pair[0] });
    Some(signed.sum::<i32>() + values.last()?)
}

/// The DOI in a text or link, in lower case.
pub fn doi(text: &str) -> Option<String> {
    static DOI: LazyLock<Regex> = pattern!(r#"(?-u:\b)10\.[0-9]{4,9}/[^\s"]+"#);
    let text = text.replace(['\\', '{', '}'], "").to_lowercase().replace("%2f", "/");
    let mut doi = DOI.find(&text)?.as_str().trim_end_matches(['.', ',', ';', ']', '>']);
    if doi.matches(')').count() > doi.matches('(').count() {
        doi = doi.trim_end_matches([')', '.']);
    }
    Some(doi.replace(char::is_control, ""))
}

/// Of arXiv, bioRxiv or SSRN. The published work has another.
pub fn is_preprint_doi(doi: &str) -> bool {
    let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    doi.starts_with("10.48550/") || doi.starts_with("10.2139/") || doi.strip_prefix("10.1101/").is_some_and(numbered)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_ranges_volumes_and_dois() {
        for (text, first, last) in
            [("253-61", "253", "261"), ("pp. 98 – 102", "98", "102"), ("S12-8", "S12", "S18"), ("e7-12", "e7", "e12")]
        {
            assert_eq!(pages(text), (Some(first.into()), Some(last.into())));
        }
        assert_eq!(pages("e1004"), (Some("e1004".into()), None));
        assert_eq!(["LIX", "Vol. 59", "59(236)"].map(volume_key), ["59"; 3]);
        assert_eq!(["12:30", "30.e5"].map(page_key), ["30"; 2]);
        assert_eq!(doi(r"(https://doi.org/10.1016/S1369(02)\_6).").unwrap(), "10.1016/s1369(02)_6");
        assert_eq!((year("May 3, 2020a"), year("in press")), (Some(2020), None));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_shortened_range_reads_as_the_whole(first in 1..20_000u32, length in 1..300u32) {
            let (first, last) = (first.to_string(), (first + length).to_string());
            let shared = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b && first.len() == last.len()).count();
            prop_assert_eq!(pages(&format!("{first}-{}", &last[shared..])), (Some(first), Some(last)));
        }
    }
}
