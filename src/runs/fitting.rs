//! Making a prompt fit a model's context. Only the body is ever cut, and always in the same way.

use crate::llm::{Ending, Reply};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub head: String,
    /// The paper's text, if there is one. With `head`, it is what calls about one paper share.
    pub body: String,
    pub tail: String,
    /// Enough for a full answer without thinking.
    pub reply_tokens: u32,
}

/// No model has a smaller context, so a lower count is a server that does not really count.
const SMALLEST_CONTEXT: u32 = 500;

impl Prompt {
    pub fn bytes(&self) -> usize {
        self.head.len() + self.body.len() + self.tail.len()
    }

    /// The shared start and the rest, with `kept` bytes of the body.
    pub fn parts(&self, kept: usize) -> (String, String) {
        if self.body.is_empty() {
            return (String::new(), format!("{}{}", self.head, self.tail));
        }
        let mark = if kept < self.body.len() { "\n[The rest of the text is left out.]" } else { "" };
        (format!("{}{}{mark}", self.head, &self.body[..kept]), self.tail.clone())
    }

    /// How much body to try after `kept` bytes of it were too many. None if there is nothing left to cut.
    pub fn shortened(&self, kept: usize, used: Option<u32>, room: Option<u32>) -> Option<usize> {
        let fixed = (self.head.len() + self.tail.len()) as f64;
        let bytes_a_token = used.map_or(3.4, |used| (fixed + kept as f64) / f64::from(used.max(1)));
        let fits = room.map_or(kept as f64 * 0.6, |room| f64::from(room) * bytes_a_token * 0.97 - fixed);
        // On a coarse scale, so that the calls about one paper mostly keep the same start.
        let step = 1.08_f64.powf(fits.min(kept as f64 * 0.95).log(1.08).floor());
        (kept > 0).then(|| if fits < 200.0 { 0 } else { self.body.floor_char_boundary(step as usize) })
    }
}

/// Fewer tokens than any tokenizer makes of this text: each word takes one, and so does most punctuation.
pub fn fewest_tokens(parts: [&str; 2]) -> u32 {
    let words = || parts.into_iter().flat_map(str::split_whitespace);
    let pieces =
        |word: &str| word.as_bytes().chunk_by(|a, b| a.is_ascii_punctuation() == b.is_ascii_punctuation()).count();
    (0.95 * (words().count() as f64).max(0.75 * words().map(pieces).sum::<usize>() as f64)) as u32
}

/// The server's context, if its counts show that it dropped part of the prompt or had no room left for the reply.
pub fn hidden_limit(fewest: u32, max_tokens: u32, reply: &Reply) -> Option<u32> {
    let usage = reply.usage.filter(|usage| usage.input >= SMALLEST_CONTEXT)?;
    let total = usage.input.saturating_add(usage.output);
    let at_a_round_size = (usage.input - 1..=usage.input.saturating_add(1)).any(u32::is_power_of_two);
    if usage.input < fewest || at_a_round_size {
        return Some(usage.input);
    }
    let filled = reply.ending == Ending::CutOff && usage.output < max_tokens && total.saturating_add(2) % 256 <= 4;
    filled.then_some(total)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::llm::Usage;

    #[test]
    fn a_count_shows_truncation_only_when_it_could_be_a_context() {
        let limit = |fewest, input, output, ending| {
            let usage = Some(Usage { input, cached: 0, output });
            hidden_limit(fewest, 1000, &Reply { text: String::new(), ending, usage, raw: String::new() })
        };
        assert_eq!(limit(9000, 2050, 9, Ending::Finished), Some(2050));
        assert_eq!(limit(3900, 4096, 9, Ending::Finished), Some(4096));
        assert_eq!(limit(7000, 8100, 92, Ending::CutOff), Some(8192));
        assert_eq!(limit(7000, 8100, 92, Ending::Finished), None);
        assert_eq!(limit(9000, 0, 9, Ending::Finished), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn cutting_ends_and_touches_only_the_body(body in "[a-zé字 ]{1,900}", used in any::<Option<u32>>(), room in any::<Option<u32>>()) {
            let prompt = Prompt { head: "Head".into(), body: body.repeat(20), tail: "Tail".into(), reply_tokens: 9 };
            let mut kept = prompt.body.len();
            while let Some(less) = prompt.shortened(kept, used, room) {
                prop_assert!(less < kept);
                kept = less;
                let (start, rest) = prompt.parts(kept);
                prop_assert!(start.starts_with("Head") && rest == "Tail");
            }
            prop_assert_eq!(kept, 0);
        }
    }
}
