//! Projects in every state that the rules speak of, with markers in what they protect.

use std::collections::BTreeMap;

use reqwest::Method;
use secondread::llm::Kind;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::model_runs::{critique, offer};
use crate::model_server::{Answer, ModelServer};
use crate::samples::{self, paper, paper_with_model, review};
use crate::site::{Person, Project, Reply, Site, adjudicate, change, deficient, each, form, id, list};

/// Each marker, and the only people whom it may reach. Each of those must be seen to get it, or the sweep proves nothing.
pub const MARKERS: &[(&str, &[&str])] = &[
    // Paper P's generated bundle is being labelled by author, annotator and annotating-admin.
    ("zzlabel", &["author", "admin-of-study", "adjudicating-admin", "site-admin"]),
    ("zznotes", &["author"]),
    ("zzorigin", &["admin-of-study", "adjudicating-admin", "site-admin", "researcher"]),
    ("zzscore", &["admin-of-study", "adjudicating-admin", "site-admin", "researcher"]),
    // Its human bundle is final and released, with a rebuttal.
    ("zzrebuttal", &["admin-of-study", "adjudicating-admin", "site-admin", "researcher", "adjudicator"]),
    ("zzdecided", &["admin-of-study", "adjudicating-admin", "site-admin", "adjudicator", "idle-annotator"]),
    // Another project has gold and predictions for the same reviews. All but the outsider are members there too.
    ("zzgold", &["adjudicating-admin", "site-admin"]),
    ("zzprediction", &["adjudicating-admin", "site-admin", "researcher"]),
    // Paper Q is generated, and adjudicating-admin is adjudicating it.
    ("zzqorigin", &["admin-of-study", "annotating-admin", "site-admin", "researcher", "annotator"]),
    // The annotators of Q, and of R, which the adjudicator holds.
    ("zzname", &["admin-of-study", "annotating-admin", "adjudicating-admin", "site-admin"]),
    // In a literature project, annotating-admin is judging a sample of references.
    ("zzverdict", &["site-admin", "researcher"]),
];

pub struct World {
    pub people: Vec<Person>,
    /// What each variable part of a path can be.
    pub parts: BTreeMap<&'static str, Vec<String>>,
    pub idle: i64,
    /// Segments that bodies name: of the marked label, and of the adjudicator's bundle.
    pub labelled_segment: String,
    pub disputed_segment: String,
    /// Rows of the leaderboard that a model earned.
    pub entries: Vec<String>,
    pub model: ModelServer,
}

pub fn last(path: &str) -> String {
    path.rsplit('/').next().unwrap().into()
}

fn strings(ids: Value) -> Vec<String> {
    list(&ids).iter().map(|id| id.as_str().map_or(id.to_string(), String::from)).collect()
}

/// Two annotators submit different labels.
async fn dispute(project: &Project<'_>, bundle: &str, pair: &[Person; 2]) -> String {
    project.assign(bundle, &pair[0]).await.finish(&[("ablation", deficient("neglect", "It is there."))]).await;
    let second = project.assign(bundle, &pair[1]).await;
    second.finish(&[]).await;
    second.segment("ablation").into()
}

