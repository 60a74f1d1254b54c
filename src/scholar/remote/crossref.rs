//! The Crossref REST API.

use serde_json::Value;

use super::{Query, Service, search_words};
use crate::config::Config;
use crate::scholar::{Index, Reference};

const SELECT: (&str, &str) = ("select", "DOI,title,subtitle,author,container-title,issued,published-print,volume,page");

pub fn service(config: &Config) -> Service {
    Service {
        index: Index::Crossref,
        prefix: "CROSSREF",
        url: "https://api.crossref.org",
        limits: if config.variable("CROSSREF_MAILTO").is_some() { (3.0, 3) } else { (1.0, 1) },
        by_title: |_, title| {
            vec![Query::new(&["works"], &[("query.bibliographic", title), ("rows", "10"), SELECT], works)]
        },
        by_author: |cited, name| {
            let rest = Reference { authors: Vec::new(), doi: None, ..cited.clone() };
            let (author, rest) = (name.query(), search_words(&rest.to_string()));
            Query::new(
                &["works"],
                &[("query.author", &author), ("query.bibliographic", &rest), ("rows", "10"), SELECT],
                works,
            )
        },
        by_doi: |doi| Query::new(&["works", doi], &[], |reply| Some(vec![work(&reply["message"])?])).or_absent(),
    }
}

fn works(reply: &Value) -> Option<Vec<(String, Reference)>> {
    Some(reply["message"]["items"].as_array()?.iter().filter_map(work).collect())
}

fn work(item: &Value) -> Option<(String, Reference)> {
    let mut record = Reference::from_json(item);
    if let Some((title, subtitle)) = record.title.as_mut().zip(item["subtitle"][0].as_str())
        && !subtitle.is_empty()
        && !title.contains(subtitle)
    {
        *title = format!("{title}: {subtitle}");
    }
    // A series comes before the book, and people cite the year in print.
    let book = item["container-title"].as_array().and_then(|titles| titles.last()?.as_str());
    let in_print = item["published-print"]["date-parts"][0][0].as_i64().and_then(|year| year.try_into().ok());
    let record = Reference { journal: book.map(String::from), year: in_print.or(record.year), ..record };
    Some((item["DOI"].as_str()?.into(), record.cleaned()))
}
