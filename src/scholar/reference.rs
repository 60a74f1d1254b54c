//! A citation, or an index's record of a work.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::markup::plain;
use super::{authors, citation, numbers};
use crate::text::keys::folded;
use crate::text::tables::whole_number;

/// A longer list is cut, and ends in "et al."
pub const MOST_AUTHORS: usize = 100;
const LONGEST_FIELD: usize = 1000;

/// The folded names that a field goes by, the best first.
const TITLE: &[&str] = &["title", "articletitle", "papertitle", "documenttitle", "titles"];
const AUTHORS: &[&str] = &["authors", "author", "authorfullnames", "authornames", "authorlist", "firstauthor"];
const YEAR: &[&str] = &["year", "publicationyear", "pubyear", "years", "yr", "issued", "date", "publicationdate"];
const JOURNAL: &[&str] = &[
    "journal",
    "journaltitle",
    "journalname",
    "booktitle",
    "containertitle",
    "venue",
    "conference",
    "publicationtitle",
    "sourcetitle",
    "journalbook",
    "journals",
];
const VOLUME: &[&str] = &["volume", "volumes", "vol"];
const FIRST_PAGE: &[&str] = &["firstpage", "startpage", "pagestart", "pages", "page", "pagerange"];
const LAST_PAGE: &[&str] = &["lastpage", "endpage", "pageend"];
const DOI: &[&str] = &["doi", "url"];
const CITATION: &[&str] = &["citation", "reference", "unstructured", "raw", "text"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reference {
    pub title: Option<String>,
    /// Each as "Given Family" or "Family, Given".
    pub authors: Vec<String>,
    /// Whether the list leaves authors out.
    pub et_al: bool,
    pub year: Option<i32>,
    /// The journal, conference or book.
    pub journal: Option<String>,
    pub volume: Option<String>,
    pub first_page: Option<String>,
    pub last_page: Option<String>,
    pub doi: Option<String>,
}

impl Reference {
    /// Reads an object, however its keys are cased or spelled, or a citation in a string. What cannot be read is left out.
    pub fn from_json(value: &Value) -> Self {
        let object = match value {
            Value::Object(object) => object,
            Value::String(text) => return Self::parse_citation(text),
            _ => return Self::default(),
        };
        let values: HashMap<String, &Value> = object.iter().map(|(key, value)| (folded(key), value)).collect();
        let under = |names: &'static [&str]| names.iter().filter_map(|name| values.get(*name).copied());
        let field = |names| under(names).find_map(text);
        let (authors, et_al) =
            under(AUTHORS).map(authors::from_json).find(|(names, _)| !names.is_empty()).unwrap_or_default();
        let (first_page, range_end) = field(FIRST_PAGE).map(|pages| numbers::pages(&pages)).unwrap_or_default();
        let (first_page, last_page) = match field(LAST_PAGE).map(|pages| numbers::pages(&pages)) {
            Some((start, Some(end))) => (first_page.or(start), Some(end)),
            Some((Some(end), None)) => (first_page, Some(end)),
            _ => (first_page, range_end),
        };
        let reference = Self {
            title: field(TITLE),
            authors,
            et_al: et_al || values.get("etal").is_some_and(|value| **value == true),
            year: under(YEAR).find_map(|value| numbers::year(&value.to_string())),
            journal: field(JOURNAL),
            volume: field(VOLUME),
            first_page,
            last_page,
            // A publisher's link may go on after the DOI.
            doi: under(&DOI[..1])
                .chain(under(&DOI[1..]).filter(|url| url.as_str().is_some_and(|url| url.contains("doi.org/"))))
                .find_map(|value| numbers::doi(&text(value)?)),
        };
        match under(CITATION).find_map(Value::as_str) {
            Some(citation) if reference.title.is_none() => Self::parse_citation(citation),
            _ => reference.cleaned(),
        }
    }

    /// Reads a citation in a style such as APA, Vancouver, IEEE, ACL, Chicago, Nature or Annual Reviews.
    pub fn parse_citation(text: &str) -> Self {
        citation::parse(text).cleaned()
    }

    /// Whether `from_json` reads a key or a column of this name.
    pub fn knows(name: &str) -> bool {
        [TITLE, AUTHORS, YEAR, JOURNAL, VOLUME, FIRST_PAGE, LAST_PAGE, DOI, CITATION].concat().contains(&&*folded(name))
    }

    /// The main fields that none of these columns gives.
    pub fn lacking_among(columns: &[&str]) -> Vec<&'static str> {
        let has = |names: &[&str]| columns.iter().any(|column| names.contains(&&*folded(column)));
        [TITLE, AUTHORS, YEAR, JOURNAL]
            .into_iter()
            .filter(|names| !has(names) && !has(CITATION))
            .map(|names| names[0])
            .collect()
    }

    /// Whether it says enough to tell one work from the others.
    pub fn names_a_work(&self) -> bool {
        self.title.is_some() || self.doi.is_some() || (!self.authors.is_empty() && self.first_page.is_some())
    }

    /// Without markup, placeholders such as "N/A", and whatever is too long to be meant.
    pub fn cleaned(self) -> Self {
        let clean = |text: Option<String>| {
            let text = plain(&text?.chars().take(LONGEST_FIELD).collect::<String>());
            (!is_placeholder(&text)).then_some(text)
        };
        let (first_page, last_page) = (clean(self.first_page), clean(self.last_page));
        Self {
            title: clean(self.title).map(without_full_stop),
            et_al: self.et_al || self.authors.len() > MOST_AUTHORS,
            authors: self
                .authors
                .into_iter()
                .take(MOST_AUTHORS)
                .filter_map(|name| clean(Some(name)))
                .map(authors::tidy)
                .collect(),
            year: self.year,
            journal: clean(self.journal),
            volume: clean(self.volume),
            last_page: last_page.map(|last| numbers::last_page(first_page.as_deref().unwrap_or_default(), &last)),
            first_page,
            doi: self.doi.filter(|doi| doi.len() <= LONGEST_FIELD).and_then(|doi| numbers::doi(&doi)),
        }
    }

    pub fn author_list(&self) -> Option<String> {
        let separator = if self.authors.iter().any(|name| name.contains(',')) { "; " } else { ", " };
        (!self.authors.is_empty()).then(|| self.authors.join(separator) + if self.et_al { " et al." } else { "" })
    }

    pub fn pages(&self) -> Option<String> {
        let first = self.first_page.as_ref()?;
        Some(self.last_page.as_ref().map_or_else(|| first.clone(), |last| format!("{first}–{last}")))
    }
}

