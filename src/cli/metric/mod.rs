//! Metrics computed from a file.

mod agreement;
mod itf_idf;
mod pairs;

use std::path::PathBuf;

use serde_json::json;

use self::pairs::Pairs;
use super::output::Output;
use crate::encoders::{self, BertScorer, Embedder, Measured, Nli, Overflow};
use crate::error::Result;
use crate::metrics::rouge;

const COMPARED: [&str; 2] = ["candidate", "reference"];

#[derive(clap::Subcommand)]
pub enum Metric {
    /// ROUGE-1, ROUGE-2 and ROUGE-L F-measures, from JSON Lines or a table of candidate and reference.
    Rouge { file: PathBuf },
    /// BERTScore, from JSON Lines or a table of candidate and reference.
    Bertscore {
        #[command(flatten)]
        texts: Texts,
        /// A name on the Hugging Face hub, or a folder.
        #[arg(long, value_name = "ID", default_value = encoders::DEFAULT_BERTSCORE)]
        model: String,
        /// The layer whose states are compared. Well-known models have a default.
        #[arg(long, value_name = "N")]
        layer: Option<usize>,
    },
    /// The cosine of sentence embeddings, from JSON Lines or a table of candidate and reference.
    Cosine {
        #[command(flatten)]
        texts: Texts,
        /// A name on the Hugging Face hub, or a folder.
        #[arg(long, value_name = "ID", default_value = encoders::DEFAULT_EMBEDDER)]
        model: String,
    },
    /// Entailment and contradiction, from JSON Lines or a table of premise and hypothesis.
    Nli {
        #[command(flatten)]
        texts: Texts,
        /// A name on the Hugging Face hub, or a folder.
        #[arg(long, value_name = "ID", default_value = encoders::DEFAULT_NLI)]
        model: String,
    },
    /// How specific a set of reviews is, from JSON Lines or a table of review and text, with a row for each segment.
    ItfIdf(itf_idf::ItfIdf),
    /// Krippendorff's alpha and Cohen's kappa, from a table with the columns item, annotator and label.
    Agreement {
        file: PathBuf,
        /// Give kappa for pairs with at least this many items in common. By default 100, or 1 if no pair has 100.
        #[arg(long, value_name = "N")]
        min_items: Option<u64>,
    },
}

#[derive(clap::Args)]
pub struct Texts {
    file: PathBuf,
    /// Drop text beyond the model's window, as the Python libraries do, instead of reading it in chunks.
    #[arg(long)]
    truncate: bool,
}

impl Texts {
    fn open(&self, columns: [&'static str; 2], out: Output) -> Result<Pairs> {
        Pairs::open(&self.file, columns, if self.truncate { Overflow::Truncate } else { Overflow::Chunk }, out)
    }
}

impl Metric {
    pub fn run(self, out: Output) -> Result<()> {
        encoders::pool::stay_in_foreground();
        match self {
            Self::Agreement { file, min_items } => agreement::run(&file, min_items, out),
            Self::ItfIdf(command) => command.run(out),
            Self::Rouge { file } => {
                let pairs = Texts { file, truncate: false }.open(COMPARED, out)?;
                pairs.print(["rouge1", "rouge2", "rougeL"], json!({}), |pairs, _| {
                    Ok(rouge::score_all(pairs).into_iter().map(|value| Measured { value, over_long: false }).collect())
                })
            }
            Self::Bertscore { texts, model, layer } => {
                let (pairs, scorer) = (texts.open(COMPARED, out)?, BertScorer::load(&model, layer)?);
                let about = json!({"model": model, "layer": scorer.layer()});
                pairs.print(["precision", "recall", "f1"], about, |pairs, overflow| {
                    Ok(numbers(scorer.measure(pairs, overflow)?, |score| [score.precision, score.recall, score.f1]))
                })
            }
            Self::Cosine { texts, model } => {
                let (pairs, embedder) = (texts.open(COMPARED, out)?, Embedder::load(&model)?);
                pairs.print(["cosine"], json!({"model": model}), |pairs, overflow| {
                    let texts: Vec<_> = pairs.iter().flat_map(|&pair| <[&str; 2]>::from(pair)).collect();
                    let cosine = |[a, b]: &[Measured<Vec<f32>>; 2]| Measured {
                        value: a.value.as_ref().zip(b.value.as_ref()).map(|(a, b)| [encoders::cosine(a, b).into()]),
                        over_long: a.over_long || b.over_long,
                    };
                    Ok(embedder.measure(&texts, overflow)?.as_chunks().0.iter().map(cosine).collect())
                })
            }
            Self::Nli { texts, model } => {
                let (pairs, nli) = (texts.open(["premise", "hypothesis"], out)?, Nli::load(&model)?);
                pairs.print(["entailment", "neutral", "contradiction"], json!({"model": model}), |pairs, overflow| {
                    Ok(numbers(nli.measure(pairs, overflow)?, |found| {
                        [found.entailment, found.neutral, found.contradiction]
                    }))
                })
            }
        }
    }
}

fn numbers<T>(results: Vec<Measured<T>>, of: fn(T) -> [f64; 3]) -> Vec<Measured<[f64; 3]>> {
    results.into_iter().map(|result| Measured { value: result.value.map(of), over_long: result.over_long }).collect()
}
