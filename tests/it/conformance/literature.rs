//! The benchmark's published outputs, and a real small model on the three tasks. How well that does is not tested.

use serde_json::{Value, json};

use super::{assert_within, expected, shared};
use crate::literature::{article, load_index, works};
use crate::site::{Site, each};

async fn import(site: &Site, files: &[&str]) -> Value {
    let paths: Vec<String> =
        files.iter().map(|name| shared(&format!("data/literature/{name}")).display().to_string()).collect();
    let command =
        ["literature", "import", "--project", "lit", "--json"].into_iter().chain(paths.iter().map(String::as_str));
    site.command(&command.collect::<Vec<_>>()).await.json()
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_published_abstracts_give_table_2_and_every_sample_loads() {
    let site = Site::start().await;
    let imported = import(&site, &["task2_abstracts.jsonl.gz", "discipline.json"]).await;
    assert_eq!(json!([imported["articles"], imported["outputs"], imported["warnings"]]), json!([1105, 5525, []]));
    let (scores, expected) =
        (site.command(&["literature", "score", "--project", "lit", "--json"]).await.json(), expected("abstracts"));
    assert_within(&scores, &expected, 1e-5);
    for (model, expected) in expected.as_object().unwrap() {
        let [found, expected] =
            [&scores[model], expected].map(|one| one["entail_true_anova_by_discipline"]["p"].as_f64().unwrap());
        assert!((found / expected - 1.0).abs() < 1e-5, "{found} is not {expected}");
    }
    let page = site.site_admin.page("/projects/lit/benchmark").await.text();
    let claude = page.split("<tr").find(|row| row.contains(">claude</td>")).unwrap();
    assert!([">78.90<", ">41.13<", ">8.99<", ">20.00<"].iter().all(|figure| claude.contains(figure)), "{claude}");

    // One review is an empty string in the file.
    for (file, counts) in [("task1_sample.jsonl.gz", [0, 1020, 10430, 0]), ("task3_sample.jsonl.gz", [0, 510, 4858, 1])]
    {
        let imported = import(&site, &[file]).await;
        assert_eq!(json!(["articles", "outputs", "references", "unanswered"].map(|key| &imported[key])), json!(counts));
    }
}

#[tokio::test]
#[ignore = "downloads three small models"]
async fn a_real_model_does_the_three_tasks_and_real_encoders_score_them() {
    let site = Site::start().await;
    let mut tides = article("Ocean tides");
    tides["abstract"] = json!("Tides rise twice a day. ".repeat(20));
    tides["key_points"] = json!(["The moon causes tides.", "Cats are fish."]);
    let given = json!({"title": "Ocean tides", "model": "given", "output": {"review": "Tides are caused by the moon.", "references": works()}});
    site.command(&["literature", "import", "--project", "lit", &site.file("rows.jsonl", format!("{tides}\n{given}"))])
        .await
        .text();
    load_index(&site, &works()).await;
    let model = [
        "--provider",
        "local",
        "--model",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "--name",
        "smol",
        "--max-tokens",
        "150",
    ];
    let run = site.command(&[&["literature", "run", "--project", "lit", "--json"], &model[..]].concat()).await.json();
    assert_eq!(
        (each(&run["tasks"], "task"), each(&run["tasks"], "failed")),
        (json!(["references", "abstract", "review"]), json!([0, 0, 0]))
    );
    assert!(site.count("article_outputs where model = 'smol' and text <> ''").await > 0, "{run}");
    assert_eq!(site.count("calls where reply <> '' and output_tokens > 0").await, 3);

    let scores =
        site.command(&["literature", "score", "--project", "lit", "--encoder", "--nli", "--json"]).await.json();
    let of = |model: &str, start: &str| {
        let mut means = scores[model]["per_article"].as_object().unwrap().iter();
        means
            .find(|(key, _)| key.starts_with(start))
            .unwrap_or_else(|| panic!("no {start} in {scores}"))
            .1
            .as_f64()
            .unwrap()
    };
    for measure in [
        "references_real_local",
        "references_overlap",
        "rouge1",
        "cosine_",
        "entail_",
        "review_key_point_recall_",
        "review_rougeL",
    ] {
        assert!((0.0..=1.0).contains(&of("smol", measure)), "{scores}");
    }
    assert_eq!([of("given", "review_key_point_recall_"), of("given", "review_real_local")], [0.5, 0.3]);
}
