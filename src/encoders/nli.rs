//! Natural language inference: whether a premise entails a hypothesis, contradicts it, or does neither.

use std::sync::Arc;

use secondread_kernels::{Arithmetic, Cpu, Matrix};

use super::batches::{Model, distinct};
use super::classifier::Classifier;
use super::config::Config;
use super::hub::Repo;
use super::ops::Engine;
use super::tokens::even_parts;
use super::{Measured, Overflow, shared, values};
use crate::error::{Error, Result};
use crate::metrics::means;

/// Each window of a long premise is read with each part of a long hypothesis.
const MOST_WINDOWS: usize = 2048;

/// Probabilities, which add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Entailment {
    pub entailment: f64,
    pub neutral: f64,
    pub contradiction: f64,
}

pub struct Nli {
    model: Model<Classifier>,
    /// Where the model puts entailment, neutral and contradiction.
    labels: [usize; 3],
}

impl Nli {
    pub fn load(model: &str) -> Result<Arc<Self>> {
        let repo = Repo::open(model)?;
        shared(repo.id().into(), || Self::on(&Engine::best()?, &repo))
    }

    pub(super) fn on(engine: &Engine, repo: &Repo) -> Result<Self> {
        let config = Config::read(repo)?;
        let found = ["entail", "neutral", "contradict"]
            .map(|start| config.labels.iter().position(|label| label.starts_with(start)));
        let ([Some(entailment), Some(neutral), Some(contradiction)], 3) = (found, config.labels.len()) else {
            return Err(repo.fault("it is not an NLI model with the labels entailment, neutral and contradiction."));
        };
        // Fixed point would move the probabilities of a doubtful pair by more than 1e-3.
        let model = Model::load(repo, &config, engine, Arithmetic::F32, None, Classifier::load)?;
        Ok(Self { model, labels: [entailment, neutral, contradiction] })
    }

    /// The model's name with its revision.
    pub fn id(&self) -> &str {
        &self.model.id
    }

    /// Judges pairs of premise and hypothesis, and gives none if either is blank. A long premise is judged by its most
    /// telling window, and a long hypothesis by the mean of its parts.
    pub fn judge(&self, pairs: &[(&str, &str)]) -> Result<Vec<Option<Entailment>>> {
        self.measure(pairs, Overflow::Chunk).map(values)
    }

    pub fn measure(&self, pairs: &[(&str, &str)], overflow: Overflow) -> Result<Vec<Measured<Entailment>>> {
        let (tokens, cpu) = (&self.model.tokens, Cpu::best());
        let (texts, sides) =
            distinct(pairs.iter().flat_map(|(premise, hypothesis)| [premise.trim(), hypothesis.trim()]));
        let texts = tokens.of(&texts)?;
        let (pairs, indexes) = distinct(sides.as_chunks::<2>().0.iter().copied());
        let cuts: Vec<_> =
            pairs.iter().map(|pair| Cut::new(&texts[pair[0]], &texts[pair[1]], tokens.room(2), overflow)).collect();
        if cuts.iter().any(|cut| cut.premises.len() * cut.hypotheses.len() > MOST_WINDOWS) {
            return Err(Error::TooLarge(format!(
                "A premise and its hypothesis need more than {MOST_WINDOWS} windows."
            )));
        }
        let windows = |cut: &Cut| {
            let pairs =
                cut.hypotheses.iter().flat_map(|&part| cut.premises.iter().map(move |&premise| [premise, part]));
            pairs.map(|pair| tokens.window(&pair)).collect()
        };
        let probabilities = |logits: Matrix| {
            let mut row = self.labels.map(|label| logits.row(0)[label]).to_vec();
            if secondread_kernels::all_finite(&row) {
                cpu.softmax(&mut row, 1.0);
            }
            row
        };
        let judged = self.model.run(&cuts.iter().map(windows).collect::<Vec<_>>(), Classifier::apply, probabilities)?;
        let result = |index: usize| {
            let parts = judged[index].chunks(cuts[index].premises.len().max(1)).filter_map(most_telling);
            let value = means(parts).map(|[entailment, neutral, contradiction]| Entailment {
                entailment,
                neutral,
                contradiction,
            });
            Measured {
                value,
                over_long: pairs[index].iter().map(|&text| texts[text].len()).sum::<usize>() > tokens.room(2),
            }
        };
        Ok(indexes.into_iter().map(result).collect())
    }
}

