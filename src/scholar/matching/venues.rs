//! Whether two names are one journal's or conference's.

use std::sync::LazyLock;

use regex::Regex;

use crate::scholar::markup::{is_minor, words};

/// A line for each venue whose names no rule connects, parted by tabs.
static KNOWN: LazyLock<Vec<Vec<Form>>> = LazyLock::new(|| {
    include_str!("venues.tsv").lines().map(|line| line.split('\t').map(Form::new).collect()).collect()
});

const MEETINGS: [&str; 6] = ["conference", "conf", "symposium", "symp", "meeting", "congress"];
const MEETING_FILLERS: [&str; 5] = ["international", "int", "intl", "annual", "annu"];
const FILLERS: [&str; 12] = ["proceedings", "ieee", "acm", "cvf", "de", "der", "des", "du", "et", "fur", "la", "und"];
const PREPRINTS: [&str; 7] = ["arxiv", "corr", "biorxiv", "medrxiv", "chemrxiv", "ssrn", "preprint"];
const SERIES: [&str; 4] = [
    "PMLR",
    "Proceedings of Machine Learning Research",
    "Lecture Notes in Computer Science",
    "CEUR Workshop Proceedings",
];

pub struct Venue {
    whole: Form,
    /// What stands before a subtitle, a place or a date, if there is one.
    head: Option<Form>,
    /// As in "ICML 2023" or "(ICML)".
    acronyms: Vec<Form>,
    /// Its lines of `KNOWN`.
    known: Vec<usize>,
    /// A workshop or the like, which is not the conference that it is named after.
    is_side_track: bool,
    pub is_preprint: bool,
}

/// One way to name a venue.
struct Form {
    /// Those that tell venues apart.
    words: Vec<String>,
    /// Of these words, and of all but the minor ones.
    initials: [String; 2],
    is_meeting: bool,
}

pub fn is_meeting(name: &str) -> bool {
    let venue = Venue::new(name);
    let known = venue.known.iter().flat_map(|line| &KNOWN[*line]);
    venue.is_side_track || known.chain([&venue.whole]).any(|form| form.is_meeting)
}

impl Venue {
    pub fn new(name: &str) -> Self {
        static BREAK: LazyLock<Regex> = pattern!(r"[,:;(]| [-–—] ");
        static ACRONYM: LazyLock<Regex> =
            pattern!(r"([A-Z][A-Za-z]*[A-Z][A-Za-z-]*)(?: ?['’][0-9]{2}| (?:19|20)[0-9]{2}|\))");
        // The letter names a series. Its subtitle changes over the years.
        static SERIES_LETTER: LazyLock<Regex> = pattern!(r"[,:]? (?:Series|Ser\.?) ([A-Z])(?:[ ,.:].*)?$");
        let name = &*SERIES_LETTER.replace(name, " $1");
        let whole = Form::new(name);
        let head = BREAK.find(name).map(|found| Form::new(&name[..found.start()]));
        let acronyms = ACRONYM.captures_iter(name).map(|found| Form::new(&found[1]));
        let acronyms: Vec<Form> = acronyms.filter(|form| form.words != ["usa"] && form.words != ["uk"]).collect();
        let forms = || [&whole].into_iter().chain(&head).chain(&acronyms);
        let is_known = |names: &[Form]| names.iter().any(|name| forms().any(|form| form.spells(name)));
        let has = |some: &[&str]| whole.words.iter().any(|word| some.contains(&word.as_str()));
        Self {
            known: (0..KNOWN.len()).filter(|line| is_known(&KNOWN[*line])).collect(),
            is_side_track: has(&["workshop", "workshops", "findings", "companion"]),
            is_preprint: has(&PREPRINTS),
            whole,
            head,
            acronyms,
        }
    }

    /// A series of proceedings, which says nothing of the conference.
    pub fn is_series(&self) -> bool {
        static FORMS: LazyLock<[Form; 4]> = LazyLock::new(|| SERIES.map(Form::new));
        FORMS.iter().any(|series| series.spells(self.name()))
    }

    pub fn agrees(&self, other: &Self) -> bool {
        if self.is_preprint || other.is_preprint || self.is_side_track != other.is_side_track {
            return self.is_preprint && other.is_preprint;
        }
        if !self.known.is_empty() && !other.known.is_empty() {
            return self.known.iter().any(|line| other.known.contains(line));
        }
        // Journals that share the start of their names differ by the rest, and conferences only add a place.
        let meetings = self.whole.is_meeting && other.whole.is_meeting;
        (meetings && self.name().spells(other.name())) || self.is_in(other) || other.is_in(self)
    }

    fn name(&self) -> &Form {
        self.head.as_ref().unwrap_or(&self.whole)
    }

    fn is_in(&self, other: &Self) -> bool {
        let mut acronyms = [&self.whole].into_iter().chain(&self.acronyms);
        self.whole.spells(&other.whole)
            || self.whole.spells(other.name())
            || acronyms.any(|form| matches!(&form.words[..], [acronym] if other.goes_by(acronym)))
    }

    fn goes_by(&self, acronym: &String) -> bool {
        let in_name = self.whole.is_meeting && self.name().words.first() == Some(acronym);
        self.acronyms.iter().any(|form| form.words.first() == Some(acronym))
            || (acronym.len() > 2 && (in_name || self.name().initials.contains(acronym)))
    }
}

