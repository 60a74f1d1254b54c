//! What can be analysed, and on which papers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::encoders::{DEFAULT_BERTSCORE, DEFAULT_EMBEDDER, DEFAULT_NLI};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[schema(as = AnalysisTopic)]
pub enum Topic {
    #[default]
    ErrorTypes,
    Sections,
    Recommendations,
    Diversity,
    Similarity,
    Strengths,
}

impl Topic {
    pub const ALL: [Self; 6] =
        [Self::ErrorTypes, Self::Sections, Self::Recommendations, Self::Diversity, Self::Similarity, Self::Strengths];

    fn words(self) -> [&'static str; 3] {
        match self {
            Self::ErrorTypes => ["error-types", "Error types", "Which faults do people make, and which do models?"],
            Self::Sections => ["sections", "Faults by section", "In which parts of a review are sentences deficient?"],
            Self::Recommendations => {
                ["recommendations", "Recommendations", "Do reviewers score accepted papers higher than rejected ones?"]
            }
            Self::Diversity => {
                ["diversity", "Diversity", "Is a review written for its paper, or could it be of any paper?"]
            }
            Self::Similarity => ["similarity", "Similarity", "How much alike are two reviews of the same paper?"],
            Self::Strengths => [
                "strengths",
                "Strengths",
                "Does praise only repeat the paper's claims, and do human reviewers dispute it?",
            ],
        }
    }

    pub fn name(self) -> &'static str {
        self.words()[0]
    }

    pub fn title(self) -> &'static str {
        self.words()[1]
    }

    pub fn question(self) -> &'static str {
        self.words()[2]
    }

    /// Why it has no figures.
    pub fn lack(self) -> &'static str {
        match self {
            Self::ErrorTypes => "The gold of these papers has no deficient sentence yet.",
            Self::Sections => "None of these papers has gold yet.",
            Self::Recommendations => "No review has a number as its recommendation or rating.",
            Self::Diversity => "There are no reviews.",
            Self::Similarity => "No paper has two reviews.",
            Self::Strengths => {
                "No review has a section of strengths, with a paper or a human review to hold it against."
            }
        }
    }

    /// Those that any researcher may have the worker download. The first is the default.
    pub fn models(self) -> &'static [&'static str] {
        match self {
            Self::Diversity => &[DEFAULT_EMBEDDER],
            Self::Similarity => &[DEFAULT_BERTSCORE, "facebook/bart-large-mnli", "distilbert/distilbert-base-uncased"],
            Self::Strengths => &[DEFAULT_NLI, "facebook/bart-large-mnli"],
            Self::ErrorTypes | Self::Sections | Self::Recommendations => &[],
        }
    }

    pub fn needs_model(self) -> bool {
        !self.models().is_empty()
    }

    /// The most papers behind one number of a run.
    pub fn default_papers(self) -> usize {
        if self == Self::Diversity { 500 } else { 100 }
    }

    pub fn uses_gold(self) -> bool {
        matches!(self, Self::ErrorTypes | Self::Sections)
    }

    /// Whether its figures have accepted and rejected papers side by side, so that no decision is chosen.
    pub fn compares_decisions(self) -> bool {
        matches!(self, Self::Recommendations | Self::Strengths)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[schema(as = AnalysisDecision)]
pub enum Decision {
    #[default]
    All,
    Accepted,
    Rejected,
}

impl Decision {
    pub const ALL: [Self; 3] = [Self::All, Self::Accepted, Self::Rejected];

    pub fn name(self) -> &'static str {
        ["all", "accepted", "rejected"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["All papers", "Accepted papers", "Rejected papers"][self as usize]
    }

    pub(super) fn covers(self, outcome: &Option<String>) -> bool {
        self == Self::All || outcome.as_deref() == Some(self.name())
    }
}

/// A review without regard to its sections.
pub const FULL: &str = "full";
/// The whole, and the sections of `text::sections`.
pub const PARTS: [(&str, &str); 8] = [
    (FULL, "Whole review"),
    ("summary", "Summary"),
    ("strengths", "Strengths"),
    ("weaknesses", "Weaknesses"),
    ("clarity", "Clarity"),
    ("questions", "Questions"),
    ("conclusion", "Conclusion"),
    ("other", "Other"),
];
