use serde_json::{Value, json};

use crate::samples::{labelling, paper};
use crate::site::{Site, Work, adjudicate, change, deficient, each, fine, id, lines, list};

const CUT: &str = "The baselines are weak.\n\nAdd more.";

fn unconfirmed(labels: &Value) -> Value {
    list(labels).iter().filter(|label| label["unconfirmed"] == true).cloned().collect()
}

#[tokio::test]
async fn labels_of_a_split_or_merged_sentence_go_back_to_their_annotators() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (bundle, ada, ben) = labelling(&project, "One").await;
    ada.finish(&[("baselines", deficient("subjective", "Why weak?")), ("ablation", deficient("neglect", "Table 1."))])
        .await;
    let recut =
        async |segment: &str, body: Value| project.admin.post(&format!("{bundle}/segments/{segment}"), body).await;
    recut(ada.segment("baselines"), json!({"action": "split", "text": "The baselines are strong.\n\nAdd more."}))
        .await
        .refused(422, "cannot be changed");
    recut(ada.segment("baselines"), json!({"action": "merge"})).await.refused(422, "last segment");
    recut(ada.segment("baselines"), json!({"action": "split", "text": CUT})).await.ok();
    ben.save([change(ben.segment("baselines"), 0, fine())]).await.refused(422, "split or merged");

    let ada = Work::open(&ada.person, &ada.view().await).await;
    recut(ada.segment("ablation"), json!({"action": "merge"})).await.ok();
    let (view, ada) = (ada.view().await, Work::open(&ada.person, &ada.view().await).await);
    let texts: Vec<&str> = ada.segments.iter().map(|(_, text)| text.as_str()).collect();
    assert_eq!(texts[2..], ["There is no ablation of the pruning steps. The baselines are weak.", "Add more."]);
    assert_eq!((&view["state"], list(&view["labels"]).len()), (&json!("labelling"), 4));
    let carried = unconfirmed(&view["labels"]);
    let of = |words| {
        list(&carried).iter().find(|label| label["segment"] == ada.segment(words)).unwrap()["explanation"].clone()
    };
    assert_eq!((of("ablation"), of("Add more")), (json!("Table 1.\n\nWhy weak?"), json!("Why weak?")));
    assert_eq!(
        each(&ada.post("submit").await.refused(422, "2 sentences")["segments"], "missing"),
        json!(["confirmation", "confirmation"])
    );

    ada.save(list(&carried).to_vec()).await.ok();
    ada.post("submit").await.ok();
    Work::open(&ben.person, &ben.view().await).await.finish(&[]).await;
    assert_eq!(project.get("agreement").await["verdict"]["items"], 4);
    assert_eq!(project.import(&[paper("One")], false).await["reviews"], 0);
}

#[tokio::test]
async fn the_gold_of_a_split_sentence_goes_back_to_an_adjudicator() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.import(&[paper("One")], true).await;
    let (bundle, chair) = (project.bundle("One", false).await, project.member("chair", &["adjudicator"]).await);
    let run =
        project.score(&project.admin, "run.jsonl", r#"{"paper": "One", "review": "review#1", "segment": 3}"#).await;
    let ablation = id(&project.admin.get(&format!("{bundle}/segments")).await.ok()["reviews"][0]["segments"][2]);
    project
        .admin
        .post(
            &format!("{bundle}/segments/{ablation}"),
            json!({"action": "split", "text": "There is no ablation\n\nof the pruning steps."}),
        )
        .await
        .ok();

    assert_eq!(chair.post(&project.at("adjudication/confirm"), json!({})).await.ok()["confirmed"], 0);
    chair.post(&format!("{bundle}/adjudicator"), json!({})).await.ok();
    chair.post(&format!("{bundle}/finalize"), json!({})).await.refused(422, "2 sentences");
    let carried = unconfirmed(&chair.get(&format!("{bundle}/desk")).await.ok()["decisions"]);
    adjudicate(&chair, &bundle, list(&carried).to_vec()).await;
    project.release().await;

    let verdicts = async |release| {
        each(&lines(&project.export(&format!("format=jsonl&release={release}")).await.text())[1..].into(), "verdict")
    };
    assert_eq!(verdicts(1).await, json!(["fine", "fine", "deficient", "fine"]));
    assert_eq!(verdicts(2).await, json!(["fine", "fine", "deficient", "deficient", "fine"]));
    project
        .admin
        .post(&project.at(&format!("runs/{}/rescore", id(&run))), json!({}))
        .await
        .refused(409, "split or merged");
}
