//! Whether two names are one person's.

use crate::scholar::authors::{is_initials, is_particle, is_suffix};
use crate::scholar::markup::words;

/// Short forms that are not the start of the name.
const NICKNAMES: [(&str, &str); 22] = [
    ("andy", "andrew"),
    ("bill", "william"),
    ("bob", "robert"),
    ("charlie", "charles"),
    ("dave", "david"),
    ("dick", "richard"),
    ("jake", "jacob"),
    ("jim", "james"),
    ("joe", "joseph"),
    ("kate", "katherine"),
    ("katie", "katherine"),
    ("larry", "lawrence"),
    ("liz", "elizabeth"),
    ("mike", "michael"),
    ("nick", "nicholas"),
    ("nick", "nicolas"),
    ("rick", "richard"),
    ("sasha", "alexander"),
    ("steve", "stephen"),
    ("ted", "edward"),
    ("tom", "thomas"),
    ("tony", "anthony"),
];

/// A name, in each way that it can be read. The first reading is the likeliest.
pub struct Name(Vec<Reading>);

struct Reading {
    /// Words, and initials as single letters.
    given: Vec<String>,
    family: Vec<String>,
}

impl Name {
    pub fn new(name: &str) -> Self {
        let mut readings = readings(name);
        if name.contains(['ä', 'ö', 'ü', 'ø', 'Ä', 'Ö', 'Ü']) {
            let spelled = name.replace(['ä', 'Ä'], "ae").replace(['ö', 'ø', 'Ö'], "oe").replace(['ü', 'Ü'], "ue");
            readings.extend(self::readings(&spelled));
        }
        Self(readings)
    }

    /// The end of the surname and the first initial, which indexes are searched by.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let key = |reading: &Reading| Some(format!("{} {}", reading.family.last()?, reading.initial().unwrap_or(' ')));
        self.0.iter().filter_map(key)
    }

    /// Given names first, without accents or punctuation.
    pub fn query(&self) -> String {
        [self.0[0].given.join(" "), self.0[0].family.join(" ")].join(" ").trim().into()
    }

    /// The rule of Equation 1: the surname and the first initial.
    pub fn resembles(&self, other: &Self) -> bool {
        self.any_reading(other, |a, b| a.initial().zip(b.initial()).is_none_or(|(a, b)| a == b))
    }

    /// Given names that are written out must fit too.
    pub fn agrees(&self, other: &Self) -> bool {
        self.any_reading(other, |a, b| same_given(&a.given, &b.given) || same_given(&b.given, &a.given))
    }

    fn any_reading(&self, other: &Self, given: impl Fn(&Reading, &Reading) -> bool) -> bool {
        let fits = |a: &Reading, b: &Reading| (a.has_family(b) || b.has_family(a)) && given(a, b);
        self.0.iter().any(|a| fits(a, &other.0[0])) || other.0[1..].iter().any(|b| fits(&self.0[0], b))
    }
}

impl Reading {
    fn initial(&self) -> Option<char> {
        self.given.first()?.chars().next()
    }

    /// Where a surname of several words starts is a guess, and some people are cited by a part of theirs.
    fn has_family(&self, other: &Self) -> bool {
        let in_mine = |word| self.given.iter().skip(1).chain(&self.family).any(|mine| mine == word);
        other.family.last().is_some_and(|word| word.len() > 1 && in_mine(word))
            || letters(&self.family).eq(letters(&other.family))
    }
}

fn letters(words: &[String]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.bytes())
}

fn readings(name: &str) -> Vec<Reading> {
    let has_lower_case = name.contains(char::is_lowercase);
    let given_words = |parts: &[&str]| -> Vec<String> {
        let spell = |part: &&str| match is_initials(part) && (has_lower_case || part.len() < 3) {
            true => words(part).concat().chars().map(String::from).collect(),
            false => words(part),
        };
        parts.iter().flat_map(spell).collect()
    };
    let reading =
        |given: &[&str], family: &[&str]| Reading { given: given_words(given), family: words(&family.join(" ")) };
    let (before, after) = name.split_once(',').unwrap_or((name, ""));
    let [before, after] = [before, after].map(|text| -> Vec<&str> {
        text.split([' ', ',']).flat_map(|part| part.split_inclusive('.')).filter(|part| !is_suffix(part)).collect()
    });
    let (given, family) = if after.is_empty() {
        let particles = before.iter().skip(1).rev().skip(1).take_while(|part| is_particle(part)).count();
        before.split_at(before.len().saturating_sub(1 + particles))
    } else {
        (&after[..], &before[..])
    };
    let mut readings = vec![reading(given, family)];
    // Many write their family name first.
    match given {
        [first, middle @ ..] if after.is_empty() && !is_initials(first) => {
            readings.push(reading(&[middle, family].concat(), &[first]));
        }
        [only] if !is_initials(only) => readings.push(reading(family, given)),
        _ => {}
    }
    readings
}

/// Whether `short` can stand for `long`, whose bearer may go by a middle name.
fn same_given(short: &[String], long: &[String]) -> bool {
    let (Some(first), Some(other)) = (short.first(), long.first()) else { return true };
    let shortens = |long: &String| long.starts_with(first.as_str()) || NICKNAMES.contains(&(first, long));
    let respelled = first.len().min(other.len()) > 5 && first[..].chars().next() == other.chars().next();
    shortens(other)
        || (first.len() > 1 && long.iter().any(shortens))
        || (other.len() == 1 && long.get(1).is_some_and(shortens) && long[1].len() > 1)
        || (respelled && strsim::osa_distance(first, other) == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_person_under_many_spellings() {
        for (a, b) in [
            ("Hinton, G. E.", "Geoffrey Hinton"),
            ("J.R.R. Tolkien", "Tolkien, John Ronald"),
            ("van der Maaten, L.", "Laurens Van Der Maaten"),
            ("Maaten, Laurens van der", "Laurens van der Maaten"),
            ("DeVries, A.", "Annelou de Vries"),
            ("Schoelkopf, B.", "Bernhard Schölkopf"),
            ("Bernhard Scholkopf", "Bernhard Schölkopf"),
            ("Yan Jianbing", "Jianbing Yan"),
            ("Ming-Wei Chang", "Mingwei Chang"),
            ("Tom Griffiths", "Thomas L. Griffiths"),
            ("Dale Abel", "E. Dale Abel"),
            ("García Márquez, G.", "Gabriel Garcia-Marquez"),
            ("Vaswani", "ASHISH VASWANI"),
        ] {
            assert!(Name::new(a).agrees(&Name::new(b)) && Name::new(b).agrees(&Name::new(a)), "{a} and {b}");
        }
    }

    #[test]
    fn equation_1_asks_only_for_the_initial() {
        let (yining, yuxin) = (Name::new("Yining Wang"), Name::new("Yuxin Wang"));
        assert!(yining.resembles(&yuxin) && !yining.agrees(&yuxin));
        for (a, b) in [("Wang, X.", "Yuxin Wang"), ("Yu Xue", "Yu Xu"), ("Wei Li", "Wei Liu")] {
            assert!(!Name::new(a).resembles(&Name::new(b)) && !Name::new(a).agrees(&Name::new(b)), "{a} and {b}");
        }
    }
}
