use serde_json::json;

use crate::samples::labelling;
use crate::site::{Site, adjudicate, change, deficient, each, id};

#[tokio::test]
async fn agreement_is_measured_before_adjudication_and_the_meeting_groups_disputes() {
    let site = Site::start().await;
    let project = site.project("p").await;
    assert_eq!(project.get("agreement").await["verdict"]["krippendorff_alpha"], json!(null));
    let (bundle, ada, ben) = labelling(&project, "One").await;
    ada.finish(&[("ablation", deficient("neglect", "a")), ("baselines", deficient("subjective", "a"))]).await;
    assert_eq!(project.get("agreement").await["per_type"], json!([]));
    ben.finish(&[("ablation", deficient("neglect", "b"))]).await;
    adjudicate(
        &project.member("chair", &["adjudicator"]).await,
        &bundle,
        [change(ada.segment("baselines"), 0, deficient("subjective", "c"))],
    )
    .await;

    // Three of four verdicts agree. Kappa is (3/4 - 1/2) / (1 - 1/2), and alpha is 1 - 7 * 2 / (2 * 5 * 3).
    let found = project.get("agreement").await;
    assert_eq!(
        json!([found["verdict"]["raw"], found["verdict"]["pairs"][0]["kappa"], found["error_type"]["raw"]]),
        json!([0.75, 0.5, 1.0])
    );
    assert!((found["verdict"]["krippendorff_alpha"].as_f64().unwrap() - 8.0 / 15.0).abs() < 1e-12);
    assert!((found["positive"].as_f64().unwrap() - 2.0 / 3.0).abs() < 1e-12);
    assert_eq!(
        (&found["confusion_labels"], &found["confusion"]),
        (&json!(["Fine", "Neglect", "Subjective"]), &json!([[2, 0, 1], [0, 1, 0], [1, 0, 0]]))
    );
    assert_eq!((each(&found["upheld"], "disputes"), each(&found["upheld"], "upheld")), (json!([1, 1]), json!([0, 1])));

    let meeting = ben.person.get(&project.at("disputes")).await.ok();
    assert_eq!(each(&meeting["groups"], "error_type"), json!(["Subjective"]));
    assert_eq!(each(&meeting["groups"][0]["disputes"][0]["labels"], "verdict"), json!(["deficient", "fine"]));
    project.admin.put(&format!("{bundle}/practice"), json!({"offered": true})).await.ok();
    assert_eq!(ben.person.get(&project.at("disputes")).await.ok()["groups"], json!([]));
}

#[tokio::test]
async fn a_question_is_answered_and_work_is_reported() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (_, ada, ben) = labelling(&project, "One").await;
    ada.person.put(&format!("{}/place", ada.path), json!({"active_seconds": 180})).await.ok();
    // A second tab reports the same minutes.
    ada.person.put(&format!("{}/place", ada.path), json!({"active_seconds": 180})).await.ok();
    ada.finish(&[("ablation", json!({"verdict": "fine", "unsure": true, "question": "Is Table 1 one?"}))]).await;
    project.admin.put(&format!("{}/due-date", ben.path), json!({"due_on": "2020-01-01"})).await.ok();
    let dashboard = project.get("dashboard").await;
    assert_eq!(
        (each(&dashboard["stages"], "accepted"), each(&dashboard["overdue"], "name")),
        (json!([0, 1, 0, 0]), json!([ben.person.name]))
    );
    assert_eq!(
        (dashboard["active_minutes"][0].as_f64().unwrap().round(), &dashboard["open_questions"]),
        (3.0, &json!(1))
    );

    let question = project.get("questions").await["open"]["items"][0].clone();
    project
        .admin
        .post(
            &project.at(&format!("questions/{}/answer", id(&question))),
            json!({"segment": question["segment"], "answer": "Yes."}),
        )
        .await
        .ok();
    assert_eq!(
        (each(&ada.view().await["answers"], "answer"), ben.view().await["answers"].clone()),
        (json!(["Yes."]), json!([]))
    );
    assert_eq!(project.get("dashboard").await["open_questions"], 0);

    crate::site::Reply::to(ada.person.api(reqwest::Method::PATCH, "/me").json(&json!({"name": "=Ada"}))).await.ok();
    let report = project.admin.get(&project.at("work-report.csv")).await.text();
    assert!(report.contains("'=Ada,ada-of-one@example.org,1,4,0,0,0.05,0"), "{report}");
    assert_eq!(each(&project.get("work-report?to=2020-01-01").await, "papers_submitted"), json!([0, 0]));
    assert_eq!(each(&project.get("audit?q=submitted").await["entries"]["items"], "person"), json!(["=Ada"]));
}
