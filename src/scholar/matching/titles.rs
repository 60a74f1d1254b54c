//! How alike two titles are.

use std::collections::BTreeSet;

use crate::scholar::markup::{is_minor, words};

pub struct Title {
    /// Its letters and digits. Titles that differ in case, spaces or punctuation share it.
    pub key: String,
    /// The key of what stands before a subtitle.
    main: String,
    distinct: BTreeSet<String>,
    /// In order, without words such as "of".
    pub telling: Vec<String>,
}

impl Title {
    pub fn new(title: &str) -> Self {
        let all = words(title);
        let subtitle = [": ", " (", " - ", " – "].into_iter().filter_map(|mark| title.find(mark)).min();
        Self {
            key: all.concat(),
            main: subtitle.map(|at| words(&title[..at]).concat()).unwrap_or_default(),
            telling: all.iter().filter(|word| !is_minor(word)).cloned().collect(),
            distinct: all.into_iter().collect(),
        }
    }

    /// The rule of Equation 1: `other` has 80% of this title's distinct words.
    pub fn is_mostly_in(&self, other: &Self) -> bool {
        let shared = self.distinct.intersection(&other.distinct).count();
        !self.key.is_empty() && (self.key == other.key || shared * 5 >= self.distinct.len() * 4)
    }

    /// Whether it is `other` with a subtitle.
    pub fn extends(&self, other: &Self) -> bool {
        !self.main.is_empty() && self.main == other.key
    }

    /// Whether two works are unlikely to share it, as they do "Editorial" or "Deep learning".
    pub fn is_distinctive(&self) -> bool {
        self.telling.len() >= 4
    }

    /// The share of their telling words that both have, from 0 to 1. Slips of typing and plurals do not count.
    pub fn likeness(&self, other: &Self) -> f64 {
        if self.key == other.key {
            return 1.0;
        }
        let shared = |a: &Self, b: &Self| a.telling.iter().filter(|a| b.telling.iter().any(|b| alike(a, b))).count();
        let likeness = (2 * shared(self, other).min(shared(other, self))) as f64
            / (self.telling.len() + other.telling.len()).max(1) as f64;
        let subtitled = self.extends(other) || other.extends(self);
        likeness.clamp(if subtitled { 0.7 } else { 0.0 }, 0.99)
    }
}

fn alike(a: &str, b: &str) -> bool {
    let (shorter, longer) = (a.len().min(b.len()), a.len().max(b.len()));
    let slips = if shorter >= 8 { 2 } else { 1 };
    let may_be = shorter >= 4 && longer - shorter <= slips && longer < 40 && a.as_bytes()[0] == b.as_bytes()[0];
    a == b || (may_be && strsim::osa_distance(a, b) <= slips)
}