impl Form {
    fn new(name: &str) -> Self {
        let mut words = words(name);
        let is_meeting = words.iter().any(|word| MEETINGS.contains(&word.as_str()));
        // A closing "A" names a series.
        let series = words.pop_if(|last| last == "a");
        words.retain(|word| !is_minor(word) && !word.starts_with(|c: char| c.is_ascii_digit()) && !is_ordinal(word));
        words.extend(series);
        let initials = |words: &[String]| words.iter().filter_map(|word| word.chars().next()).collect();
        let all = initials(&words);
        // "Proc. ACM" opens many a name, but "J. ACM" and "Inf. Proc. Syst." need those words.
        let publisher = words.pop_if(|last| last == "acm" || last == "ieee");
        let opening = usize::from(words.len() > 1 && words[0] == "proc");
        words = words.split_off(opening);
        words.retain(|word| !FILLERS.contains(&word.as_str()) && (word != "proc" || publisher.is_none()));
        words.extend(publisher.filter(|_| !is_meeting));
        let initials = [all, initials(&words)];
        if is_meeting {
            words.retain(|word| !MEETINGS.contains(&word.as_str()) && !MEETING_FILLERS.contains(&word.as_str()));
        }
        Self { words, initials, is_meeting }
    }

    /// Word for word, either being abbreviated.
    fn spells(&self, other: &Self) -> bool {
        match (&self.words[..], &other.words[..]) {
            // Names of one word are not abbreviated.
            ([a], [b]) => a == b,
            ([.., a], [.., b]) if self.words.len() == other.words.len() && self.is_meeting == other.is_meeting => {
                let is_series = |word: &str| word.len() == 1 && word != "j";
                let mut pairs = self.words.iter().zip(&other.words);
                is_series(a) == is_series(b) && pairs.all(|(a, b)| abbreviates(a, b) || abbreviates(b, a))
            }
            _ => false,
        }
    }
}

/// By its start, or by contraction as in "Natl".
fn abbreviates(short: &str, long: &str) -> bool {
    let mut letters = long.chars();
    let ends = |word: &str| (word.chars().next(), word.chars().next_back());
    let may_contract = short.len() <= 5 && short.len() + 3 <= long.len() && ends(short) == ends(long);
    long.starts_with(short) || (may_contract && short.chars().all(|c| letters.any(|letter| letter == c)))
}

fn is_ordinal(word: &str) -> bool {
    const STEMS: [&str; 13] =
        ["four", "fif", "six", "seven", "eigh", "nin", "ten", "eleven", "twel", "thir", "twen", "for", "hundred"];
    let ending =
        |stem| word.strip_prefix(stem).is_some_and(|end| ["th", "fth", "teenth", "tieth", "ty"].contains(&end));
    matches!(word, "first" | "second" | "third") || STEMS.into_iter().any(ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(a: &str, b: &str) -> bool {
        let agrees = Venue::new(a).agrees(&Venue::new(b));
        assert_eq!(agrees, Venue::new(b).agrees(&Venue::new(a)));
        agrees
    }

    #[test]
    fn abbreviations_and_acronyms_agree() {
        for (a, b) in [
            ("N Engl J Med", "The New England Journal of Medicine"),
            ("Annu. Rev. Ecol. Evol. Syst.", "Annual Review of Ecology, Evolution, and Systematics"),
            ("J Natl Cancer Inst", "Journal of the National Cancer Institute"),
            ("Proc. Natl. Acad. Sci. U.S.A.", "PNAS"),
            ("JMLR", "J. Mach. Learn. Res."),
            ("Commun. ACM", "Communications of the ACM"),
            ("Proc. IEEE", "Proceedings of the IEEE"),
            ("Adv. Neural Inf. Proc. Syst.", "NeurIPS"),
            ("Phys. Rev. A", "Physical Review A"),
            ("J. R. Stat. Soc. B", "Journal of the Royal Statistical Society Series B: Statistical Methodology"),
            ("J. R. Stat. Soc. Ser. B", "Journal of the Royal Statistical Society: Series B (Methodological)"),
            ("Lancet", "Lancet (London, England)"),
            ("NIPS", "Advances in Neural Information Processing Systems 30: Annual Conference, Long Beach"),
            ("Proc. ICSE", "Proceedings of the Forty-First International Conference on Software Engineering"),
            ("Proc. IEEE Int. Conf. Data Eng.", "39th International Conference on Data Engineering, Anaheim, USA"),
            ("European Conference on Computer Vision", "Computer Vision – ECCV 2020"),
            ("arXiv preprint arXiv:1606.06565", "CoRR"),
        ] {
            assert!(agree(a, b), "{a} and {b}");
        }
    }

    #[test]
    fn neighbours_differ() {
        for (a, b) in [
            ("Nature", "Nature Communications"),
            ("Cell", "Cellulose"),
            ("JAMA", "JAMA Oncology"),
            ("Physical Review A", "Physical Review Applied"),
            ("Journal of Geophysical Research: Oceans", "Journal of Geophysical Research: Planets"),
            ("Mach. Learn.", "International Conference on Machine Learning"),
            ("ICML 2021 Workshop on Safety", "ICML"),
            ("ACL", "NAACL"),
            ("J. R. Stat. Soc. A", "Journal of the Royal Statistical Society: Series B"),
            ("ECCV", "International Conference on Computer Vision"),
        ] {
            assert!(!agree(a, b), "{a} and {b}");
        }
    }
}
