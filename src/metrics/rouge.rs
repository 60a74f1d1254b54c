//! ROUGE-1, ROUGE-2 and ROUGE-L F-measures with stemming, equal to those of rouge-score.

use std::sync::LazyLock;

use rougers::{RougeScorer, Scores};
use secondread_kernels::pool;

static SCORER: LazyLock<RougeScorer> =
    LazyLock::new(|| RougeScorer::new(["rouge1", "rouge2", "rougeL"], true).expect("these are ROUGE types"));

/// None if either text has no Latin letter or digit, or more of other scripts, since ROUGE reads no other.
pub fn score(candidate: &str, reference: &str) -> Option<[f64; 3]> {
    let has_words = |text: &str| {
        let read = text.bytes().filter(u8::is_ascii_alphanumeric).count();
        read > 0 && (text.is_ascii() || 2 * read >= text.chars().filter(|c| c.is_alphanumeric()).count())
    };
    (has_words(candidate) && has_words(reference)).then(|| measures(&SCORER.score(reference, candidate)))
}

/// `score` for pairs of candidate and reference, on all cores.
pub fn score_all(pairs: &[(&str, &str)]) -> Vec<Option<[f64; 3]>> {
    let shares: Vec<_> = pairs.chunks(64).collect();
    pool::map(&shares, |share| {
        share.iter().map(|(candidate, reference)| score(candidate, reference)).collect::<Vec<_>>()
    })
    .concat()
}

/// Each measure against the reference that suits it best, or none without a reference.
pub fn best(candidate: &str, references: &[String]) -> Option<[f64; 3]> {
    SCORER.score_multi(references, candidate).as_ref().map(measures)
}

fn measures(scores: &Scores) -> [f64; 3] {
    let mut measures = scores.iter().map(|(_, score)| score.fmeasure);
    std::array::from_fn(|_| measures.next().expect("the scorer has three types"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn needs_words_on_both_sides() {
        let found = super::score_all(&[("a b c d", "a b d e"), ("", "a"), ("审稿 2", "天气 2"), ("a", "b")]);
        assert_eq!(found, [Some([0.75, 1.0 / 3.0, 0.75]), None, None, Some([0.0; 3])]);
    }

    #[test]
    fn takes_the_best_reference() {
        let references = ["nothing alike".to_owned(), "the cats sat".to_owned()];
        assert_eq!(super::best("The cat sat.", &references), Some([1.0; 3]));
        assert_eq!(super::best("The cat sat.", &[]), None);
    }
}