pub async fn plant(site: &Site) -> World {
    let (study, gold, other) = (site.project("study").await, site.project("gold").await, site.project("other").await);
    let everything = ["annotator", "adjudicator", "admin", "researcher"];
    let (author, annotator) =
        (study.member("author", &["annotator"]).await, study.member("annotator", &["annotator", "researcher"]).await);
    let (annotating_admin, adjudicating_admin) =
        (study.member("annotating-admin", &everything).await, study.member("adjudicating-admin", &everything).await);
    let (adjudicator, researcher) =
        (study.member("adjudicator", &["adjudicator"]).await, study.member("researcher", &["researcher"]).await);
    let idle = study.member("idle-annotator", &["annotator"]).await;
    let pair = [study.member("zzname-1", &["annotator"]).await, study.member("zzname-2", &["annotator"]).await];
    for (person, roles) in [
        (&annotating_admin, &everything[..]),
        (&adjudicating_admin, &everything),
        (&annotator, &["researcher"]),
        (&researcher, &["researcher"]),
    ] {
        gold.join(person, roles).await;
    }

    let mut p = paper("P");
    p["review#1"]["rebuttals"] = json!(["The ablation of the pruning steps is in Table 1, zzrebuttal."]);
    p["zzorigin"] = review("a machine", "zzgold");
    p["zzorigin"]["score"] = json!({"Rating": "zzscore"});
    let mut closed = paper("Closed");
    closed["submission_version"] = "unverified".into();
    study
        .import(
            &[p.clone(), paper_with_model("Q", "zzqorigin"), paper("R"), paper("Open"), paper("Waiting"), closed],
            false,
        )
        .await;
    study.import(&[paper("Practice")], true).await;
    // Under another title, so that only its reviews say which paper it is.
    p["title"] = "P, camera-ready".into();
    gold.import(&[p, paper("Unrelated")], true).await;
    let good = gold
        .score(
            &gold.admin,
            "good.jsonl",
            r#"{"paper": "P, camera-ready", "review": "zzorigin", "segment": 2, "explanation": "zzprediction"}"#,
        )
        .await;
    let failed = gold
        .score(&gold.admin, "bad.jsonl", r#"{"paper": "P, camera-ready", "review": "zzprediction", "segment": 2}"#)
        .await;

    let model = ModelServer::start(|_| Answer::text("3. No. zzprediction")).await;
    offer(site, &model, Kind::Openai, json!({})).await;
    let asked = critique(&gold, json!({"origin": "all"})).await;
    let calls = each(&gold.get(&format!("runs/{}/calls", id(&asked))).await["items"], "id");
    let entries = strings(each(&gold.get("leaderboard?origin=all").await["rows"], "entry"));
    let entries: Vec<_> = entries.into_iter().filter(|entry| Uuid::parse_str(entry).is_ok()).take(2).collect();
    gold.admin.put(&gold.at("leaderboard/publication"), json!({"published": true, "origin": "all"})).await.ok();
    let analysed = study.admin.post(&study.at("analysis"), json!({"topic": "diversity"})).await.ok();
    assert_eq!(study.admin.finished(&study.at(&format!("runs/{}", id(&analysed)))).await["status"], "done");

    let mut bundles = BTreeMap::new();
    for (title, generated) in [
        ("P", false),
        ("P", true),
        ("Q", true),
        ("R", false),
        ("Open", false),
        ("Waiting", false),
        ("Closed", false),
        ("Practice", false),
    ] {
        bundles.insert((title, generated), study.bundle(title, generated).await);
    }
    let bundle = |title, generated| bundles[&(title, generated)].as_str();
    let pdf = form(&[("p.pdf", &samples::pdf("the ablation of the pruning steps"))], &[]);
    Reply::to(study.admin.api(Method::PUT, &format!("{}/submission", bundle("P", true))).multipart(pdf)).await.ok();
    study.admin.put(&format!("{}/practice", bundle("Practice", false)), json!({"offered": true})).await.ok();
    let decided = dispute(&study, bundle("P", false), &pair).await;
    adjudicate(&adjudicator, bundle("P", false), [change(&decided, 0, deficient("neglect", "zzdecided"))]).await;
    adjudicator.get(&format!("{}/paper", bundle("P", false))).await.ok();
    study.release().await;
    dispute(&study, bundle("Waiting", false), &pair).await;
    dispute(&study, bundle("Q", true), &pair).await;
    adjudicating_admin.post(&format!("{}/adjudicator", bundle("Q", true)), json!({})).await.ok();
    let disputed_segment = dispute(&study, bundle("R", false), &pair).await;
    adjudicator.post(&format!("{}/adjudicator", bundle("R", false)), json!({})).await.ok();

    study.admin.put(&format!("{}/slots", bundle("P", true)), json!({"slots": 3})).await.ok();
    let mut works = Vec::new();
    for person in [&author, &annotator, &annotating_admin] {
        works.push(study.assign(bundle("P", true), person).await);
    }
    let labelled_segment = works[0].segment("ablation").to_owned();
    let mut label = deficient("typo", "zzlabel");
    (label["unsure"], label["question"]) = (true.into(), "zzlabel?".into());
    works[0].finish(&[("ablation", label)]).await;
    author.put(&format!("{}/notes", works[0].path), json!({"text": "zznotes", "version": 0})).await.ok();
    author
        .post(
            &format!("{}/reports", works[0].path),
            json!({"kind": "segmentation", "segment": labelled_segment, "text": "zzlabel"}),
        )
        .await
        .ok();

    let preview = study.upload(&[("zzorigin.csv", b"title,review,model\nNew,zzlabel.,zzorigin")], &[]).await;
    let invited = study
        .admin
        .post(&study.at("invitations"), json!({"emails": "new@example.org", "roles": ["annotator"]}))
        .await
        .ok();
    let [article, sample] = super::literature::plant(site, &annotating_admin, &researcher).await;
    let mut all_bundles: Vec<String> = bundles.values().map(|path| last(path)).collect();
    all_bundles.push(last(&gold.bundle("P, camera-ready", true).await));
    let parts = BTreeMap::from([
        ("*file", vec!["app.css".into()]),
        ("project", vec!["study".into(), "gold".into(), "lit".into()]),
        ("article", vec![article]),
        ("bundle", all_bundles),
        ("assignment", works.iter().map(|work| last(&work.path)).chain([sample]).collect()),
        ("segment", vec![labelled_segment.clone(), disputed_segment.clone()]),
        ("paper", strings(each(&idle.get(&study.at("open-papers")).await.ok()["items"], "id"))),
        ("user", vec![author.id.to_string()]),
        ("credential", strings(each(&author.get("/me/credentials").await.ok(), "id"))),
        ("secret", vec![last(invited[0]["link"].as_str().unwrap())]),
        ("invitation", strings(each(&study.get("invitations").await, "id"))),
        ("key", vec!["typo".into()]),
        ("import", vec![id(&preview)]),
        ("run", vec![id(&good), id(&failed), id(&asked), id(&analysed)]),
        ("call", strings(calls)),
        ("entry", entries.clone()),
        ("prompt", vec!["reviewer-guidelines".into()]),
        ("question", strings(each(&study.get("questions").await["open"]["items"], "id"))),
        ("report", strings(each(&study.get("reports").await["reports"]["items"], "id"))),
    ]);
    let idle_id = idle.id;
    let people = [
        author,
        annotator,
        annotating_admin,
        adjudicating_admin,
        adjudicator,
        researcher,
        idle,
        study.admin,
        other.admin,
    ];
    let people = people.into_iter().chain([site.site_admin.clone(), site.stranger.clone()]).collect();
    World { people, parts, idle: idle_id, labelled_segment, disputed_segment, entries, model }
}
