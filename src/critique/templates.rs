//! The prompts of a project of peer reviews. The two strategies of the paper start alike, so they share a cached paper.

use crate::runs::prompts::{BODY, Purpose};

macro_rules! text {
    ($($name:literal),*) => { concat!($(include_str!(concat!("prompts/", $name, ".txt"))),*) };
}

pub const LABELING_ALL: Purpose = Purpose {
    name: "labeling-all",
    title: "Labeling-All",
    default: text!("criteria", "materials", "labeling_all"),
    required: &[BODY, "review_text"],
    optional: &["paper_title", "author_rebuttals_text"],
};

pub const SELECT_DEFICIENT: Purpose = Purpose {
    name: "select-deficient",
    title: "Select-Deficient",
    default: text!("criteria", "materials", "select_deficient"),
    ..LABELING_ALL
};

pub const GROUNDED: Purpose = Purpose {
    name: "grounded",
    title: "Grounded",
    default: text!("criteria", "grounded"),
    required: &[BODY, "review_text", "segment_numbers"],
    optional: &["paper_title"],
};

pub const GENERATE: Purpose = Purpose {
    name: "generate",
    title: "Writing a review",
    default: text!("generate"),
    required: &[BODY],
    optional: &["paper_title", "review_guidelines", "review_example_1", "review_example_2"],
};

pub const REVIEWER_GUIDELINES: Purpose = Purpose {
    name: "reviewer-guidelines",
    title: "Guidelines for writing a review",
    default: text!("guidelines"),
    required: &[],
    optional: &[],
};

pub const ALL: &[Purpose] = &[LABELING_ALL, SELECT_DEFICIENT, GROUNDED, GENERATE, REVIEWER_GUIDELINES];

/// Reviews of an accepted and a rejected paper. Both papers and reviews are invented.
pub const EXAMPLES: [&str; 2] = [text!("example_accepted"), text!("example_rejected")];

#[cfg(test)]
mod tests {
    #[test]
    fn the_defaults_pass_the_check_of_an_edit() {
        super::ALL.iter().for_each(|purpose| purpose.check(purpose.default).unwrap());
    }
}
