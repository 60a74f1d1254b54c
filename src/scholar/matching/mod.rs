//! Compares a citation with one record: field by field, by the paper's rules and by ours, and as a whole.

mod names;
mod titles;
mod venues;

pub use self::names::Name;
pub use self::titles::Title;
use self::venues::Venue;
pub use self::venues::is_meeting;
use super::numbers::{is_preprint_doi, page_key, volume_key};
use super::{Reference, Status};

/// A reference in the forms that are compared.
pub struct Profile<'a> {
    pub reference: &'a Reference,
    title: Option<Title>,
    authors: Vec<Name>,
    venue: Option<Venue>,
}

impl<'a> Profile<'a> {
    pub fn new(reference: &'a Reference) -> Self {
        Self {
            reference,
            title: reference.title.as_deref().map(Title::new),
            authors: reference.authors.iter().map(|name| Name::new(name)).collect(),
            venue: reference.journal.as_deref().map(Venue::new),
        }
    }
}

/// One field of a citation, beside a record's.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub status: Status,
    /// By the paper's rules.
    pub matches: bool,
    pub note: Option<&'static str>,
}

impl Outcome {
    fn of<T>(cited: Option<T>, held: Option<T>, same: impl FnOnce(T, T) -> bool) -> Self {
        let status = match (cited, held) {
            (None, _) => Status::NotGiven,
            (_, None) => Status::Unconfirmed,
            (Some(cited), Some(held)) => [Status::Differs, Status::Agrees][usize::from(same(cited, held))],
        };
        Self { status, matches: status == Status::Agrees, note: None }
    }

    /// A difference with an innocent cause is no proof of a mistake.
    fn excuse(&mut self, applies: bool, note: &'static str) {
        if self.differs() && applies {
            (self.status, self.note) = (Status::Unconfirmed, Some(note));
        }
    }

    pub fn agrees(self) -> bool {
        self.status == Status::Agrees
    }

    pub fn differs(self) -> bool {
        self.status == Status::Differs
    }
}

pub struct Comparison {
    pub title: Outcome,
    pub authors: Outcome,
    pub journal: Outcome,
    pub year: Outcome,
    pub volume: Outcome,
    pub first_page: Outcome,
    pub last_page: Outcome,
    pub doi: Outcome,
    pub first_author_matches: bool,
    title_likeness: f64,
    distinctive_title: bool,
    /// The share of the shorter list of authors that is in the other, if both are given.
    shared_authors: Option<f64>,
}

impl Comparison {
    pub fn new(cited: &Profile, held: &Profile) -> Self {
        let (ours, theirs) = (cited.reference, held.reference);
        let by_key = |ours: &Option<String>, theirs: &Option<String>, key: fn(&str) -> String| {
            Outcome::of(ours.as_deref(), theirs.as_deref(), |a, b| key(a) == key(b))
        };
        let titles = cited.title.as_ref().zip(held.title.as_ref());
        let listed: Vec<bool> =
            cited.authors.iter().map(|name| held.authors.iter().any(|other| name.resembles(other))).collect();
        let fewer = cited.authors.len().min(held.authors.len());
        let mut comparison = Self {
            title: Outcome {
                matches: titles.is_some_and(|(a, b)| a.is_mostly_in(b)),
                ..Outcome::of(cited.title.as_ref(), held.title.as_ref(), |a, b| a.key == b.key)
            },
            authors: Outcome { matches: fewer > 0 && !listed.contains(&false), ..compare_authors(cited, held) },
            journal: Outcome::of(cited.venue.as_ref(), held.venue.as_ref(), Venue::agrees),
            year: Outcome::of(ours.year, theirs.year, |a, b| a == b),
            volume: by_key(&ours.volume, &theirs.volume, volume_key),
            first_page: by_key(&ours.first_page, &theirs.first_page, page_key),
            last_page: by_key(&ours.last_page, &theirs.last_page, page_key),
            doi: by_key(&ours.doi, &theirs.doi, str::to_lowercase),
            first_author_matches: listed.first() == Some(&true),
            title_likeness: titles.map_or(0.0, |(a, b)| a.likeness(b)),
            distinctive_title: cited.title.as_ref().is_some_and(Title::is_distinctive),
            shared_authors: (fewer > 0)
                .then(|| listed.iter().filter(|listed| **listed).count().min(fewer) as f64 / fewer as f64),
        };
        comparison.excuse(cited, held);
        comparison
    }

