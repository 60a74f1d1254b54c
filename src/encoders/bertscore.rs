//! BERTScore without idf weights or rescaling, equal to that of bert-score.

use std::collections::BTreeSet;
use std::sync::Arc;

use secondread_kernels::similarity::best_matches;
use secondread_kernels::{Cpu, Matrix, pool};

use super::batches::{Model, distinct, for_similarity};
use super::config::Config;
use super::encoder::{Encoder, Wanted};
use super::hub::Repo;
use super::ops::Engine;
use super::tokens::Window;
use super::{Measured, Overflow, shared, values};
use crate::error::{Error, Result};

/// The states of about this many tokens are held at once, and no text may have more.
const MOST_TOKENS: usize = 1 << 16;

/// The layer that agrees best with human judgments, as the authors of BERTScore measured it. For bart-large-mnli they
/// give 11, but the published scores of whole reviews are from layer 10.
#[rustfmt::skip]
const LAYERS: &[(&str, usize)] = &[
    ("bert-base-uncased", 9), ("bert-large-uncased", 18), ("bert-base-multilingual-cased", 9), ("bert-base-chinese", 8),
    ("scibert_scivocab_uncased", 8), ("scibert_scivocab_cased", 9),
    ("distilbert-base-uncased", 5), ("distilbert-base-multilingual-cased", 5), ("distilroberta-base", 5),
    ("roberta-base", 10), ("roberta-large", 17), ("roberta-large-mnli", 19),
    ("xlm-roberta-base", 9), ("xlm-roberta-large", 17),
    ("bart-base", 6), ("bart-large", 10), ("bart-large-cnn", 10), ("bart-large-mnli", 10), ("bart-large-xsum", 9),
    ("deberta-base", 9), ("deberta-base-mnli", 9), ("deberta-large", 16), ("deberta-large-mnli", 18),
    ("deberta-xlarge", 18), ("deberta-xlarge-mnli", 40),
    ("deberta-v3-xsmall", 10), ("deberta-v3-small", 4), ("deberta-v3-base", 9), ("deberta-v3-large", 12),
    ("mdeberta-v3-base", 10),
];

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct BertScore {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

pub struct BertScorer {
    model: Model<Encoder>,
    layer: usize,
    width: usize,
}

impl BertScorer {
    /// Without a layer, the model must be one whose best layer is known. Layer 0 is the embeddings.
    pub fn load(model: &str, layer: Option<usize>) -> Result<Arc<Self>> {
        let repo = Repo::open(model)?;
        let name = repo.name().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let layer = layer.or_else(|| Some(LAYERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1));
        shared(format!("{} {layer:?}", repo.id()), || Self::on(&Engine::best()?, &repo, layer))
    }

    pub(super) fn on(engine: &Engine, repo: &Repo, layer: Option<usize>) -> Result<Self> {
        let config = Config::read(repo)?;
        let most = config.stack.layers;
        let layer = match layer {
            None => {
                Err(format!("its best layer for BERTScore is not known. Choose one from 0 to {most} with --layer."))
            }
            Some(layer) if layer > most => Err(format!("it has no layer {layer}. Choose one from 0 to {most}.")),
            Some(layer) => Ok(layer),
        };
        let layer = layer.map_err(|message| repo.fault(message))?;
        let model = Model::load(repo, &config, engine, for_similarity(), None, |parts| Encoder::load(parts, layer))?;
        Ok(Self { model, layer, width: config.width })
    }

    /// The model's name with its revision.
    pub fn id(&self) -> &str {
        &self.model.id
    }

    pub fn layer(&self) -> usize {
        self.layer
    }

    /// Scores pairs of candidate and reference, and gives none if either is blank. Long text is encoded window by
    /// window, and its tokens are matched across all windows.
    pub fn score(&self, pairs: &[(&str, &str)]) -> Result<Vec<Option<BertScore>>> {
        self.measure(pairs, Overflow::Chunk).map(values)
    }

    pub fn measure(&self, pairs: &[(&str, &str)], overflow: Overflow) -> Result<Vec<Measured<BertScore>>> {
        let tokens = &self.model.tokens;
        let (texts, sides) =
            distinct(pairs.iter().flat_map(|(candidate, reference)| [candidate.trim(), reference.trim()]));
        let texts = tokens.of(&texts)?;
        if overflow == Overflow::Chunk && texts.iter().any(|text| text.len() > MOST_TOKENS) {
            return Err(Error::TooLarge(format!("A text has more than {MOST_TOKENS} tokens, too many for BERTScore.")));
        }
        let (pairs, indexes) = distinct(sides.as_chunks::<2>().0.iter().copied());
        let mut scores = Vec::with_capacity(pairs.len());
        while scores.len() < pairs.len() {
            let (mut held, mut count) = (BTreeSet::new(), 0);
            let fits = |pair: &&[usize; 2]| {
                let had_room = count < MOST_TOKENS;
                count += pair.iter().filter(|&&text| held.insert(text)).map(|&text| texts[text].len()).sum::<usize>();
                had_room
            };
            let group: Vec<_> = pairs[scores.len()..].iter().take_while(fits).copied().collect();
            scores.extend(self.score_group(&texts, &group, overflow)?);
        }
        let over_long = |pair: [usize; 2]| pair.iter().any(|&text| texts[text].len() > tokens.room(1));
        Ok(indexes
            .into_iter()
            .map(|index| Measured { value: scores[index], over_long: over_long(pairs[index]) })
            .collect())
    }

    fn score_group(
        &self,
        texts: &[Vec<u32>],
        pairs: &[[usize; 2]],
        overflow: Overflow,
    ) -> Result<Vec<Option<BertScore>>> {
        let (cpu, (used, sides)) = (Cpu::best(), distinct(pairs.iter().flatten().copied()));
        let windows: Vec<_> = used.iter().map(|&text| self.model.tokens.windows(&texts[text], overflow)).collect();
        let unit = |rows: Matrix| {
            let mut rows = rows.to_vec();
            cpu.normalise(&mut rows, self.width);
            rows
        };
        let states = self.model.run(&windows, |encoder, batch| encoder.apply(batch, Wanted::All, None), unit)?;
        let join = |mut own: Vec<Vec<f32>>| if own.len() == 1 { own.remove(0) } else { own.concat() };
        let states: Vec<Vec<f32>> = states.into_iter().map(join).collect();
        let score = |&[candidate, reference]: &[usize; 2]| {
            let [a, b] = [candidate, reference].map(|text| Matrix::new(&states[text], self.width));
            let [of_candidate, of_reference] = best_matches(cpu, a, b);
            let precision = self.mean(&of_candidate, &windows[candidate]);
            let (precision, recall) = precision.zip(self.mean(&of_reference, &windows[reference]))?;
            let f1 = if precision * recall > 0.0 { 2.0 * precision * recall / (precision + recall) } else { 0.0 };
            Some(BertScore { precision, recall, f1 })
        };
        let shares: Vec<_> = sides.as_chunks::<2>().0.chunks(8).collect();
        Ok(pool::map(&shares, |share| share.iter().map(score).collect::<Vec<_>>()).concat())
    }

    /// The tokens around a text can be matched, but do not count themselves.
    fn mean(&self, matches: &[f32], windows: &[Window]) -> Option<f64> {
        let ids = windows.iter().flat_map(|window| &window.ids);
        let counted = matches.iter().zip(ids).filter(|(_, id)| !self.model.tokens.is_frame(**id));
        crate::metrics::means(counted.map(|(best, _)| [f64::from(best.min(1.0))])).map(|[mean]| mean)
    }
}
