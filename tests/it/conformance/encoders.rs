use std::collections::HashMap;

use secondread::encoders::{DEFAULT_EMBEDDER, Embedder};
use secondread::metrics::itf_idf::itf_idf;
use secondread::text::records::{Input, Records, take_text};
use serde_json::{Value, json};

use super::{assert_close, assert_within, expected, shared};
use crate::encoders::{COMPARED, INFERRED, metric};
use crate::site::{each, list};

const AUTHORS: [&str; 3] = ["gpt4", "claude_opus", "gemini_pro_1.5"];

fn records(file: &str) -> Vec<Value> {
    Records::new(Input::file(&shared(file)).unwrap()).unwrap().map(|record| record.unwrap().object.into()).collect()
}

/// The segments of one author's review of each paper.
fn reviews(author: &str) -> Vec<Vec<String>> {
    let text = |segment: &Value| take_text(&mut segment.as_object().unwrap().clone(), "segment_text").unwrap().unwrap();
    let papers = records("data/reviewcritique/ReviewCritique_LLM.jsonl");
    papers.iter().map(|paper| list(&paper[author]["review"]).iter().map(text).collect()).collect()
}

fn sentence_pairs() -> Vec<(String, String)> {
    serde_json::from_value(expected("encoders")["pairs"].take()).unwrap()
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn metric_bertscore_equals_bert_score() {
    for (model, scores) in expected("encoders")["bertscore_candidate_reference"].as_object().unwrap() {
        let found = metric(&["bertscore", "--model", model], COMPARED, &sentence_pairs()).await;
        assert_eq!(found[0]["layer"], scores["layer"]);
        for (ours, theirs) in [("precision", "P"), ("recall", "R"), ("f1", "F")] {
            assert_within(&each(&found, ours), &scores[theirs], 1e-4);
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn metric_nli_equals_transformers() {
    for (model, rows) in expected("encoders")["nli_premise_hypothesis"].as_object().unwrap() {
        assert_within(&metric(&["nli", "--model", model], INFERRED, &sentence_pairs()).await, rows, 2e-5);
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn whole_reviews_are_as_similar_as_bert_score_finds_them() {
    let (mut pairs, mut scores) = (Vec::new(), Vec::new());
    for (authors, theirs) in expected("review_similarity").as_object().unwrap() {
        let (first, second) = authors.split_once(' ').unwrap();
        pairs.extend(reviews(first).iter().zip(reviews(second)).map(|(a, b)| (a.join(" "), b.join(" "))));
        scores.extend_from_slice(list(&theirs["per_paper"]));
    }
    assert_eq!(pairs.len(), 60);
    let found = metric(&["bertscore", "--model", "facebook/bart-large-mnli"], COMPARED, &pairs).await;
    assert_within(&each(&found, "f1"), &json!(scores), 1e-4);
}

#[test]
#[ignore = "needs ../shared"]
fn itf_idf_equals_the_formula_on_sentence_transformers() {
    let (expected, embedder) = (expected("itf_idf"), Embedder::load(DEFAULT_EMBEDDER).unwrap());
    let is_heading = |text: &str| {
        let text = text.to_lowercase();
        let words: Vec<_> = text.split(|c: char| !c.is_ascii_lowercase()).filter(|word| !word.is_empty()).collect();
        list(&expected["headings"]).contains(&json!(words.join(" ")))
    };
    for author in AUTHORS {
        let reviews = reviews(author);
        let texts: Vec<&str> = reviews.iter().flatten().map(String::as_str).collect();
        let vectors: HashMap<_, _> = texts.iter().copied().zip(embedder.embed(&texts).unwrap()).collect();
        for (variant, keep_headings) in [("with_headings", true), ("without_headings", false)] {
            let embedded = |review: &Vec<String>| {
                let kept = review.iter().filter(|text| keep_headings || !is_heading(text));
                kept.map(|text| vectors[text.as_str()].as_ref().unwrap()).collect()
            };
            let found = itf_idf(&reviews.iter().map(embedded).collect::<Vec<_>>(), &[0.0, 0.5, 0.7, 0.99]).unwrap();
            let found: Value = found.iter().map(|found| (found.threshold.to_string(), found.score)).collect();
            // A cosine beside the threshold can fall on either side of it.
            assert_within(&found, &expected[variant][author], 0.01);
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn metric_rouge_equals_rouge_score() {
    let articles = records("data/literature/task2_abstracts.jsonl.gz");
    let articles: HashMap<_, _> = articles.iter().map(|article| (article["doi"].as_str().unwrap(), article)).collect();
    let table =
        csv::ReaderBuilder::new().delimiter(b'\t').from_path(shared("data/literature/task2_rouge_expected.tsv"));
    let (mut pairs, mut scores) = (Vec::new(), Vec::new());
    for row in table.unwrap().deserialize::<HashMap<String, String>>().map(Result::unwrap) {
        let article = articles[row["doi"].as_str()];
        pairs.push((&article["models"][&row["model"]]["generated_text"], &article["human_abstract"]));
        let score = |name: &'static str| (name, row[&format!("{name}_f")].parse::<f64>().unwrap());
        scores.push(Value::from_iter(["rouge1", "rouge2", "rougeL"].map(score)));
    }
    assert_eq!(pairs.len(), 5525);
    assert_close(&metric(&["rouge"], COMPARED, &pairs).await, &json!(scores));
}
