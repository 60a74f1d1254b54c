//! Decides whether a hyphen at the end of a line belongs to its word.

use std::collections::HashSet;

use crate::text::mending::Words;

pub struct Hyphens {
    words: Words,
    /// Whether the typesetter breaks words. If not, every hyphen is the author's.
    breaks_words: bool,
    /// Every word and part of a compound, and the parts that open a compound, in lower case.
    parts: HashSet<String>,
    openers: HashSet<String>,
}

impl Hyphens {
    pub fn of(lines: &[&str]) -> Self {
        let words = Words::of(&lines.join("\n"));
        let (mut parts, mut openers, mut breaks_words) = (HashSet::new(), HashSet::new(), false);
        for (at, line) in lines.iter().enumerate() {
            let halves = at.checked_sub(1).and_then(|above| halves(lines[above], line));
            breaks_words |= halves.is_some_and(|(left, right)| joint(&words, left, right).is_empty());
            let whole = line[halves.map_or(0, |(_, right)| right.len())..].to_lowercase();
            for compound in whole.split(|c: char| !c.is_alphabetic() && c != '-') {
                parts.extend(compound.split('-').map(str::to_owned));
                openers
                    .extend(compound.split_once('-').filter(|(_, rest)| !rest.is_empty()).map(|two| two.0.to_owned()));
            }
        }
        Self { words, breaks_words, parts, openers }
    }

    /// What should stand for the hyphen that ends `above`, if it parts two runs of letters.
    pub fn between(&self, above: &str, below: &str) -> Option<&'static str> {
        let (left, right) = halves(above, below)?;
        // Plain text leaves "use-ful" in doubt. Here the line is known to end, and "ful" is seen nowhere else.
        let scrap = right.len() <= 5 && !self.parts.contains(right) && !self.openers.contains(&left.to_lowercase());
        Some(match joint(&self.words, left, right) {
            "-" if self.breaks_words && scrap && !below[right.len()..].starts_with('-') => "",
            joint => joint,
        })
    }
}

fn halves<'a>(above: &'a str, below: &'a str) -> Option<(&'a str, &'a str)> {
    let left = above.strip_suffix('-')?.rsplit(|c: char| !c.is_ascii_alphabetic()).next()?;
    let right = below.split(|c: char| !c.is_ascii_lowercase()).next()?;
    (left.len() > 1 && right.len() > 1).then_some((left, right))
}

fn joint(words: &Words, left: &str, right: &str) -> &'static str {
    let mended = words.mend_hyphens(&format!("{left}- {right}"));
    ["- ", "-"].into_iter().find(|joint| mended.contains(joint)).unwrap_or("")
}
