//! The segmenter against review paragraphs that the makers of F1000RD split into sentences.

use std::collections::HashSet;

use regex::Regex;
use secondread::text::sentences::split;
use serde::Deserialize;

#[derive(Deserialize)]
struct Paragraph {
    text: String,
    sentences: Vec<String>,
}

fn solid(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Sentence ends as counts of non-space characters. The data set is not consistent after a colon or a bare list
/// marker, so those are left out.
fn boundaries(pieces: &[impl AsRef<str>], marker: &Regex) -> HashSet<usize> {
    let mut pieces: Vec<_> =
        pieces.iter().map(|piece| solid(piece.as_ref())).filter(|piece| !piece.is_empty()).collect();
    pieces.pop();
    let mut end = 0;
    let scored = |piece: &String| {
        end += piece.chars().count();
        (!piece.ends_with(':') && !marker.is_match(piece)).then_some(end)
    };
    pieces.iter().filter_map(scored).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn boundaries_match_the_annotated_ones() {
    let file = std::fs::read_to_string(super::shared("data/sentences/f1000rd.jsonl")).unwrap();
    let marker = Regex::new(r"^\W*\w{0,2}\W*$").unwrap();
    let counts = |line: &str| {
        let paragraph: Paragraph = serde_json::from_str(line).unwrap();
        let segments = split(&paragraph.text);
        assert_eq!(solid(&segments.concat()), solid(&paragraph.text));
        let (gold, found) = (boundaries(&paragraph.sentences, &marker), boundaries(&segments, &marker));
        (gold.intersection(&found).count(), gold.len() + found.len())
    };
    let counts: Vec<_> = file.lines().map(counts).collect();
    let f1 = |step| {
        let (hits, all) = counts.iter().step_by(step).fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
        2.0 * hits as f64 / all as f64
    };
    // Rules are written with only the even lines in view, so the odd ones are the fair test.
    println!("boundary F1: {:.4} on all lines, {:.4} on the odd ones", f1(1), f1(2));
    assert!(f1(1) >= 0.988 && f1(2) >= 0.988);
}
