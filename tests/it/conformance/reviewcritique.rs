use secondread::text::records::{Input, Records};
use serde_json::{Value, json};

use super::{assert_close, expected, shared};
use crate::site::{Site, lines, list};

const FILES: [&str; 2] = ["ReviewCritique_LLM.jsonl", "ReviewCritique_human_subset.jsonl"];

fn path(name: &str) -> String {
    shared(&format!("data/reviewcritique/{name}")).display().to_string()
}

/// With what an export may change undone: a number as text, and the case and spacing of an error type.
fn canonical(mut paper: Value) -> Value {
    let reviews = paper.as_object_mut().unwrap().values_mut().filter_map(|value| value.get_mut("review"));
    for segment in reviews.flat_map(|review| review.as_array_mut().unwrap()) {
        if segment["segment_text"].is_number() {
            segment["segment_text"] = segment["segment_text"].to_string().into();
        }
        segment["error_type"] = segment["error_type"].as_str().map(|name| name.trim().to_lowercase()).into();
    }
    paper
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn each_file_gives_its_statistics_and_exports_with_every_field() {
    let site = Site::start().await;
    for (slug, name) in ["llm", "human"].into_iter().zip(FILES) {
        site.command(&["import", &path(name), "--project", slug, "--terms", &path("LICENSE")]).await.text();
        let stats = site.command(&["stats", "--project", slug, "--json"]).await.json();
        for (group, counts) in expected("stats")[name].as_object().unwrap() {
            let mut found = stats[group].clone();
            found["error_types"] = found["error_types"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, count)| (name.to_lowercase(), count.clone()))
                .collect();
            assert_close(&found, counts);
            assert_eq!(found["error_types"], counts["error_types"]);
        }

        let export = site.command(&["export", "--project", slug, "--format", "reviewcritique"]).await.text();
        let mut exported = lines(&export);
        for original in Records::new(Input::file(path(name).as_ref()).unwrap()).unwrap() {
            let original = Value::from(original.unwrap().object);
            let mut ours =
                exported.remove(exported.iter().position(|paper| paper["title"] == original["title"]).unwrap());
            let terms = ours.as_object_mut().unwrap().remove("usage_terms").unwrap();
            assert!(terms[0]["text"].as_str().unwrap().contains("NON-AI"));
            assert!(canonical(ours) == canonical(original.clone()), "{}", original["title"]);
        }
        assert!(exported.is_empty());

        for format in ["reviewcritique", "csv", "xlsx"] {
            let (copy, export) = (
                format!("{slug}-{format}"),
                site.command(&["export", "--project", slug, "--format", format]).await.bytes(),
            );
            site.command(&["import", &site.file("export", &export), "--project", &copy]).await.text();
            let hash = async |slug: &str| {
                site.command(&["stats", "--project", slug, "--release", "1", "--json"]).await.json()["release"]["hash"]
                    .clone()
            };
            assert_eq!(hash(&copy).await, hash(slug).await, "{copy}");
            assert!(
                site.command(&["export", "--project", &copy, "--format", format]).await.bytes() == export,
                "{copy}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn both_files_make_48_papers_and_the_synthetic_predictions_score_as_expected() {
    let site = Site::start().await;
    let both = ["import", &path(FILES[0]), &path(FILES[1]), "--project", "both", "--json"];
    assert_eq!(site.command(&both).await.json()["papers"], 48);
    let again = site.command(&both).await.json();
    assert_eq!(
        json!([again["papers"], again["reviews"], again["release"], again["reviews_already_present"]]),
        json!([0, 0, null, 195])
    );
    assert_eq!(site.command(&["stats", "--project", "both", "--json"]).await.json()["all"]["papers"], 48);

    let (predictions, expected) = (path("synthetic_predictions.jsonl"), expected("detection"));
    assert_close(&site.command(&["score", &predictions, "--project", "both", "--json"]).await.json(), &expected);
    let project = site.project("uploaded").await;
    project.upload(&[(FILES[1], &std::fs::read(path(FILES[1])).unwrap())], &[("apply", "true")]).await;
    assert_close(
        &project.score(&project.admin, "synthetic.jsonl", &std::fs::read_to_string(predictions).unwrap()).await["score"],
        &expected,
    );
    let board = project.get("leaderboard").await;
    let row = |name: &str| list(&board["rows"]).iter().find(|row| row["name"] == name).unwrap();
    for average in ["per_paper_mean", "per_review_mean", "pooled"] {
        assert_close(&row("synthetic")[average], &expected[average]);
    }
    assert_close(&row("Flag everything")["per_paper_mean"], &expected["flag_everything_per_paper_mean"]);
    let page = project.admin.page(&project.at("leaderboard")).await.text();
    assert!(page.contains("0.266") && page.contains("0.122"));
}
