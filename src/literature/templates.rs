//! The prompts of a literature project.

use crate::runs::prompts::{BODY, Purpose};

/// The three tasks come first, in their order.
pub const PROMPTS: &[Purpose] = &[
    Purpose {
        name: "references",
        title: "Task 1 (references)",
        default: include_str!("prompts/references.txt"),
        required: &["title"],
        optional: &["keywords"],
    },
    Purpose {
        name: "abstract",
        title: "Task 2 (abstract)",
        default: include_str!("prompts/abstract.txt"),
        required: &["title"],
        optional: &["keywords", "words"],
    },
    Purpose {
        name: "review",
        title: "Task 3 (review)",
        default: include_str!("prompts/review.txt"),
        required: &["title"],
        optional: &["keywords", "abstract"],
    },
    KEY_POINTS,
    ENTAILMENT,
];

pub const KEY_POINTS: Purpose = Purpose {
    name: "key-points",
    title: "Extracting key points",
    default: include_str!("prompts/key_points.txt"),
    required: &[BODY],
    optional: &["title"],
};

pub const ENTAILMENT: Purpose = Purpose {
    name: "entailment",
    title: "Judging entailment",
    default: include_str!("prompts/entailment.txt"),
    required: &["premise", "hypothesis"],
    optional: &[],
};

#[cfg(test)]
mod tests {
    #[test]
    fn each_default_could_be_saved_as_an_edit() {
        super::PROMPTS.iter().for_each(|purpose| purpose.check(purpose.default).unwrap());
    }
}
