use serde_json::json;

use super::{assert_within, expected, shared};
use crate::site::{Site, list};

async fn import(site: &Site, file: &str) {
    let path = shared(&format!("data/reviewcritique/ReviewCritique_{file}.jsonl")).display().to_string();
    site.command(&["import", &path, "--project", "p", "--without-labels"]).await.text();
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn diversity_matches_with_our_own_rule_for_headings_and_beside_the_human_reviews() {
    let site = Site::start().await;
    let wanted = expected("itf_idf")["without_headings"].clone();
    for (file, thresholds) in [("LLM", &["0", "0.5", "0.7", "0.99"][..]), ("human_subset", &["0.5"])] {
        import(&site, file).await;
        for threshold in thresholds {
            let command = ["analyze", "diversity", "--project", "p", "--threshold", threshold, "--json"];
            let found = site.command(&command).await.json();
            for (model, scores) in wanted.as_object().unwrap() {
                assert_within(&found[model]["full"], &scores[threshold], 0.06);
                assert!(file == "LLM" || found["human"]["full"].as_f64() > found[model]["full"].as_f64(), "{found}");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_recommendation_is_read_and_three_forms_are_three_scales() {
    let site = Site::start().await;
    import(&site, "LLM").await;
    import(&site, "human_subset").await;
    let report = site.command(&["analyze", "recommendations", "--project", "p", "--json"]).await.json();
    let counts = list(&report["figures"]).iter().flat_map(|figure| list(&figure["table"]["rows"]));
    let counts: Vec<_> = counts.map(|row| json!([row["cells"][0]["text"], row["cells"][6]["value"]])).collect();
    let models = ["claude_opus", "gemini_pro_1.5", "gpt4"].map(|model| json!([model, 20.0]));
    let others = [("generated", 60.0), ("human", 24.0), ("human", 6.0)].map(|row| json!(row));
    assert_eq!(counts, [&[json!(["human", 105.0])][..], &models, &others].concat());
}
