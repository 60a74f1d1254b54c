//! The Grounded strategy: a few sentences at a time, with the passages that match them. A flag needs a true quotation.

use std::collections::BTreeSet;

use sqlx::PgPool;

use super::entries::Prediction;
use super::meta_review::{Case, Strategy, prediction};
use super::{replies, votes};
use crate::corpus::evidence;
use crate::db::column;
use crate::error::Result;
use crate::runs::asking::{Asker, UNANSWERED};
use crate::runs::prompts::Template;
use crate::text::counted;
use crate::text::keys::folded;

const SENTENCES_A_CALL: usize = 8;
/// In letters and digits. Less is in any paper by chance.
const SHORTEST_QUOTATION: usize = 12;

pub fn calls(segments: usize) -> usize {
    segments.div_ceil(SENTENCES_A_CALL)
}

/// Gives nothing if a call failed.
pub async fn judge(db: &PgPool, asker: &Asker, template: &Template, case: &Case<'_>) -> Result<Option<Prediction>> {
    let size = case.segments.len();
    let prose: Vec<usize> = (0..size).filter(|at| !case.segments[*at].heading).collect();
    let (mut questions, mut sources) = (Vec::new(), vec![folded(case.body)]);
    sources.push(case.segments.iter().map(|segment| folded(&segment.text)).collect());
    for about in prose.chunks(SENTENCES_A_CALL) {
        let mut found = Vec::new();
        for at in about {
            found.extend(
                evidence::by_words(db, case.bundle, &case.segments[*at].text).await?.iter().map(|one| one.passage),
            );
        }
        let passages = sqlx::query_scalar!(
            "select text from passages where paper_id = $1 and position = any ($2) and source = 'paper' order by position",
            case.review.paper_id,
            &found
        );
        let passages = passages.fetch_all(db).await?.join("\n\n");
        questions.push(case.question(Strategy::Grounded, template, &passages, about));
        // A passage is the body with its broken words mended.
        sources.push(folded(&passages));
    }
    let answers = asker.each(questions.iter().collect(), |question| asker.ask(question)).await?;
    let mut parts = Vec::new();
    for ((about, question), answer) in prose.chunks(SENTENCES_A_CALL).zip(&questions).zip(answers) {
        let Some(answer) = answer else { return Ok(None) };
        let others: BTreeSet<usize> = (0..size).filter(|at| !about.contains(at)).collect();
        let mut reading = replies::labeling_all(&answer.text, size, answer.ending, &others);
        reading.flags.retain(|at, _| about.contains(at));
        let claimed = reading.flags.len();
        reading.flags.retain(|_, flag| flag.quotation.as_ref().is_some_and(|words| is_quoted(words, &sources)));
        if !reading.answered {
            asker.remark(&question.item, UNANSWERED).await?;
        } else if reading.flags.len() < claimed {
            let dropped = counted(claimed - reading.flags.len(), "flag");
            asker.remark(&question.item, &format!("Dropped {dropped} for want of a true quotation")).await?;
        }
        parts.push(prediction(reading, &answer));
    }
    Ok(Some(votes::combine(&column(&parts, |part| part), 1)))
}

/// Case, spacing and punctuation may differ, and "..." may stand for words left out.
fn is_quoted(quotation: &str, sources: &[String]) -> bool {
    let pieces: Vec<String> = quotation.replace('…', "...").split("...").map(folded).collect();
    let holds_in_order = |source: &String| {
        pieces.iter().try_fold(source.as_str(), |rest, piece| Some(rest.split_once(piece.as_str())?.1)).is_some()
    };
    pieces.iter().any(|piece| piece.chars().count() >= SHORTEST_QUOTATION) && sources.iter().any(holds_in_order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_must_be_there_in_order() {
        let sources = [folded("Table 1 reports the ablation of each pruning step, on five seeds.")];
        for (quotation, real) in [
            ("“table 1 reports the  ablation”", true),
            ("reports the ablation … five seeds", true),
            ("five seeds ... reports the ablation", false),
            ("reports no ablation of each", false),
            ("Table 1", false),
            ("", false),
        ] {
            assert_eq!(is_quoted(quotation, &sources), real, "{quotation}");
        }
    }
}
