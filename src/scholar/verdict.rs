//! What is said of a reference, given the records that were found for it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::matching::{Comparison, Outcome, Profile};
use super::{Index, Reference};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReferenceVerdict)]
pub enum Verdict {
    /// Every given field that the index also holds agrees.
    Verified,
    /// The work exists, and some fields differ.
    WrongDetails,
    /// Not in the indexes that answered. That does not make it fake.
    NotFound,
    /// A look-up failed. It counts neither as real nor as false.
    Unchecked,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Verified, Self::WrongDetails, Self::NotFound, Self::Unchecked];

    pub fn label(self) -> &'static str {
        ["verified", "wrong details", "not found", "unchecked"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FieldStatus)]
pub enum Status {
    Agrees,
    Differs,
    /// Given, with nothing in the index to hold it against.
    Unconfirmed,
    NotGiven,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ReferenceField)]
pub struct Field {
    /// Beside the matched record.
    pub status: Status,
    /// By the paper's rules, beside the candidate with the most matching fields. That may be another work.
    pub matches: bool,
    pub cited: Option<String>,
    /// The matched record's value.
    pub found: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ReferenceFields)]
pub struct Fields {
    pub title: Field,
    pub authors: Field,
    pub journal: Field,
    pub year: Field,
    pub volume: Field,
    pub first_page: Field,
    pub last_page: Field,
    /// No part of Equation 1.
    pub doi: Field,
}

impl Fields {
    /// Each field with its name for people.
    pub fn named(&self) -> [(&'static str, &Field); 8] {
        [
            ("title", &self.title),
            ("authors", &self.authors),
            ("journal", &self.journal),
            ("year", &self.year),
            ("volume", &self.volume),
            ("first page", &self.first_page),
            ("last page", &self.last_page),
            ("DOI", &self.doi),
        ]
    }
}

/// A record of an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = IndexedWork)]
pub struct Work {
    /// Absent for a record of a given list, whose id is its position from 0.
    pub index: Option<Index>,
    pub id: String,
    #[serde(flatten)]
    pub reference: Reference,
}

/// Why an index did not answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = IndexFailure)]
pub struct Failure {
    pub index: Index,
    pub message: String,
    /// For how many seconds the index takes no more calls, if its budget is spent.
    pub pause_seconds: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ReferenceCheck)]
pub struct Check {
    pub verdict: Verdict,
    /// Equation 1. Like the next two, it is null where an index that failed could change it.
    pub real: Option<bool>,
    /// Equation 1 with the first author alone.
    pub real_first_author: Option<bool>,
    /// Whether some candidate's title matches by the paper's rule.
    pub title_found: Option<bool>,
    /// Null when unchecked.
    pub fields: Option<Fields>,
    #[serde(rename = "match")]
    pub matched: Option<Work>,
    /// Those that answered. Once one verifies a reference, the rest are not asked.
    pub indexes: Vec<Index>,
    pub failures: Vec<Failure>,
}

/// What the indexes have said of one reference so far.
#[derive(Default)]
pub(super) struct Evidence {
    /// Found by title or by first author. Equation 1 sees only these: an invented DOI often leads to a neighbour in
    /// the same journal, year and volume, which it would pass.
    pub searched: Vec<Work>,
    pub by_doi: Vec<Work>,
    pub answered: Vec<Index>,
    pub failures: Vec<Failure>,
}

/// Checks a reference against a list of records, such as an article's own references.
pub fn check_against(reference: &Reference, records: &[Reference]) -> Check {
    let work = |(at, record): (usize, &Reference)| Work { index: None, id: at.to_string(), reference: record.clone() };
    Evidence { searched: records.iter().enumerate().map(work).collect(), ..Evidence::default() }.weigh(reference)
}