/// The window that entails most, if entailment leads in any. Otherwise the least neutral one.
fn most_telling(windows: &[Vec<f32>]) -> Option<[f64; 3]> {
    let windows = windows.iter().map(|window| [0, 1, 2].map(|label| f64::from(window[label])));
    let entailing =
        windows.clone().filter(|[entailment, neutral, contradiction]| *entailment > neutral.max(*contradiction));
    entailing.max_by(|a, b| a[0].total_cmp(&b[0])).or_else(|| windows.min_by(|a, b| a[1].total_cmp(&b[1])))
}

/// Pieces of a pair, such that any two fit a window together.
struct Cut<'a> {
    premises: Vec<&'a [u32]>,
    hypotheses: Vec<&'a [u32]>,
}

impl<'a> Cut<'a> {
    fn new(premise: &'a [u32], hypothesis: &'a [u32], room: usize, overflow: Overflow) -> Self {
        if premise.is_empty() || hypothesis.is_empty() {
            return Self { premises: Vec::new(), hypotheses: Vec::new() };
        }
        // Each side is sure of half the room. As in transformers, an odd token goes to the longer one.
        let half = if premise.len() > hypothesis.len() { room / 2 } else { room.div_ceil(2) };
        let most = half.max(room.saturating_sub(premise.len()));
        let hypotheses: Vec<_> = match overflow {
            Overflow::Chunk => even_parts(hypothesis, most).collect(),
            Overflow::Truncate => vec![&hypothesis[..most.min(hypothesis.len())]],
        };
        let length = premise.len().min(room - hypotheses.iter().map(|part| part.len()).max().unwrap_or(0));
        // Windows overlap by a quarter or more, so that a sentence at the edge of one is whole in the next.
        let beyond = if overflow == Overflow::Chunk { premise.len() - length } else { 0 };
        let steps = beyond.div_ceil(length - length / 4);
        Self {
            premises: (0..=steps).map(|step| &premise[step * beyond / steps.max(1)..][..length]).collect(),
            hypotheses,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn chunks_fit_and_drop_nothing(premise in 1..300u32, hypothesis in 1..120u32, room in 10..90usize) {
            let [premise, hypothesis] = [premise, hypothesis].map(|length| (0..length).collect::<Vec<_>>());
            let cut = Cut::new(&premise, &hypothesis, room, Overflow::Chunk);
            prop_assert!(cut.premises.iter().all(|own| cut.hypotheses.iter().all(|part| own.len() + part.len() <= room)));
            prop_assert_eq!(&cut.hypotheses.concat(), &hypothesis);
            prop_assert!(premise.iter().all(|token| cut.premises.iter().any(|own| own.contains(token))));
            prop_assert_eq!(cut.premises.len() * cut.hypotheses.len() == 1, premise.len() + hypothesis.len() <= room);
        }
    }

    #[test]
    fn an_entailing_window_outweighs_a_contradicting_one() {
        let [entails, neutral, contradicts] =
            [[0.5, 0.25, 0.25], [0.25, 0.75, 0.0], [0.0, 0.125, 0.875]].map(Vec::from);
        assert_eq!(most_telling(&[neutral.clone(), contradicts.clone(), entails]), Some([0.5, 0.25, 0.25]));
        assert_eq!(most_telling(&[neutral, contradicts]), Some([0.0, 0.125, 0.875]));
    }
}
