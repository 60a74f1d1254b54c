use serde_json::json;

use crate::samples::{labelling, paper, paper_with_model};
use crate::site::{Site, Work, change, each, fine, id, list};

#[tokio::test(flavor = "multi_thread")]
async fn simultaneous_claims_never_overfill_a_bundle() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.import(&[paper("One"), paper("Two"), paper("Three")], false).await;
    let mut people = Vec::new();
    for number in 0..12 {
        people.push(project.member(&format!("a{number}"), &["annotator"]).await);
    }
    let offers = people[0].get(&project.at("open-papers")).await.ok();
    let claims: Vec<String> =
        list(&offers["items"]).iter().map(|paper| project.at(&format!("open-papers/{}/claim", id(paper)))).collect();
    let replies = futures_util::future::join_all(
        claims.iter().flat_map(|claim| people.iter().map(|person| person.post(claim, json!({})))),
    )
    .await;
    let with_status = |status| replies.iter().filter(|reply| reply.status == status).count();
    assert_eq!((with_status(200), with_status(409)), (6, 30));
    assert_eq!(site.count("(select from assignments group by bundle_id having count(*) = 2) full_bundles").await, 3);

    // The database refuses a third, whatever the program does.
    for slot in ["2", "3", "null"] {
        let third = format!(
            "insert into assignments (bundle_id, project_id, paper_id, slots, user_id, slot) select id, project_id, paper_id, slots, {}, {slot} from bundles",
            project.admin.id
        );
        assert!(site.sql(&third).await.unwrap_err().to_string().contains("violates"));
    }
}

#[tokio::test]
async fn a_dropouts_slot_is_given_to_another_and_their_work_is_kept() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (bundle, ada, ben) = labelling(&project, "One").await;
    let cem = project.member("cem", &["annotator"]).await;
    ada.save([change(ada.segment("Summary"), 0, fine())]).await.ok();
    project
        .admin
        .post(&format!("{bundle}/assignments"), json!({"user_id": cem.id}))
        .await
        .refused(409, "all the annotators");
    ben.person.delete(&ada.path).await.refused(404, "no such");

    project.admin.delete(&ada.path).await.ok();
    ada.save([change(ada.segment("ablation"), 0, fine())]).await.refused(409, "withdrawn");
    assert_eq!(project.admin.post(&project.at("auto-assign"), json!({})).await.ok()["assigned"], 1);
    let replacement = Work::open(&cem, &cem.get(&project.at("work")).await.ok()["assignments"][0]).await;
    assert_eq!(replacement.view().await["labels"], json!([]));
    project.admin.put(&project.at(&format!("members/{}", cem.id)), json!({"roles": []})).await.ok();
    assert_eq!(list(&project.assign(&bundle, &ada.person).await.view().await["labels"]).len(), 1);

    ben.finish(&[]).await;
    project.admin.put(&format!("{bundle}/slots"), json!({"slots": 1})).await.refused(409, "Withdraw one first");
    ada.person.post(&format!("{bundle}/conflict"), json!({"reason": "My student"})).await.ok();
    project
        .admin
        .post(&format!("{bundle}/assignments"), json!({"user_id": ada.person.id}))
        .await
        .refused(409, "conflict of interest");
    project.admin.put(&format!("{bundle}/slots"), json!({"slots": 1})).await.ok();
    assert_eq!(project.admin.get(&bundle).await.ok()["state"], "adjudication");
}

