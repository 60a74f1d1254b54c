//! What an annotator's label and an adjudicator's decision have in common.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::error::{Error, Result, limited};
use crate::text::counted;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Fine,
    Deficient,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    /// Null takes a verdict back.
    // Must be given, so that a misspelt key cannot clear a label.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    pub verdict: Option<Verdict>,
    /// The key of one of the project's error types.
    pub error_type: Option<String>,
    #[serde(default)]
    pub explanation: String,
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// It was carried over when a sentence was split or merged. Saving it again confirms it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub source: EvidenceSource,
    pub passage: Option<i32>,
    pub page: Option<i32>,
    pub quote: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceSource {
    Paper,
    Rebuttal,
    MetaReview,
    Pdf,
}

impl Judgement {
    pub fn deficient(&self) -> bool {
        self.verdict == Some(Verdict::Deficient)
    }

    /// Whether two judgements say the same. Wording never makes a dispute.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.verdict, &self.error_type) == (other.verdict, &other.error_type)
    }

    /// Refuses what cannot be saved. An unfinished judgement can.
    pub fn check(&self) -> Result<()> {
        if !self.deficient() && (self.error_type.is_some() || !self.explanation.is_empty() || !self.evidence.is_empty())
        {
            return Err(Error::invalid("Only a deficient sentence has an error type, an explanation or evidence."));
        }
        if self.evidence.len() > 20 {
            return Err(Error::invalid("A label holds at most 20 quotations."));
        }
        self.evidence.iter().try_for_each(|evidence| limited("quotation", &evidence.quote, 2000).map(drop))?;
        limited("explanation", &self.explanation, 10_000).map(drop)
    }

    /// What it still lacks.
    pub fn missing(&self) -> Option<&'static str> {
        match self.verdict {
            None => Some("verdict"),
            Some(_) if self.unconfirmed => Some("confirmation"),
            Some(Verdict::Fine) => None,
            Some(Verdict::Deficient) if self.error_type.is_none() => Some("error_type"),
            Some(Verdict::Deficient) => self.explanation.trim().is_empty().then_some("explanation"),
        }
    }
}

/// Refuses with the list of segments and what each lacks, unless there are none.
pub fn require_complete(gaps: Vec<(Uuid, &str)>) -> Result<()> {
    if gaps.is_empty() {
        return Ok(());
    }
    let message = format!("Not finished yet: {} left to complete.", counted(gaps.len(), "sentence"));
    let segments: Vec<_> =
        gaps.iter().map(|(segment, missing)| json!({"segment": segment, "missing": missing})).collect();
    Err(Error::Incomplete { message, details: json!({ "segments": segments }) })
}
