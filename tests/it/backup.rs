use std::sync::atomic::{AtomicBool, Ordering};

use crate::samples::{file, labelling, paper, unzip, zip};
use crate::site::{Site, adjudicate, change, deficient, run};

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_during_saves_restores_to_the_same_exports() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.import(&[paper("Imported")], true).await;
    project.score(&project.admin, "run.jsonl", r#"{"paper": "Imported", "review": "review#1", "segment": 2}"#).await;
    let (bundle, ada, ben) = labelling(&project, "One").await;
    ada.finish(&[("ablation", deficient("neglect", "Tab\t, line\n, backslash \\N"))]).await;
    ben.finish(&[]).await;
    adjudicate(
        &project.member("chair", &["adjudicator"]).await,
        &bundle,
        [change(ada.segment("ablation"), 0, deficient("typo", "é"))],
    )
    .await;
    project.release().await;
    let (_, busy, _) = labelling(&site.project("busy").await, "Two").await;

    let (backup, finished) = (site.file("site.backup", ""), AtomicBool::new(false));
    let saves = async {
        for version in (0..).take_while(|_| !finished.load(Ordering::Relaxed)) {
            busy.save([change(busy.segment("ablation"), version, deficient("typo", &version.to_string()))]).await.ok();
        }
    };
    tokio::join!(saves, async {
        site.command(&["backup", &backup]).await.text();
        finished.store(true, Ordering::Relaxed);
    });
    assert!(site.command(&["restore", &backup]).await.failure().contains("has accounts or projects"));

    let mut copy = Site::start().await;
    copy.stop_worker().await;
    copy.sql("delete from credentials; set session_replication_role = replica; delete from users; reset session_replication_role").await.unwrap();
    let whole = std::fs::read(&backup).unwrap();
    assert!(
        copy.command(&["restore", &copy.file("cut", &whole[..whole.len() / 2])])
            .await
            .failure()
            .contains("not a whole")
    );
    run(copy.folder.path(), &["restore", &backup]).await.text();
    for format in ["reviewcritique", "jsonl", "csv", "xlsx", "parquet", "archive"] {
        let export = ["export", "--project", "p", "--format", format];
        assert!(copy.command(&export).await.bytes() == site.command(&export).await.bytes(), "{format}");
    }
    // One moment's state: each label has its whole history and no more.
    assert_eq!(copy.count("labels l where version <> (select count(*) from label_history h where (h.assignment_id, h.segment_id) = (l.assignment_id, l.segment_id))").await, 0);
    assert_eq!(
        project.admin.at(&copy.stranger).get("/projects/p/leaderboard?release=1").await.ok(),
        project.get("leaderboard?release=1").await
    );
    assert_eq!(
        copy.command(&["import", &copy.file("more", file(&[paper("More")])), "--project", "p", "--json"]).await.json()
            ["release"],
        3
    );
    assert!(copy.sql("delete from label_history").await.is_err());
}

#[tokio::test]
async fn a_backup_of_an_earlier_schema_is_migrated_and_one_of_a_later_is_refused() {
    let site = Site::start().await;
    site.project("p").await.import(&[paper("One")], true).await;
    let backup = site.file("site.backup", "");
    site.command(&["backup", &backup]).await.text();
    let mut files = unzip(&std::fs::read(&backup).unwrap());
    let mut restore_as = async |schema: i64, without: &[&str]| {
        files.retain(|name, _| !without.contains(&name.as_str()));
        let tables: Vec<&String> = files.keys().filter(|name| !name.ends_with(".json")).collect();
        let manifest = serde_json::json!({"schema": schema, "tables": tables}).to_string();
        files.insert("secondread-backup.json".into(), manifest.into());
        let entries: Vec<_> = files.iter().map(|(name, content)| (name.as_str(), content.as_slice())).collect();
        run(&site.folder.path().join("copy"), &["restore", &site.file("edited.backup", zip(&entries))]).await
    };
    assert!(restore_as(9999, &[]).await.failure().contains("later version"));
    restore_as(5, &["fetched", "import_files", "imports"]).await.text();
    let export = ["export", "--project", "p", "--format", "jsonl"];
    assert_eq!(run(&site.folder.path().join("copy"), &export).await.text(), site.command(&export).await.text());
}
