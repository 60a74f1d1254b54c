//! ROUGE-1, ROUGE-2 and ROUGE-L F-measures with stemming, equal to those of rouge-score.

use std::sync::LazyLock;

use rougers::RougeScorer;

static SCORER: LazyLock<RougeScorer> =
    LazyLock::new(|| RougeScorer::new(["rouge1", "rouge2", "rougeL"], true).expect("these are ROUGE types"));

/// Each measure against the reference that suits it best, or none without a reference.
pub fn best(candidate: &str, references: &[String]) -> Option<[f64; 3]> {
    let scores: Vec<f64> = SCORER.score_multi(references, candidate)?.iter().map(|(_, score)| score.fmeasure).collect();
    scores.try_into().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn takes_the_best_reference() {
        let references = ["nothing alike".to_owned(), "the cats sat".to_owned()];
        assert_eq!(super::best("The cat sat.", &references), Some([1.0; 3]));
        assert_eq!(super::best("The cat sat.", &[]), None);
    }
}
