use serde_json::json;

use crate::samples::{file, paper, paper_with_model};
use crate::site::{Site, each, id};

const HIT: &str = r#"{"paper": "One", "review": "review#1", "segment": 2, "explanation": "Table 1 is that ablation."}"#;

#[tokio::test]
async fn an_upload_is_scored_on_each_origin_and_ranked_among_the_baselines() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.import(&[paper_with_model("One", "model-x"), paper("Two")], true).await;
    let researcher = project.member("rae", &["researcher"]).await;
    let score = project.score(&researcher, "half.jsonl", &format!("{HIT}\n{HIT}\n")).await["score"].clone();
    assert_eq!(score["per_paper_mean"], json!({"precision": 0.5, "recall": 0.5, "f1": 0.5}));
    assert_eq!(
        json!([
            score["origin"],
            score["papers_never_mentioned"],
            score["flagged"],
            score["explanation_mean"]["rougeL"]
        ]),
        json!(["human", 1, 1, 1.0])
    );
    let table = "My predictions\n\nPaper;Review;Segment;Verdict\none;Review #1;2,0;Deficient\nONE;review#1;3;fine\ntwo;review#1;2;deficient\n";
    assert_eq!(project.score(&researcher, "all.csv", table).await["score"]["per_paper_mean"]["f1"], 1.0);

    let board = researcher.get(&project.at("leaderboard")).await.ok();
    assert_eq!(board["origins"], json!(["human", "model-x", "all"]));
    assert_eq!(
        (each(&board["rows"], "name"), each(&board["rows"], "rank")),
        (json!(["all", "half", "Flag everything", "Random"]), json!([1, 2, null, null]))
    );
    assert_eq!(
        (&board["rows"][1]["interval"]["low"]["f1"], &board["rows"][2]["per_paper_mean"]["f1"]),
        (&json!(0.0), &json!(0.4))
    );
    let one_paper = researcher.get(&project.at("leaderboard?origin=model-x")).await.ok();
    assert_eq!(each(&one_paper["rows"], "interval"), json!([null, null]));

    let test_set = |verdict| format!("paper,review,segment,verdict\nOne,review#1,1,\nOne,review#1,2,{verdict}\n");
    assert_eq!(project.score(&researcher, "some.csv", &test_set("deficient")).await["score"]["flagged"], 1);
    assert!(
        project.score(&researcher, "none.csv", &test_set("")).await["error"]
            .as_str()
            .unwrap()
            .contains("verdict column is empty")
    );

    let path = site.file("half.jsonl", HIT);
    for (origin, f1) in [("human", 0.5), ("generated", 0.0), ("all", 1.0 / 3.0)] {
        assert_eq!(
            site.command(&["score", &path, "--project", "p", "--origin", origin, "--json"]).await.json()["per_paper_mean"]
                ["f1"],
            f1
        );
    }
    assert!(
        site.command(&["score", &path, "--project", "p", "--origin", "gpt"])
            .await
            .failure()
            .contains("It has human, model-x, all")
    );
}

#[tokio::test]
async fn a_row_that_names_something_unknown_fails_the_run_and_is_named() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.import(&[paper("One")], true).await;
    for (paper, review, segment, words) in [
        ("Three", "review#1", json!(0), "the release has no paper \"Three\"."),
        ("One", "review#2", json!(0), "\"One\" has no review \"review#2\". It has review#1."),
        ("One", "review#1", json!(4), "review#1 of \"One\" has no segment 4. Its segments are 0 to 3."),
        ("One", "review#1", json!(-1), "review#1 of \"One\" has no segment -1. Its segments are 0 to 3."),
        ("One", "review#1", json!(1.5), "review#1 of \"One\" has no segment 1.5. Its segments are 0 to 3."),
    ] {
        let rows = format!("{HIT}\n{}", file(&[json!({"paper": paper, "review": review, "segment": segment})]));
        let run = project.score(&project.admin, "bad.jsonl", &rows).await;
        assert_eq!((&run["status"], &run["error"]), (&json!("failed"), &json!(format!("bad.jsonl, line 2: {words}"))));
    }
    assert!(
        site.command(&["score", &site.file("empty.jsonl", ""), "--project", "p"])
            .await
            .failure()
            .contains("empty.jsonl")
    );
    assert_eq!((site.count("scores").await, site.count("predictions").await), (0, 0));
}

#[tokio::test]
async fn a_run_can_be_cancelled_retried_rescored_and_archived() {
    let mut site = Site::start().await;
    let (owner, other) = {
        let project = site.project("p").await;
        project.import(&[paper("One")], true).await;
        (project.member("rae", &["researcher"]).await, project.member("sam", &["researcher"]).await)
    };
    site.stop_worker().await;
    let run = format!(
        "/projects/p/runs/{}",
        id(&owner.upload("/projects/p/runs", &[("run.jsonl", HIT.as_bytes())], &[]).await.ok())
    );
    other.post(&format!("{run}/cancel"), json!({})).await.refused(403, "whoever started");
    owner.post(&format!("{run}/cancel"), json!({})).await.ok();
    site.start_worker();
    while site.count("graphile_worker.jobs").await > 0 {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!((owner.get(&run).await.ok()["status"].clone(), site.count("scores").await), (json!("cancelled"), 0));

    owner.post(&format!("{run}/retry"), json!({})).await.ok();
    let done = owner.finished(&run).await;
    assert_eq!(json!([done["status"], done["progress"], done["score"]["pooled"]["f1"]]), json!(["done", 1.0, 1.0]));
    site.command(&["import", &site.file("two.jsonl", file(&[paper("Two")])), "--project", "p"]).await.text();
    let again = owner
        .finished(&format!("/projects/p/runs/{}", id(&owner.post(&format!("{run}/rescore"), json!({})).await.ok())))
        .await;
    assert_eq!(json!([again["release"], again["score"]["per_paper_mean"]["f1"]]), json!([2, 0.5]));
    owner.delete(&run).await.ok();
    assert_eq!(each(&owner.get("/projects/p/leaderboard?release=1").await.ok()["rows"], "run"), json!([null, null]));
}