/// One line: "Authors (year). Title. Journal 12, 253–261. doi:10.1000/x".
impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let join = |parts: [Option<String>; 2], by: &str| parts.into_iter().flatten().reduce(|a, b| a + by + &b);
        let sentences = [
            join([self.author_list(), self.year.map(|year| format!("({year})"))], " "),
            self.title.clone(),
            join([join([self.journal.clone(), self.volume.clone()], " "), self.pages()], ", "),
        ];
        let ended = |text: String| if text.ends_with(['.', '?', '!']) { text } else { text + "." };
        let parts = sentences.into_iter().flatten().map(ended).chain(self.doi.as_ref().map(|doi| format!("doi:{doi}")));
        f.write_str(&parts.collect::<Vec<_>>().join(" "))
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        // Tables write whole numbers so, after a gap in the column or in a scientific format.
        Value::String(text) if (text.ends_with(".0") || text.contains("E+")) && whole_number(text).is_some() => {
            whole_number(text).map(|number| number.to_string())
        }
        Value::String(text) => (!is_placeholder(text)).then(|| text.trim().into()),
        Value::Number(number) => text(&number.to_string().into()),
        Value::Array(items) => items.iter().find_map(text),
        Value::Object(object) => text(object.get("name")?),
        _ => None,
    }
}

fn is_placeholder(text: &str) -> bool {
    let placeholders =
        ["", "na", "nd", "nan", "none", "null", "unknown", "notavailable", "notapplicable", "notspecified", "tbd"];
    text.len() < 20 && placeholders.contains(&folded(text).as_str())
}

fn without_full_stop(mut title: String) -> String {
    if title.ends_with('.') && title.rsplit(' ').next().is_some_and(|word| word.matches('.').count() == 1) {
        title.pop();
    }
    title
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_what_models_and_reference_managers_write() {
        let clean = Reference::from_json(&json!({
            "title": "On tides", "authors": "Ada King, Bo Li", "journal": "Oceans", "year": "2020", "volumes": "7",
            "first page": "253", "last page": "261", "DOI": "10.1000/ab"
        }));
        assert_eq!(clean.to_string(), "Ada King, Bo Li (2020). On tides. Oceans 7, 253–261. doi:10.1000/ab");
        for other in [
            json!({"Title": "On tides.", "Author": ["Ada King", "Bo Li"], "Journal": "Oceans", "Year": 2020.0, "Vol": 7.0,
                   "first_page": "253-61", "lastPage": "N/A", "doi": "https://doi.org/10.1000/AB"}),
            json!({"title": ["On <i>tides</i>"], "author": [{"name": "Ada King"}, {"name": "Bo Li"}], "journal": null,
                   "container-title": "Oceans", "issued": {"date-parts": [[2020, 5]]}, "volume": "7E+00", "page": "253–261",
                   "URL": "http://dx.doi.org/10.1000/ab"}),
            json!(clean),
            json!(clean.to_string()),
            json!({"citation": clean.to_string()}),
        ] {
            assert_eq!(Reference::from_json(&other), clean, "{other}");
        }
        assert_eq!(
            Reference::from_json(&json!({"title": "N/A", "authors": "Unknown", "year": ""})),
            Reference::default()
        );
    }
}
