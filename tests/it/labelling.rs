use serde_json::json;

use crate::samples::labelling;
use crate::site::{Reply, Site, change, deficient, each, fine, list};

#[tokio::test]
async fn a_repeated_save_is_acknowledged_and_a_stale_one_is_a_conflict() {
    let site = Site::start().await;
    let (_, ada, ben) = labelling(&site.project("p").await, "One").await;
    let (segment, other) = (ada.segment("ablation"), ada.segment("Summary"));
    for _ in 0..2 {
        assert_eq!(
            ada.save([change(segment, 0, fine())]).await.ok(),
            json!({"saved": [{"segment": segment, "version": 1}], "conflicts": []})
        );
    }
    ada.save([change(segment, 1, deficient("neglect", "It is in Table 1. 🙂"))]).await.ok();
    assert_eq!(ada.save([change(segment, 0, fine())]).await.ok()["saved"][0]["version"], 1);

    for stale in [0, 1, 7] {
        let reply =
            ada.save([change(segment, stale, deficient("typo", "Another tab")), change(other, 0, fine())]).await.ok();
        assert_eq!(
            (each(&reply["saved"], "segment"), each(&reply["conflicts"], "explanation")),
            (json!([other]), json!(["It is in Table 1. 🙂"]))
        );
    }
    assert_eq!(ben.save([change(segment, 3, fine())]).await.ok()["conflicts"][0]["version"], 0);
    assert_eq!((site.count("labels").await, site.count("label_history").await), (2, 3));
    for erasure in [
        "delete from labels",
        "delete from label_history",
        "update label_history set explanation = ''",
        "delete from assignments",
    ] {
        assert!(site.sql(erasure).await.unwrap_err().to_string().contains("permanent"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_simultaneous_saves_on_one_version_exactly_one_wins() {
    let site = Site::start().await;
    let (_, ada, _) = labelling(&site.project("p").await, "One").await;
    for version in 0..5 {
        let saves = (0..8)
            .map(|tab| ada.save([change(ada.segment("ablation"), version, deficient("typo", &format!("tab {tab}")))]));
        let replies = futures_util::future::join_all(saves).await;
        assert_eq!(replies.iter().map(|reply| list(&reply.ok()["saved"]).len()).sum::<usize>(), 1);
    }
    assert_eq!(site.count("label_history").await, 5);
}

#[tokio::test]
async fn a_bad_change_stores_nothing_of_its_batch() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let ((_, ada, ben), (_, elsewhere, _)) = (labelling(&project, "One").await, labelling(&project, "Two").await);
    let (segment, good) = (ada.segment("ablation"), change(ada.segment("Summary"), 0, fine()));
    for (bad, words) in [
        (change(segment, 0, deficient("made-up", "x")), "error type"),
        (change(elsewhere.segment("ablation"), 0, fine()), "not in this bundle"),
        (change(segment, 0, json!({"verdict": "fine", "explanation": "x"})), "Only a deficient"),
        (change(segment, 0, json!({"verdikt": "fine"})), "verdict"),
        (change(segment, 0, deficient("typo", "a\0b")), "NUL"),
        (change(segment, 0, deficient("typo", &"é".repeat(10_001))), "longer than 10000"),
        (good.clone(), "only once"),
    ] {
        ada.save([good.clone(), bad]).await.refused(422, words);
    }
    let labels = format!("{}/labels", ada.path);
    for intruder in [&ben.person, &project.admin] {
        intruder.put(&labels, json!({"changes": [good]})).await.refused(404, "no such");
    }
    let other_account = ada
        .person
        .api(reqwest::Method::PUT, &labels)
        .header("x-account", ben.person.id)
        .json(&json!({"changes": [good]}));
    Reply::to(other_account).await.refused(401, "Sign in");
    assert_eq!(site.count("labels").await, 0);
}

#[tokio::test]
async fn submitting_points_to_what_is_incomplete_and_can_be_taken_back_until_adjudication() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (bundle, ada, ben) = labelling(&project, "One").await;
    let [heading, summary, ablation, baselines] =
        ["Summary", "prunes", "ablation", "baselines"].map(|words| ada.segment(words));
    ada.save([
        change(summary, 0, fine()),
        change(ablation, 0, json!({"verdict": "deficient"})),
        change(baselines, 0, deficient("typo", " ")),
    ])
    .await
    .ok();
    let gaps = ada.post("submit").await.refused(422, "3 sentences");
    assert_eq!(each(&gaps["segments"], "segment"), json!([heading, ablation, baselines]));
    assert_eq!(each(&gaps["segments"], "missing"), json!(["verdict", "error_type", "explanation"]));

    let last = [change(heading, 0, fine()), change(ablation, 1, fine()), change(baselines, 1, fine())];
    ada.save(last.clone()).await.ok();
    ada.post("submit").await.ok();
    assert_eq!(list(&ada.save(last).await.ok()["saved"]).len(), 3);
    ada.save([change(heading, 1, deficient("typo", "late"))]).await.refused(409, "submitted");

    ben.finish(&[]).await;
    ada.post("reopen").await.ok();
    let chair = project.member("chair", &["adjudicator"]).await;
    chair.post(&format!("{bundle}/adjudicator"), json!({})).await.refused(409, "not waiting");
    ada.post("submit").await.ok();
    chair.post(&format!("{bundle}/adjudicator"), json!({})).await.ok();
    ada.post("reopen").await.refused(409, "has started");
    project.admin.delete(&ada.path).await.refused(409, "has started");
}

#[tokio::test]
async fn the_workbench_keeps_notes_place_and_guidelines_version_and_finds_evidence() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (bundle, ada, _) = labelling(&project, "One").await;
    let notes = async |text: &str, version: i32| {
        ada.person.put(&format!("{}/notes", ada.path), json!({"text": text, "version": version})).await.ok()
    };
    assert_eq!(notes("first", 0).await, notes("first", 0).await);
    assert_eq!(notes("other tab", 0).await, json!({"saved": false, "current": {"text": "first", "version": 1}}));
    ada.person
        .put(&format!("{}/place", ada.path), json!({"segment": ada.segment("ablation"), "active_seconds": 30}))
        .await
        .ok();
    assert_eq!(ada.view().await["place"], ada.segment("ablation"));

    project.admin.put(&project.at("guidelines"), json!({"text": "Be **kind**.", "version": 1})).await.ok();
    project
        .admin
        .put(&project.at("guidelines"), json!({"text": "Stale edit", "version": 1}))
        .await
        .refused(409, "newer version");
    ada.save([change(ada.segment("Summary"), 0, fine())]).await.ok();
    let under_the_old = json!({"guidelines_version": 1, "changes": [change(ada.segment("prunes"), 0, json!({"verdict": "fine", "bulk": true}))]});
    ada.person.put(&format!("{}/labels", ada.path), under_the_old).await.ok();
    assert_eq!(site.count("labels where (guidelines_version, bulk) in ((2, false), (1, true))").await, 2);

    let best = ada.person.get(&format!("{bundle}/segments/{}/evidence", ada.segment("ablation"))).await.ok()[0].clone();
    let passages = ada.person.get(&format!("{bundle}/paper")).await.ok()["passages"].clone();
    let passage = list(&passages).iter().find(|passage| passage["id"] == best["passage"]).unwrap();
    assert_eq!((&passage["anchors"], &best["terms"]), (&json!(["table:1"]), &json!(["ablation", "pruning", "step"])));
}