#[tokio::test]
async fn auto_assignment_balances_load_within_quota_groups_and_conflicts() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.configure(json!({"weekly_quota": 3, "days_to_label": 7})).await.ok();
    let papers: Vec<_> = (0..4).map(|number| paper_with_model(&format!("Paper {number}"), "model-x")).collect();
    project.import(&papers, false).await;
    let mut people = Vec::new();
    for (number, pool) in ["human", "human", "human", "human", "generated", "generated"].into_iter().enumerate() {
        let person = project.member(&format!("a{number}"), &["annotator"]).await;
        project
            .admin
            .put(&project.at(&format!("members/{}", person.id)), json!({"roles": ["annotator"], "pool": pool}))
            .await
            .ok();
        people.push(person);
    }
    project
        .admin
        .post(&format!("{}/conflict", project.bundle("Paper 0", false).await), json!({"user_id": people[4].id}))
        .await
        .ok();
    let assign = async |most: Option<u32>| {
        project.admin.post(&project.at("auto-assign"), json!({"per_person": most})).await.ok()
    };

    project.admin.post(&project.at("auto-assign"), json!({"due_on": "2020-01-01"})).await.refused(422, "has passed");
    assert_eq!(assign(Some(1)).await, json!({"assigned": 6, "unfilled": 10}));
    assert_eq!(assign(None).await, json!({"assigned": 8, "unfilled": 2}));
    let mut loads = Vec::new();
    for person in &people {
        loads.push(list(&person.get(&project.at("work")).await.ok()["assignments"]).len());
    }
    assert_eq!(loads, [2, 2, 2, 2, 3, 3]);
    let with = "assignments a join bundles b on b.id = bundle_id join memberships m on m.user_id = a.user_id";
    assert_eq!(
        site.count(&format!("{with} where b.generated <> (m.pool = 'generated') or due_on <> current_date + 7")).await,
        0
    );
    assert_eq!(site.count("assignments join conflicts using (user_id, paper_id)").await, 0);
    let left = people[5].get(&project.at("open-papers")).await.ok();
    people[5]
        .post(&project.at(&format!("open-papers/{}/claim", id(&left["items"][0]))), json!({}))
        .await
        .refused(409, "weekly quota");
}

#[tokio::test]
async fn open_papers_are_found_by_title_and_abstract() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let mut speech = paper("Small decoders");
    speech["abstract"] = "We study speech recognition.".into();
    project.import(&[speech, paper("Graph kernels")], false).await;
    let ada = project.member("ada", &["annotator"]).await;
    for (words, found) in [
        ("graphs", json!(["Graph kernels"])),
        ("vision speech", json!(["Small decoders"])),
        ("' or x=x & | !", json!([])),
    ] {
        let request = ada.api(reqwest::Method::GET, &project.at("open-papers")).query(&[("q", words)]);
        assert_eq!(each(&crate::site::Reply::to(request).await.ok()["items"], "title"), found);
    }
}

#[tokio::test]
async fn practice_gives_feedback_and_never_counts() {
    let site = Site::start().await;
    let project = site.project("p").await;
    project.import(&[paper("Gold")], true).await;
    project.import(&[paper("Real")], false).await;
    let (ada, real) = (project.member("ada", &["annotator"]).await, project.bundle("Real", false).await);
    project.configure(json!({"require_practice": true})).await.refused(409, "first offer");
    project
        .admin
        .put(&format!("{}/practice", project.bundle("Gold", false).await), json!({"offered": true}))
        .await
        .ok();
    project.configure(json!({"require_practice": true})).await.ok();
    project.admin.post(&format!("{real}/assignments"), json!({"user_id": ada.id})).await.refused(409, "practice round");

    let before = project.export("format=jsonl&release=current").await.text();
    for person in [&ada, &project.member("ben", &["annotator"]).await] {
        let practice = Work::open(person, &person.post(&project.at("practice"), json!({})).await.ok()).await;
        assert_eq!(practice.view().await["feedback"], json!(null));
        practice.finish(&[]).await;
        let feedback = practice.view().await["feedback"].clone();
        let missed = list(&feedback).iter().find(|one| one["verdict"] == "deficient").unwrap();
        assert_eq!(
            (&missed["segment"], &missed["explanations"]),
            (&json!(practice.segment("ablation")), &json!(["Table 1 is that ablation."]))
        );
        practice.post("reopen").await.refused(409, "stand");
    }
    assert_eq!(project.export("format=jsonl&release=current").await.text(), before);
    assert_eq!(project.get("agreement").await["verdict"]["items"], 0);
    project.assign(&real, &ada).await;
}
