//! How specific a set of reviews is, from a table of their segments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, json};

use super::pairs::{open, texts};
use crate::cli::output::{Output, fraction};
use crate::encoders::{DEFAULT_EMBEDDER, Embedder};
use crate::error::{Error, Result};
use crate::metrics::itf_idf::{DEFAULT_THRESHOLD, itf_idf};
use crate::text::sections::outline;
use crate::text::{counted, grouped};

/// The time grows with the square of their number.
const MOST_SEGMENTS: usize = 250_000;
/// Segments are embedded so many at a time, so that only their vectors add up.
const BATCH: usize = 8192;

#[derive(clap::Args)]
pub struct ItfIdf {
    file: PathBuf,
    /// The cosine from which two segments say the same.
    #[arg(long, value_name = "T", default_value_t = DEFAULT_THRESHOLD)]
    threshold: f64,
    /// Count headings such as "Weaknesses:" too.
    #[arg(long)]
    keep_headings: bool,
    /// A name on the Hugging Face hub, or a folder.
    #[arg(long, value_name = "ID", default_value = DEFAULT_EMBEDDER)]
    model: String,
}

impl ItfIdf {
    pub fn run(self, out: Output) -> Result<()> {
        let Self { file, threshold, keep_headings, model } = self;
        if !(0.0..=1.0).contains(&threshold) {
            return Err(Error::invalid("The threshold is from 0 to 1."));
        }
        let reviews = reviews(&file)?;
        let mut segments = Vec::new();
        for (review, own) in reviews.values().enumerate() {
            let own: Vec<&str> = own.iter().map(String::as_str).collect();
            let kept = own.iter().zip(outline(&own)).filter(|(_, place)| keep_headings || !place.heading);
            segments.extend(kept.map(|(text, _)| (review, *text)));
        }
        let (embedder, mut vectors) = (Embedder::load(&model)?, vec![Vec::new(); reviews.len()]);
        for batch in segments.chunks(BATCH) {
            let embedded = embedder.embed(&batch.iter().map(|(_, text)| *text).collect::<Vec<_>>())?;
            batch.iter().zip(embedded).for_each(|((review, _), vector)| vectors[*review].extend(vector));
        }

        let found = itf_idf(&vectors, &[threshold]).and_then(|mut found| found.pop());
        let score = found.as_ref().map(|found| found.score);
        let of_review = |at: usize| json!(found.as_ref().and_then(|found| found.reviews[at].score));
        let per_review: Map<_, _> =
            reviews.keys().enumerate().map(|(at, name)| (name.clone(), of_review(at))).collect();
        let (scored, total) = (vectors.iter().filter(|own| !own.is_empty()).count(), vectors.iter().flatten().count());
        let result = json!({
            "itf_idf": score, "threshold": threshold, "reviews": scored, "segments": total, "model": model,
            "per_review": per_review,
        });
        if score.is_none() {
            eprintln!("Undefined: ITF-IDF needs two reviews with a segment that is neither blank nor a heading.");
        }
        let (scored, total) = (counted(scored, "review"), counted(total, "segment"));
        out.print(&result, |_| format!("ITF-IDF at {threshold}: {} ({scored}, {total}, {model})", fraction(score)))
    }
}

/// The segments of each review, in the order of the file.
fn reviews(file: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let (mut rows, mut reviews) = (open(file, ["review", "text"])?, BTreeMap::<_, Vec<_>>::new());
    for count in 1.. {
        let Some(mut row) = rows.next().transpose()? else { break };
        let place = rows.place(row.line);
        let [review, segment] = texts(&mut row, ["review", "text"]).map_err(|error| error.at(&place))?;
        let review = review.trim().to_owned();
        if review.is_empty() {
            return Err(Error::invalid("the review has no name.").at(place));
        } else if count > MOST_SEGMENTS {
            return Err(Error::TooLarge(format!("there are more than {} segments.", grouped(MOST_SEGMENTS))).at(place));
        }
        reviews.entry(review).or_default().push(segment);
    }
    if reviews.is_empty() {
        Err(Error::invalid("no row has a review and a text.").at(file.display()))
    } else {
        Ok(reviews)
    }
}
