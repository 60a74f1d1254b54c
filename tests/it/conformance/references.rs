use std::collections::{HashMap, HashSet};

use secondread::scholar::{Checker, Index, Reference, Verdict};
use secondread::text::records::Input;
use secondread::text::tables::Rows;
use serde_json::{Value, json};

use super::shared;
use crate::index_server::{Canned, IndexServer};
use crate::site::{Site, lines};

/// The reports on one file of `data/references`, with another as the local index.
async fn reports(index: &str, bibliography: &str) -> Vec<Value> {
    let site = Site::start().await;
    let [index, bibliography] =
        [index, bibliography].map(|name| shared(&format!("data/references/{name}")).display().to_string());
    assert_eq!(site.command(&["refs", "load", &index, "--json"]).await.json()["skipped"], 0);
    lines(&site.command(&["refs", "check", &bibliography, "--json"]).await.text())
}

fn rows(name: &str) -> impl Iterator<Item = Vec<String>> {
    let rows = Rows::new(Input::file(&shared(&format!("data/references/{name}"))).unwrap(), &|_| false).unwrap();
    rows.map(|row| row.unwrap().object.values().map(text).collect())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn f1(found: &HashSet<impl Eq + std::hash::Hash>, right: usize, all: usize) -> f64 {
    2.0 * right as f64 / (found.len() + all) as f64
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn finds_the_false_entries_of_hallmark() {
    let reports = reports("dblp_ml.bib.gz", "hallmark_dev.bib").await;
    let labels: HashMap<String, Vec<String>> =
        rows("hallmark_dev_labels.csv").map(|row| (row[0].clone(), row)).collect();
    assert_eq!(reports.len(), labels.len());
    let label = |report: &Value| &labels[&text(&report["key"])];
    let (outside, inside): (Vec<_>, Vec<_>) = reports.iter().partition(|report| label(report)[2] == "outside_index");
    let is_false = |report: &&&Value| label(report)[1] == "HALLUCINATED";
    let flagged: HashSet<&Value> = inside.iter().copied().filter(|report| report["verdict"] != "verified").collect();
    let (caught, all) = (flagged.iter().filter(is_false).count(), inside.iter().filter(is_false).count());
    let (f1, false_alarms) = (f1(&flagged, caught, all), (flagged.len() - caught) as f64 / (inside.len() - all) as f64);
    let matched: Vec<_> = outside.iter().filter(|report| !report["match"].is_null()).collect();
    println!(
        "F1 {f1:.4}, false alarms {false_alarms:.4}; {} of {} outside the index are matched",
        matched.len(),
        outside.len()
    );
    assert!(f1 >= 0.96 && false_alarms <= 0.02);
    // The index does hold a few of these, with markup in their titles. None may be matched to another work.
    assert_eq!(outside.len(), 96);
    for report in matched {
        assert_eq!(
            [&report["fields"]["title"]["status"], &report["fields"]["authors"]["status"]],
            ["agrees"; 2],
            "{report}"
        );
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn finds_the_papers_of_acm_in_dblp() {
    let reports = reports("DBLP2.csv", "ACM.csv").await;
    let pair = |report: &Value| vec![text(&report["match"]["id"]), text(&report["key"])];
    let found: HashSet<_> = reports.iter().filter(|report| !report["match"].is_null()).map(pair).collect();
    let pairs: HashSet<_> = rows("DBLP-ACM_perfectMapping.csv").collect();
    let f1 = f1(&found, found.intersection(&pairs).count(), pairs.len());
    println!("F1 {f1:.4}");
    assert!(f1 >= 0.985);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn reads_the_recorded_replies_of_the_indexes() {
    let server = IndexServer::start(&[]).await;
    let site = Site::start_with(|config| server.configure(config)).await;
    let recorded = |name: &str| std::fs::read_to_string(shared(&format!("data/services/{name}.json"))).unwrap();
    let turing = json!({"data": [serde_json::from_str::<Value>(&recorded("s2-paper")).unwrap()]}).to_string();
    for (index, reply, citation) in [
        (Index::SemanticScholar, turing, "Turing AM. 1950. Computing machinery and intelligence. Mind 59:433–60"),
        (
            Index::Openalex,
            recorded("openalex-works-search"),
            "Niu Z, et al. A review on the attention mechanism of deep learning. Neurocomputing. 2021;452:48-62.",
        ),
        (
            Index::Crossref,
            recorded("crossref-works-search"),
            "Boettiger, C. (2022). The forecast trap. Ecol. Lett., 25(7), 1655–1664.",
        ),
    ] {
        server.script([Some(Canned::new(200, reply))]);
        let checker = Checker::new(&site.db, &site.config, &[index]).unwrap();
        let check = checker.check(&[Reference::parse_citation(citation)]).await.unwrap().remove(0);
        assert_eq!(check.verdict, Verdict::Verified, "{check:?}");
        assert!(check.fields.unwrap().named()[..7].iter().all(|(_, field)| field.matches), "{index}");
    }

    let replies = ["s2-search-match", "s2-search-empty", "s2-author-search", "s2-author-papers"];
    server.script(replies.into_iter().chain(["s2-author-papers"]).map(|name| Some(Canned::new(200, recorded(name)))));
    let checker = Checker::new(&site.db, &site.config, &[Index::SemanticScholar]).unwrap();
    let check =
        checker.check(&[Reference::parse_citation("Turing, A. (1951). Notes on tea. Mind.")]).await.unwrap().remove(0);
    assert_eq!((check.verdict, check.real), (Verdict::NotFound, Some(false)));
}
