//! A model as reviewer.

use secondread::llm::Kind;
use serde_json::{Value, json};

use crate::model_runs::{offer, site_with_key, with};
use crate::model_server::{Answer, ModelServer};
use crate::samples::paper;
use crate::site::{Project, each, id, list};

const REVIEW: &str = "Sure! Here is my review.\n\n**Summary of the Paper:**\nThe paper prunes heads. It is short.\n\n\
    **Strengths and Weaknesses:**\nAs an AI language model, I cannot run the code. The ablation is thorough.\n\n\
    **Recommendation:** 8\n**Confidence:** 4";

async fn generate(project: &Project<'_>, settings: Value) -> Value {
    let new = with(json!({"provider": "openai", "model": "maker/zeta-7b"}), settings);
    let started = project.admin.post(&project.at("generations"), new).await.ok();
    project.admin.finished(&project.at(&format!("runs/{}", id(&started["run"])))).await
}

fn papers() -> Vec<Value> {
    let decided =
        |title: &str| with(paper(title), json!({"decision": if title.starts_with('A') { "Accept" } else { "Reject" }}));
    ["A1", "A2", "A3", "A4", "R1", "R2"].map(decided).into()
}

#[tokio::test]
async fn a_balanced_sample_gets_reviews_that_annotators_cannot_tell() {
    let site = site_with_key().await;
    let answer = |call: &crate::model_server::Call| match call.prompt.contains("Title: R1") {
        true => Answer::CutOff(REVIEW.into()),
        false => Answer::text(REVIEW),
    };
    let (project, server) = (site.project("p").await, ModelServer::start(answer).await);
    project.import(&papers(), false).await;
    offer(&site, &server, Kind::Openai, json!({})).await;
    let run = generate(&project, json!({"limit": 4})).await;
    assert_eq!(run["score"], json!({"papers": 4, "reviews": 3, "already_present": 0, "unanswered": 1, "failed": 0}));
    assert_eq!(server.calls().iter().filter(|call| call.prompt.contains("Title: R")).count(), 2);
    assert!(
        server.calls().iter().all(|call| call.prompt.contains("trains a tagger") && !call.prompt.contains("ICLR 2031"))
    );
    assert_eq!(
        site.count("reviews where origin = 'zeta-7b' and (details -> 'scores' ->> 'Recommendation')::float = 8").await,
        3
    );

    let annotator = project.member("ada", &["annotator", "researcher"]).await;
    let work = project.assign(&project.bundle("R2", true).await, &annotator).await;
    let shown = work.segments.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("|");
    assert!(
        shown.contains("The paper prunes heads.|It is short.") && shown.contains("The ablation is thorough."),
        "{shown}"
    );
    assert!(["Sure", "language model", "Recommendation"].iter().all(|words| !shown.contains(words)), "{shown}");
    assert_eq!(annotator.get(&project.at("runs")).await.ok()["items"], json!([]));

    let rest = generate(&project, json!({})).await;
    assert_eq!(
        json!([rest["score"]["reviews"], rest["score"]["already_present"], server.calls().len()]),
        json!([2, 3, 6])
    );
    project
        .admin
        .post(&project.at("generations"), json!({"provider": "openai", "model": "Human"}))
        .await
        .refused(422, "human");
}

#[tokio::test]
async fn chosen_examples_are_of_other_papers_and_only_where_terms_allow() {
    let site = site_with_key().await;
    let (project, server) = (site.project("p").await, ModelServer::start(|_| Answer::text(REVIEW)).await);
    project.import(&papers(), false).await;
    offer(&site, &server, Kind::Openai, json!({})).await;
    let candidates = project.get("examples?q=1").await["candidates"].clone();
    assert_eq!(each(&candidates, "paper"), json!(["A1", "R1"]));
    let [accepted, rejected] = [0, 1].map(|at| id(&list(&candidates)[at]));
    project.admin.put(&project.at("examples"), json!({"accepted": rejected})).await.refused(404, "accepted");
    project.admin.put(&project.at("examples"), json!({"accepted": accepted, "rejected": rejected})).await.ok();
    generate(&project, json!({})).await;
    for prompt in server.calls().into_iter().map(|call| call.prompt) {
        assert_eq!(prompt.contains("says A1"), !prompt.contains("Title: A1"));
        assert_eq!(prompt.contains("says R1"), !prompt.contains("Title: R1"));
    }

    project.admin.post(&project.at("terms"), json!({"text": "For evaluation only."})).await.ok();
    project.admin.put(&project.at("examples"), json!({"accepted": accepted})).await.refused(403, "usage terms");
    generate(&project, json!({"name": "second"})).await;
    assert!(server.calls().len() == 12 && server.calls()[6..].iter().all(|call| !call.prompt.contains("says ")));
}

#[tokio::test]
async fn one_review_of_every_paper_bars_nobody_and_archiving_takes_it_back() {
    let site = site_with_key().await;
    let answer = |call: &crate::model_server::Call| match call.prompt.contains("Title: R1") {
        true => Answer::text("It looks like the paper was left out of your message."),
        false => Answer::text(REVIEW.replace("It is short.", &"It is short. ".repeat(9))),
    };
    let (project, server) = (site.project("p").await, ModelServer::start(answer).await);
    project.import(&papers(), false).await;
    offer(&site, &server, Kind::Openai, json!({})).await;
    let run = generate(&project, json!({})).await;
    assert_eq!([&run["score"]["reviews"], &run["score"]["unanswered"]], [5, 1]);
    let first = project.get(&format!("runs/{}/calls", id(&run))).await["items"][0].clone();
    assert!(first["title"] == "R1" && first["remark"].as_str().unwrap().starts_with("Not queued"), "{first}");

    let ada = project.member("ada", &["annotator"]).await;
    project.assign(&project.bundle("A1", true).await, &ada).await;
    assert_eq!(list(&ada.get(&project.at("open-papers")).await.ok()["items"]).len(), 5);

    project.admin.delete(&project.at(&format!("runs/{}", id(&run)))).await.ok();
    assert_eq!([site.count("reviews where origin = 'zeta-7b'").await, site.count("bundles").await], [1, 7]);
    assert_eq!((&generate(&project, json!({})).await["score"]["reviews"], server.calls().len()), (&json!(4), 6));
}
