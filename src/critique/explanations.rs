//! Scoring the explanations of correct flags. Each takes its best match among the gold's, and a flag their mean.

use super::entries::Predictions;
use crate::annotation::releases::{self, GoldReview};
use crate::db::column;
use crate::encoders::BertScorer;
use crate::error::Result;
use crate::metrics::{means, rouge};
use crate::runs::Job;

/// A correct flag's explanations, and the gold's.
type Pair = (Vec<String>, Vec<String>);

pub async fn score(
    job: &Job,
    reviews: &[GoldReview],
    predictions: &mut Predictions,
    bertscore: Option<&str>,
) -> Result<()> {
    predictions.values_mut().for_each(|one| (one.tally.rouge, one.tally.bertscore) = Default::default());
    let hits = |review: &GoldReview| -> Vec<(usize, Vec<String>)> {
        let flags = predictions.get(&review.id).map(|prediction| &prediction.flags);
        let explained = |(at, _): &(usize, _)| Some((*at, flags?.get(at).filter(|given| !given.is_empty())?.clone()));
        review.summary.deficient.iter().filter_map(explained).collect()
    };
    let explained: Vec<_> =
        reviews.iter().map(|review| (review, hits(review))).filter(|(_, hits)| !hits.is_empty()).collect();
    let model = bertscore.filter(|_| !explained.is_empty()).map(String::from);
    let scorer =
        tokio::task::spawn_blocking(move || model.map(|model| BertScorer::load(&model, None)).transpose()).await??;
    job.expect(explained.len());
    for chunk in explained.chunks(100) {
        let mut gold = releases::segments(&job.db, &column(chunk, |(review, _)| *review)).await?;
        let (mut owners, mut pairs) = (Vec::new(), Vec::<Pair>::new());
        for ((review, hits), segments) in chunk.iter().zip(&mut gold) {
            for (at, given) in hits {
                let wanted = std::mem::take(&mut segments[*at].gold.explanations);
                if !wanted.is_empty() {
                    owners.push(review.id);
                    pairs.push((given.clone(), wanted));
                }
            }
        }
        let scorer = scorer.clone();
        let scores = tokio::task::spawn_blocking(move || pair_scores(&pairs, scorer.as_deref())).await??;
        for (review, (rouge, bertscore)) in owners.iter().zip(scores) {
            let tally = &mut predictions.entry(*review).or_default().tally;
            tally.rouge.extend(rouge);
            tally.bertscore.extend(bertscore);
        }
        job.advance(chunk.len())?;
    }
    Ok(())
}

type Scores = (Option<[f64; 3]>, Option<f64>);

fn pair_scores(pairs: &[Pair], scorer: Option<&BertScorer>) -> Result<Vec<Scores>> {
    let mut texts = Vec::new();
    for (given, wanted) in pairs {
        texts.extend(given.iter().flat_map(|one| wanted.iter().map(move |gold| (one.as_str(), gold.as_str()))));
    }
    let mut bertscores = scorer.map(|scorer| scorer.score(&texts)).transpose()?.into_iter().flatten();
    let scores = pairs.iter().map(|(given, wanted)| {
        let best = |_| bertscores.by_ref().take(wanted.len()).flatten().map(|score| score.f1).reduce(f64::max);
        let bertscore = means(given.iter().filter_map(best).map(|f1| [f1])).map(|[f1]| f1);
        (means(given.iter().filter_map(|one| rouge::best(one, wanted))), bertscore)
    });
    Ok(scores.collect())
}
