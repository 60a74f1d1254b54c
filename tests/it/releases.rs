use serde_json::json;

use crate::samples::{labelling, paper, paper_with_model};
use crate::site::{Site, adjudicate, change, each, fine, id};

#[tokio::test]
async fn a_release_never_changes_and_the_diff_shows_what_the_next_one_does() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.admin.post(&project.at("releases"), json!({})).await.refused(409, "nothing to release");
    project.import(&[paper("One")], true).await;
    let first = project.export("format=jsonl").await.text();
    assert_eq!(project.release().await["number"], 1);

    let (bundle, chair) = (project.bundle("One", false).await, project.member("chair", &["adjudicator"]).await);
    project
        .admin
        .put(&project.at("error-types/neglect"), json!({"name": "Oversight", "definition": "", "retired": true}))
        .await
        .ok();
    project
        .admin
        .post(&project.at("error-types"), json!({"name": "oversight", "definition": ""}))
        .await
        .refused(409, "has or once had");
    assert_eq!(project.get("stats").await["all"]["error_types"], json!({"Oversight": 1}));
    project.admin.post(&format!("{bundle}/reopen"), json!({"reason": "Too harsh"})).await.ok();
    assert_eq!(project.get("releases").await["reopened"], 1);
    chair.post(&format!("{bundle}/adjudicator"), json!({})).await.ok();
    let desk = chair.get(&format!("{bundle}/desk")).await.ok();
    assert_eq!(desk["letters"], json!(["Imported"]));
    adjudicate(&chair, &bundle, [change(&id(&desk["reviews"][0]["segments"][2]), 0, fine())]).await;
    assert_eq!(project.import(&[paper("Two")], true).await["release"], 2);

    assert_eq!(project.export("format=jsonl&release=1").await.text(), first);
    assert_eq!(project.get("stats?release=1").await["all"]["error_types"], json!({"Neglect": 1}));
    let diff = project.get("diff?from=1&to=2").await;
    assert_eq!(
        (each(&diff["bundles"]["items"], "change"), &diff["renamed_types"]),
        (json!(["changed", "added"]), &json!([["Neglect", "Oversight"]]))
    );
    let changed = &diff["bundles"]["items"][0]["segments"];
    assert_eq!(
        (each(&each(&each(changed, "before"), "gold"), "deficient"), &changed[0]["after"]["gold"]),
        (json!([true]), &json!({"deficient": false}))
    );
    for tampering in [
        "update releases set snapshot_ids = '{}'",
        "delete from snapshot_reviews",
        "update snapshots set imported = false",
        "update papers set body = ''",
    ] {
        assert!(site.sql(tampering).await.is_err(), "{tampering}");
    }
}

#[tokio::test]
async fn the_hash_depends_on_the_content_alone() {
    let site = Site::start().await;
    let mut edited = paper("Two");
    edited["review#1"]["review"][2]["explanation"] = "Reworded.".into();
    let mut hashes = Vec::new();
    for (slug, papers) in
        [("a", [paper("One"), paper("Two")]), ("b", [paper("Two"), paper("One")]), ("c", [paper("One"), edited])]
    {
        let project = site.project(slug).await;
        project.import(&papers, true).await;
        hashes.push(project.release().await["hash"].clone());
    }
    assert!(hashes[0] == hashes[1] && hashes[0] != hashes[2]);
}

#[tokio::test]
async fn a_flag_on_a_human_review_holds_its_paper_until_an_admin_rules() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let chair = project.member("chair", &["adjudicator"]).await;
    let (human, ada, ben) = labelling(&project, "Human").await;
    project.import(&[paper_with_model("Generated", "model-x")], false).await;
    let generated = project.bundle("Generated", true).await;
    let others = [project.assign(&generated, &ada.person).await, project.assign(&generated, &ben.person).await];
    for work in [&ada, &ben].into_iter().chain(&others) {
        let flag =
            json!({"kind": "machine_written", "review": work.view().await["reviews"][0]["id"], "text": "Too smooth."});
        work.person.post(&format!("{}/reports", work.path), flag).await.ok();
        work.finish(&[]).await;
    }
    adjudicate(&chair, &human, []).await;
    adjudicate(&chair, &generated, []).await;

    let released = async || {
        project.get(&format!("stats?release={}", project.release().await["number"])).await["all"]["papers"].clone()
    };
    assert_eq!((released().await, project.get("releases").await["held_papers"].clone()), (json!(1), json!(1)));
    let reports = project.get("reports").await;
    let report =
        crate::site::list(&reports["reports"]["items"]).iter().find(|report| report["origin"] == "human").unwrap();
    for (upheld, papers) in [(true, 1), (false, 2)] {
        project.admin.put(&project.at(&format!("reports/{}", id(report))), json!({"upheld": upheld})).await.ok();
        assert_eq!(released().await, papers);
    }
}
