//! Who wrote a review: a human or a named model. Scores and counts are also given for two groups of origins.

use std::collections::BTreeSet;

pub const HUMAN: &str = "human";
pub const GENERATED: &str = "generated";
pub const ALL: &str = "all";

/// Whether an origin is `group` or belongs to it.
pub fn covers(group: &str, origin: &str) -> bool {
    group == origin || group == ALL || group == GENERATED && origin != HUMAN
}

/// The origins present, then the groups that differ from each of them: narrowest first.
pub fn groups<'a>(origins: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut models: BTreeSet<&str> = origins.collect();
    let human = models.remove(HUMAN);
    let wider = [(models.len() > 1).then_some(GENERATED), (human && !models.is_empty()).then_some(ALL)];
    human.then_some(HUMAN).into_iter().chain(models).chain(wider.into_iter().flatten()).map(String::from).collect()
}