impl Evidence {
    pub fn weigh(&self, reference: &Reference) -> Check {
        let cited = Profile::new(reference);
        let compare = |work: &Work| Comparison::new(&cited, &Profile::new(&work.reference));
        let all: Vec<_> = self.searched.iter().chain(&self.by_doi).map(|work| (work, compare(work))).collect();
        let candidates = || all[..self.searched.len()].iter().map(|(_, comparison)| comparison);
        let same = all.iter().filter(|(_, comparison)| comparison.is_same_work());
        let matched = same.min_by(|(_, a), (_, b)| b.closeness().total_cmp(&a.closeness()));

        let (indexes, failures) = (self.answered.clone(), self.failures.clone());
        if matched.is_none() && !failures.is_empty() {
            return Check::unchecked(indexes, failures);
        }

        let nothing = Reference::default();
        let unmatched = Comparison::new(&cited, &Profile::new(&nothing));
        let (held, comparison) = matched.map_or((&nothing, &unmatched), |(work, found)| (&work.reference, found));
        let best = candidates().max_by_key(|found| (found.matches(), found.title.matches, found.is_same_work()));
        let mut fields = fields(reference, held, comparison, best.unwrap_or(&unmatched));
        let owner = all.iter().find(|(_, other)| other.doi.agrees() && !other.is_same_work());
        if let Some((owner, _)) = owner.filter(|_| !comparison.doi.agrees()) {
            let title = owner.reference.title.as_deref().unwrap_or_default();
            (fields.doi.status, fields.doi.note) = (Status::Differs, Some(format!("It is the DOI of “{title}”.")));
        }
        let verdict = match matched {
            None => Verdict::NotFound,
            Some(_) if fields.named().iter().any(|(_, field)| field.status == Status::Differs) => Verdict::WrongDetails,
            Some(_) => Verdict::Verified,
        };
        let any = |holds: fn(&Comparison) -> bool| {
            Some(candidates().any(holds)).filter(|holds| *holds || failures.is_empty())
        };
        Check {
            verdict,
            real: any(|found| found.is_real(found.authors.matches)),
            real_first_author: any(|found| found.is_real(found.first_author_matches)),
            title_found: any(|found| found.title.matches),
            fields: Some(fields),
            matched: matched.map(|(work, _)| (*work).clone()),
            indexes,
            failures,
        }
    }
}

fn fields(cited: &Reference, held: &Reference, matched: &Comparison, best: &Comparison) -> Fields {
    let field = |outcome: fn(&Comparison) -> Outcome, value: fn(&Reference) -> Option<String>| Field {
        status: outcome(matched).status,
        matches: outcome(best).matches,
        cited: value(cited),
        found: value(held),
        note: outcome(matched).note.map(String::from),
    };
    Fields {
        title: field(|of| of.title, |of| of.title.clone()),
        authors: field(|of| of.authors, Reference::author_list),
        journal: field(|of| of.journal, |of| of.journal.clone()),
        year: field(|of| of.year, |of| of.year.map(|year| year.to_string())),
        volume: field(|of| of.volume, |of| of.volume.clone()),
        first_page: field(|of| of.first_page, |of| of.first_page.clone()),
        last_page: field(|of| of.last_page, |of| of.last_page.clone()),
        doi: field(|of| of.doi, |of| of.doi.clone()),
    }
}

impl Check {
    pub(super) fn unchecked(indexes: Vec<Index>, failures: Vec<Failure>) -> Self {
        let (real, real_first_author, title_found, fields, matched) = Default::default();
        Self { verdict: Verdict::Unchecked, real, real_first_author, title_found, fields, matched, indexes, failures }
    }

    /// Nothing differs, but the index could not confirm all that is cited.
    pub fn is_partly_confirmed(&self) -> bool {
        let mut fields = self.fields.iter().flat_map(Fields::named);
        self.verdict == Verdict::Verified && fields.any(|(_, field)| field.status == Status::Unconfirmed)
    }

    /// The verdict, for people.
    pub fn label(&self) -> &'static str {
        if self.is_partly_confirmed() { "partly confirmed" } else { self.verdict.label() }
    }

    /// How long to wait before checking again, if an index's budget is spent.
    pub fn pause(&self) -> Option<Duration> {
        self.failures.iter().filter_map(|failure| failure.pause_seconds).max().map(Duration::from_secs)
    }

    /// Whether asking further could change nothing.
    pub(super) fn is_settled(&self) -> bool {
        let can_be_real =
            self.fields.iter().flat_map(Fields::named).filter(|(_, field)| field.cited.is_some()).count() > 1;
        self.verdict == Verdict::Verified && (self.real == Some(true) || !can_be_real)
    }

    /// The reference with the record's values where it differs or gives none.
    pub fn corrected(&self, cited: &Reference) -> Option<Reference> {
        let (fields, held) = (self.fields.as_ref()?, &self.matched.as_ref()?.reference);
        // The volume and pages of a published work do not complete a citation of its preprint.
        let same_version = fields.journal.status != Status::Unconfirmed || held.journal.is_none();
        let source = |field: &Field| match field.status {
            Status::Differs => held,
            Status::NotGiven if same_version => held,
            _ => cited,
        };
        Some(Reference {
            title: source(&fields.title).title.clone(),
            authors: source(&fields.authors).authors.clone(),
            et_al: source(&fields.authors).et_al,
            year: source(&fields.year).year,
            journal: source(&fields.journal).journal.clone(),
            volume: source(&fields.volume).volume.clone(),
            first_page: source(&fields.first_page).first_page.clone(),
            last_page: source(&fields.last_page).last_page.clone(),
            doi: source(&fields.doi).doi.clone(),
        })
    }
}
