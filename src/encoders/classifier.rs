//! An encoder with a head that gives a score to each label.

use secondread_kernels::Activation;

use super::config::Family;
use super::encoder::{Encoder, Wanted, base};
use super::layers::{Parts, States};
use super::ops::Linear;
use super::tokens::Window;
use crate::error::Result;

pub struct Classifier {
    encoder: Encoder,
    /// BART's, with the token that it starts from.
    decoder: Option<(Encoder, u32)>,
    hidden: Linear,
    activation: Activation,
    output: Linear,
}

impl Classifier {
    pub fn load(parts: &Parts) -> Result<Self> {
        let (config, pooler) = (parts.config, format!("{}pooler.dense", base(parts)));
        let (hidden, output) = match config.family {
            Family::Bert => (pooler.as_str(), "classifier"),
            Family::DistilBert => ("pre_classifier", "classifier"),
            Family::Roberta => ("classifier.dense", "classifier.out_proj"),
            Family::Deberta | Family::DebertaV2 => ("pooler.dense", "classifier"),
            Family::Bart => ("classification_head.dense", "classification_head.out_proj"),
        };
        let decoder = |(stack, start)| Encoder::of_bart(parts, "decoder", stack).map(|decoder| (decoder, start));
        Ok(Self {
            hidden: parts.square(hidden)?,
            activation: config.head_activation,
            output: parts.linear(output, config.width, config.labels.len())?,
            encoder: Encoder::load(parts, config.stack.layers)?,
            decoder: config.decoder.map(decoder).transpose()?,
        })
    }

    /// A row of logits for each window.
    pub fn apply(&self, batch: &[&Window]) -> Result<States> {
        let summary = match &self.decoder {
            None => self.encoder.apply(batch, Wanted::First, None)?,
            Some((decoder, start)) => {
                let encoded = self.encoder.apply(batch, Wanted::All, None)?;
                let mut shifted: Vec<Window> = batch.iter().map(|&window| window.clone()).collect();
                for window in &mut shifted {
                    window.ids.rotate_right(1);
                    window.ids[0] = *start;
                }
                decoder.apply(&shifted.iter().collect::<Vec<_>>(), Wanted::Last, Some(&encoded))?
            }
        };
        let hidden = self.hidden.apply(&summary.rows, Some(self.activation))?;
        Ok(States { rows: self.output.apply(&hidden, None)?, ..summary })
    }
}
