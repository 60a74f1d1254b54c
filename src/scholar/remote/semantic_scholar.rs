//! The Semantic Scholar Graph API.

use serde_json::{Value, json};

use super::{Query, Service};
use crate::scholar::{Index, Reference};

const FIELDS: (&str, &str) = ("fields", "title,authors,year,venue,journal,externalIds");

pub const SERVICE: Service = Service {
    index: Index::SemanticScholar,
    prefix: "SEMANTIC_SCHOLAR",
    url: "https://api.semanticscholar.org/graph/v1",
    limits: (1.0, 4),
    by_title: |_, title| {
        vec![
            Query::new(&["paper/search/match"], &[("query", title), FIELDS], papers).or_absent(),
            Query::new(&["paper/search"], &[("query", title), ("limit", "10"), FIELDS], papers),
        ]
    },
    by_author: |_, name| Query {
        works_of: Some(|id| Query::new(&["author", id, "papers"], &[("limit", "500"), FIELDS], papers).or_absent()),
        ..Query::new(&["author/search"], &[("query", &name.query()), ("limit", "20")], people)
    },
    by_doi: |doi| {
        let id = doi.strip_prefix("10.48550/arxiv.").map_or_else(|| format!("DOI:{doi}"), |id| format!("ARXIV:{id}"));
        Query::new(&["paper", &id], &[FIELDS], |reply| Some(paper(reply)?.collect())).or_absent()
    },
};

/// A search without hits has no `data`.
fn items(reply: &Value) -> Option<&[Value]> {
    reply["data"].as_array().map(Vec::as_slice).or((reply["total"] == 0).then_some(&[]))
}

fn papers(reply: &Value) -> Option<Vec<(String, Reference)>> {
    Some(items(reply)?.iter().filter_map(paper).flatten().collect())
}

/// Preprints and published works are merged, so `venue` and `journal` may name two versions. Each gets a record.
fn paper(paper: &Value) -> Option<impl Iterator<Item = (String, Reference)>> {
    let (id, journal, ids) = (paper["paperId"].as_str()?, &paper["journal"], &paper["externalIds"]);
    let arxiv = ids["ArXiv"].as_str().map(|id| format!("10.48550/arxiv.{id}"));
    let in_journal = Reference::from_json(&json!({
        "title": paper["title"], "authors": paper["authors"], "year": paper["year"], "journal": journal["name"],
        "venue": paper["venue"], "volume": journal["volume"], "pages": journal["pages"],
        "doi": ids["DOI"].as_str().or(arxiv.as_deref()),
    }));
    let venue = Reference::from_json(&json!({"venue": paper["venue"]})).journal;
    let at_venue = venue.filter(|venue| Some(venue) != in_journal.journal.as_ref()).map(|venue| Reference {
        journal: Some(venue),
        volume: in_journal.volume.clone().filter(|volume| !volume.starts_with("abs/")),
        ..in_journal.clone()
    });
    Some(at_venue.into_iter().chain([in_journal]).map(move |record| (id.to_owned(), record)))
}

fn people(reply: &Value) -> Option<Vec<(String, Reference)>> {
    let person = |person: &Value| {
        Some((person["authorId"].as_str()?.into(), Reference::from_json(&json!({"authors": [person]}))))
    };
    Some(items(reply)?.iter().filter_map(person).collect())
}