    fn excuse(&mut self, cited: &Profile, held: &Profile) {
        let (ours, theirs) = (cited.reference, held.reference);
        let subtitled = cited.title.as_ref().zip(held.title.as_ref()).is_some_and(|(a, b)| a.extends(b));
        self.title.excuse(subtitled, "The index has no subtitle.");

        let [cites_preprint, holds_preprint] = [cited, held].map(|of| of.venue.as_ref().is_some_and(|v| v.is_preprint));
        let years_later = theirs.year.zip(ours.year).map_or(0, |(held, cited)| held.saturating_sub(cited));
        let published = "The preprint is cited, and the index has the published work.";
        self.journal.excuse(cites_preprint, published);
        self.volume.excuse(cites_preprint, published);
        self.year.excuse(cites_preprint && !holds_preprint && (1..=2).contains(&years_later), published);
        if holds_preprint && self.journal.differs() {
            self.journal.note = Some("The index has only a preprint. It may have been published since.");
        }
        let in_series = [cited, held].iter().any(|of| of.venue.as_ref().is_some_and(Venue::is_series));
        self.journal.excuse(in_series, "A series of proceedings does not name the conference.");
        let placed = self.volume.agrees() && self.first_page.agrees();
        self.year.excuse(placed && years_later == -1, "The index may give the year in which it went online.");

        let [cited_doi, held_doi] = [ours, theirs].map(|of| of.doi.as_deref().is_some_and(is_preprint_doi));
        self.doi.excuse(cited_doi != held_doi, "One DOI is the preprint's, and the other the published work's.");
    }

    pub fn outcomes(&self) -> [Outcome; 8] {
        [self.title, self.authors, self.journal, self.year, self.volume, self.first_page, self.last_page, self.doi]
    }

    /// How many of the paper's fields match, besides the title and the authors.
    fn other_matches(&self) -> usize {
        self.outcomes()[2..7].iter().filter(|outcome| outcome.matches).count()
    }

    /// The paper's best candidate has the most.
    pub fn matches(&self) -> usize {
        usize::from(self.title.matches) + usize::from(self.authors.matches) + self.other_matches()
    }

    /// Equation 1, given whether the authors match.
    pub fn is_real(&self, authors_match: bool) -> bool {
        usize::from(authors_match) + self.other_matches() >= if self.title.matches { 1 } else { 3 }
    }

    /// Whether the record is the work that is meant. The less alike the titles, the more else must agree, since the
    /// same people write on one subject for years.
    pub fn is_same_work(&self) -> bool {
        let likeness = self.title_likeness;
        let same_people = self.shared_authors.is_some_and(|share| share >= 0.5);
        let other_people = self.shared_authors == Some(0.0);
        let same_occasion = self.year.agrees() && !self.journal.differs();
        let other_occasion = self.year.differs() && self.journal.differs();
        let same_place = self.volume.agrees() && self.first_page.agrees() && !self.journal.differs();
        if self.doi.agrees() && (likeness >= 0.5 || same_people || self.title.status == Status::NotGiven) {
            return true;
        }
        match likeness {
            1.0.. if self.distinctive_title || self.shared_authors.is_none() => true,
            1.0.. => {
                same_people || self.first_author_matches || same_occasion && (!other_people || self.journal.agrees())
            }
            0.8.. if same_people => !other_occasion,
            0.8.. => self.distinctive_title && same_occasion,
            0.5.. if same_people && same_occasion => true,
            _ => same_people && same_place,
        }
    }

    /// Orders the records that could be the work: its versions, and the issues of a column.
    pub fn closeness(&self) -> f64 {
        let count = |wanted: fn(Outcome) -> bool| self.outcomes().into_iter().filter(|of| wanted(*of)).count() as f64;
        let (agreeing, differing) = (count(Outcome::agrees), count(Outcome::differs));
        let flawless = if differing == 0.0 { 100.0 } else { 0.0 };
        flawless + 4.0 * self.title_likeness + 3.0 * self.shared_authors.unwrap_or(0.5) + agreeing - differing / 2.0
    }
}

/// The same people in the same order, as far as both lists go.
fn compare_authors(cited: &Profile, held: &Profile) -> Outcome {
    let [ours, theirs] = [cited, held].map(|of| Some(&of.authors).filter(|names| !names.is_empty()));
    let mut note = None;
    let outcome = Outcome::of(ours, theirs, |ours, theirs| {
        let in_order = ours.iter().zip(theirs).all(|(a, b)| a.agrees(b));
        let too_few = ours.len() < theirs.len() && !cited.reference.et_al;
        let too_many = ours.len() > theirs.len() && !held.reference.et_al;
        if in_order && !too_few && !too_many {
            return true;
        }
        if ours.iter().all(|a| theirs.iter().any(|b| a.agrees(b))) && !too_many {
            note = Some(if too_few { "Authors are left out." } else { "The order differs." });
        }
        false
    });
    Outcome { note, ..outcome }
}
