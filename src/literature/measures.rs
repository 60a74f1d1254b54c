//! What is measured, and by whom.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Task;

/// In the order of the tables' columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = LiteratureMetric)]
pub enum Metric {
    TitleFound,
    /// Equation 1.
    Real,
    RealFirstAuthor,
    Verified,
    FieldTitle,
    FieldAuthors,
    FieldJournal,
    FieldYear,
    FieldVolume,
    FieldFirstPage,
    FieldLastPage,
    OverlapTitle,
    Overlap,
    OverlapFirstAuthor,
    Cosine,
    /// The human abstract entails the generated one.
    Entail,
    EntailReverse,
    KeyPointRecall,
    Rouge1,
    Rouge2,
    #[serde(rename = "rougeL")]
    #[sqlx(rename = "rougeL")]
    RougeL,
}

impl Metric {
    pub const ACCURACIES: [Self; 4] = [Self::TitleFound, Self::Real, Self::RealFirstAuthor, Self::Verified];
    /// In the order of `scholar::Fields::named`.
    pub const FIELDS: [Self; 7] = [
        Self::FieldTitle,
        Self::FieldAuthors,
        Self::FieldJournal,
        Self::FieldYear,
        Self::FieldVolume,
        Self::FieldFirstPage,
        Self::FieldLastPage,
    ];
    pub const OVERLAPS: [Self; 3] = [Self::OverlapTitle, Self::Overlap, Self::OverlapFirstAuthor];
    pub const ROUGES: [Self; 3] = [Self::Rouge1, Self::Rouge2, Self::RougeL];

    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::TitleFound => "Title found",
            Self::Real => "Accuracy",
            Self::RealFirstAuthor => "Accuracy, first author",
            Self::Verified => "Verified",
            Self::FieldTitle => "Title",
            Self::FieldAuthors => "Authors",
            Self::FieldJournal => "Journal",
            Self::FieldYear => "Year",
            Self::FieldVolume => "Volume",
            Self::FieldFirstPage => "First page",
            Self::FieldLastPage => "Last page",
            Self::OverlapTitle => "Overlap by title",
            Self::Overlap => "Overlap",
            Self::OverlapFirstAuthor => "Overlap, first author",
            Self::Cosine => "Similarity",
            Self::Entail => "Entailment",
            Self::EntailReverse => "Reverse entailment",
            Self::KeyPointRecall => "Key-point recall",
            Self::Rouge1 => "ROUGE-1",
            Self::Rouge2 => "ROUGE-2",
            Self::RougeL => "ROUGE-L",
        }
    }

    /// Whether it comes from looking references up in an index.
    pub fn needs_index(self) -> bool {
        self <= Self::FieldLastPage
    }
}

/// Only scores of one measure are ever compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = LiteratureMeasure)]
pub struct Measure {
    pub task: Task,
    pub metric: Metric,
    /// The model or the indexes that gave the scores. Empty for ROUGE and overlap.
    pub scorer: String,
}

impl Measure {
    /// Such as `rouge1`, `entail_true` or `review_real_crossref`. Those of task 2 have no prefix.
    pub fn key(&self) -> String {
        let task = if self.task == Task::Abstract { "" } else { self.task.name() };
        let parts = [task.into(), self.metric.name(), self.scorer.to_lowercase().replace(' ', "_")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
    }

    pub fn full_title(&self) -> String {
        let field = if Metric::FIELDS.contains(&self.metric) { "field " } else { "" };
        format!("Task {}: {field}{}", self.task as u8 + 1, self.title())
    }

    /// Without the task.
    pub fn title(&self) -> String {
        match self.scorer.as_str() {
            "" => self.metric.title().into(),
            scorer => format!("{} ({scorer})", self.metric.title()),
        }
    }
}
