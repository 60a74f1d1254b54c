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

#[tokio::test(flavor = "multi_thread")]
async fn a_save_that_waits_for_a_split_is_refused_and_not_lost() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (bundle, ada, _) = labelling(&project, "One").await;
    // Holding the review makes the split stop half-way, with the assignments locked.
    let mut blocker = site.db.begin().await.unwrap();
    sqlx::query("select from reviews for update").execute(&mut *blocker).await.unwrap();
    let waiting = async |count| {
        while site.count("pg_stat_activity where wait_event_type = 'Lock'").await < count {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    let path = format!("{bundle}/segments/{}", ada.segment("baselines"));
    let save = async {
        waiting(1).await;
        ada.save([change(ada.segment("baselines"), 0, deficient("typo", "Just typed."))]).await
    };
    let unblock = async {
        waiting(2).await;
        blocker.rollback().await.unwrap();
    };
    let (split, save, ()) =
        tokio::join!(project.admin.post(&path, json!({"action": "split", "text": CUT})), save, unblock);
    split.ok();
    save.refused(422, "split or merged");
}

#[tokio::test]
async fn a_merge_keeps_an_agreed_fault_an_answer_and_a_former_members_submission() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (bundle, ada, ben) = labelling(&project, "One").await;
    let (fault, asked) = (
        ("baselines", deficient("subjective", "Why?")),
        ("Summary", json!({"verdict": "fine", "unsure": true, "question": "Q?"})),
    );
    ada.finish(&[fault.clone(), asked, ("ablation", deficient("typo", "x"))]).await;
    ben.finish(&[fault]).await;
    let question = project.get("questions").await["open"]["items"][0].clone();
    project
        .admin
        .post(
            &project.at(&format!("questions/{}/answer", id(&question))),
            json!({"segment": question["segment"], "answer": "A."}),
        )
        .await
        .ok();
    project.admin.put(&project.at(&format!("members/{}", ben.person.id)), json!({"roles": []})).await.ok();
    let merge = async |segment: &str| {
        project.admin.post(&format!("{bundle}/segments/{segment}"), json!({"action": "merge"})).await.ok()
    };

    merge(ada.segment("Summary")).await;
    assert_eq!(each(&project.admin.get(&bundle).await.ok()["assignments"], "state"), json!(["labelling", "submitted"]));
    let view = ada.view().await;
    assert!(list(&view["answers"]).iter().any(|answer| answer["segment"] == view["reviews"][0]["segments"][0]["id"]));
    assert_eq!(project.get("dashboard").await["open_questions"], 0);
    ada.save(list(&unconfirmed(&view["labels"])).to_vec()).await.ok();
    ada.post("submit").await.ok();

    let chair = project.member("chair", &["adjudicator"]).await;
    let heading = id(&view["reviews"][0]["segments"][0]);
    adjudicate(&chair, &bundle, [change(ada.segment("ablation"), 0, fine()), change(&heading, 0, fine())]).await;
    merge(ada.segment("ablation")).await;
    chair.post(&format!("{bundle}/adjudicator"), json!({})).await.ok();
    assert_eq!(
        each(&unconfirmed(&chair.get(&format!("{bundle}/desk")).await.ok()["decisions"]), "error_type"),
        json!(["subjective"])
    );
}
