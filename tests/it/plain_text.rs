//! Puts script, SQL, formula and header text into the fields that people fill in, then reads the whole site.

use std::collections::BTreeSet;

use regex::Regex;
use secondread::llm::Kind;
use serde_json::{Value, json};

use crate::mail::mail_server;
use crate::model_runs::{critique, with};
use crate::model_server::{Answer, KEY, ModelServer};
use crate::samples::{paper, unzip};
use crate::site::{Person, Reply, Site, adjudicate, change, deficient, id, list};

/// Each text has the name of its field, so that a failure says which.
fn text(field: &str) -> String {
    format!("=zz{field}()\"'></script><zz zz=1>';drop table users;--\r\nZz: 1")
}

fn planted_paper(title: &str) -> Value {
    let mut paper = paper(&text(title));
    for field in ["abstract", "meta_review", "body_text", "decision"] {
        paper[field] = text(field).into();
    }
    let review = &mut paper["review#1"];
    (review["rebuttals"], review["score"]) = (json!([text("rebuttal")]), json!({text("scale"): text("score")}));
    review["review"][1] =
        json!({"segment_text": text("segment") + title, "reliability": "Yes", text("key"): text("value")});
    review["review"][2]["explanation"] = text("gold").into();
    paper[text("model")] = review.clone();
    paper
}

/// Gives the people, and the addresses that no page links to.
async fn plant(site: &Site) -> (Vec<Person>, Vec<String>) {
    let project = site.project("p").await;
    let admin = &project.admin;
    let post = async |rest: &str, body: Value| admin.post(&project.at(rest), body).await.ok();
    let (ada, ben) = (project.member("ada", &["annotator"]).await, project.member("ben", &["annotator"]).await);
    let judge = project.member("judge", &["adjudicator"]).await;
    for person in [&ada, &ben, &judge, admin] {
        let name = json!({"name": text("person")});
        Reply::to(person.api(reqwest::Method::PATCH, "/me").json(&name)).await.ok();
        person.post("/me/tokens", json!({"name": text("token")})).await.ok();
    }
    let version = project.get("guidelines").await["version"].clone();
    admin.put(&project.at("guidelines"), json!({"text": text("guidelines"), "version": version})).await.ok();
    post("error-types", json!({"name": text("type"), "definition": text("definition")})).await;
    project.import(&[planted_paper("released")], true).await;
    project.import(&[planted_paper("labelled"), planted_paper("open")], false).await;
    let table = format!("title,review,\"{0}\"\nA,\"{0}\",\"{0}\"", text("column").replace('"', "\"\""));
    let name = text("file").replace("\r\n", "");
    for apply in ["false", "true"] {
        project.upload(&[(&name, table.as_bytes())], &[("terms", &text("terms")), ("apply", apply)]).await;
    }
    project.upload(&[(&name, b"{")], &[]).await;

    let mut unlinked = Vec::new();
    for (title, is_settled) in [("labelled", true), ("open", false)] {
        let bundle = project.bundle(&text(title), false).await;
        let (first, second) = (project.assign(&bundle, &ada).await, project.assign(&bundle, &ben).await);
        let (segment, evidence) = (first.segment("ablation"), json!([{"source": "paper", "quote": text("quote")}]));
        let more = json!({"unsure": true, "question": text("question"), "evidence": evidence});
        ada.put(&format!("{}/notes", first.path), json!({"text": text("notes"), "version": 0})).await.ok();
        let report = json!({"kind": "segmentation", "segment": segment, "text": text("report")});
        ada.post(&format!("{}/reports", first.path), report).await.ok();
        first.finish(&[("ablation", with(deficient("neglect", &text("explanation")), more))]).await;
        second.finish(&[]).await;
        unlinked.push(first.path.clone());
        if is_settled {
            let decision = with(deficient("neglect", &text("decided")), json!({"note": text("note")}));
            adjudicate(&judge, &bundle, [change(segment, 0, decision)]).await;
        } else {
            judge.post(&format!("{bundle}/adjudicator"), json!({})).await.ok();
        }
    }
    let question = project.get("questions").await["open"]["items"][0].clone();
    let answer = json!({"segment": question["segment"], "answer": text("answer")});
    post(&format!("questions/{}/answer", id(&question)), answer).await;
    post("releases", json!({"note": text("release")})).await;

    let reply = format!("1. Yes\n2. Yes\n3. No. {}\n4. Yes", text("reply"));
    let models = ModelServer::start(move |_| Answer::text(&reply)).await;
    let provider = json!({"name": "openai", "kind": "openai", "base_url": models.url(Kind::Openai), "key_variable": "TEST_API_KEY"});
    site.site_admin.put("/providers", with(provider.clone(), json!({"name": text("provider")}))).await.ok();
    site.site_admin.put("/providers", provider).await.ok();
    assert_eq!(critique(&project, json!({"name": text("run")})).await["status"], "done");
    admin.put(&project.at("leaderboard/publication"), json!({"published": true})).await.ok();

    project.configure(json!({"name": text("project"), "consent_text": text("consent")})).await.ok();
    let invited = post("invitations", json!({"emails": "=zz'+1@example.org", "roles": ["annotator"]})).await;
    unlinked.extend(list(&invited).iter().map(|one| one["link"].as_str().unwrap().replace(&site.config.url, "")));
    let formats = ["csv", "xlsx", "archive"];
    unlinked.extend(formats.map(|format| format!("/api/v1/projects/p/export?format={format}&names=true")));
    unlinked.push(format!("/projects/p/bundles?q={}", text("search").replace("\r\n", "%0D%0A")));
    (vec![ada, judge, project.admin, site.site_admin.clone()], unlinked)
}

async fn plant_literature(site: &Site) {
    let admin = &site.site_admin;
    admin.post("/projects", json!({"slug": "l", "name": "L", "kind": "literature"})).await.ok();
    let cited = json!({"title": text("cited"), "authors": [text("author")], "journal": text("venue"), "year": 2020});
    let output = json!({"Literature Review": text("written"), "References": [cited]});
    let article = json!({
        "title": text("article"), "keywords": [text("keyword")], "key_points": [text("point")],
        "journal": text("journal"), "discipline": text("discipline"), "model": text("writer"), "output": output,
    });
    admin.upload("/projects/l/articles", &[("a.jsonl", article.to_string().as_bytes())], &[]).await.ok();
    site.command(&["refs", "load", &site.file("works.jsonl", cited.to_string())]).await.text();
    let run = admin.post("/projects/l/scores", json!({"indexes": ["local"]})).await.ok();
    assert_eq!(admin.finished(&format!("/projects/l/runs/{}", id(&run["run"]))).await["status"], "done");
}

/// Gives its text, unpacked.
fn checked(name: &str, content: &[u8]) -> String {
    if content.starts_with(b"PK") {
        return unzip(content).iter().map(|(part, content)| checked(&format!("{name} {part}"), content)).collect();
    }
    let text = String::from_utf8_lossy(content).into_owned();
    if let Some(table) = text.strip_prefix('\u{feff}') {
        let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(table.as_bytes());
        assert!(rows.records().all(|row| row.unwrap().iter().all(|cell| !cell.starts_with('='))), "{name}");
    } else if text.starts_with('<') {
        let markup = ["<zz", "()\"'>", "<f>"].iter().find_map(|markup| text.find(markup));
        assert_eq!(markup.map(|at| &text[text.floor_char_boundary(at.saturating_sub(60))..at]), None, "{name}");
    }
    text
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_is_typed_stays_text_on_pages_in_files_and_in_headers() {
    let (smtp, mut inbox) = mail_server().await;
    let site = Site::start_with(|config| {
        config.smtp = Some(smtp);
        config.variables.insert("TEST_API_KEY".into(), KEY.into());
    });
    let site = site.await;
    let (people, unlinked) = plant(&site).await;

    plant_literature(&site).await;

    let link = Regex::new(r##"href="([/?][^"#]*)"##).unwrap();
    let (mut all, mut seen) = (String::new(), BTreeSet::new());
    for person in &people {
        let mut waiting = [vec!["/".to_owned()], unlinked.clone()].concat();
        while let Some(address) = waiting.pop() {
            // Queries multiply, so each path is read with each set of parameter names once, and in each format.
            let (path, query) = address.split_once('?').unwrap_or((&address, ""));
            let names = query
                .split('&')
                .map(|pair| if pair.starts_with("format") { pair } else { pair.split('=').next().unwrap() });
            if !seen.insert(format!("{} {path} {:?}", person.name, names.collect::<BTreeSet<_>>())) {
                continue;
            }
            let reply = person.page(&address).await;
            assert!(reply.status < 500 && !format!("{:?}", reply.headers).contains("zz"), "{address}");
            let text = checked(&address, &reply.body);
            let links = link.captures_iter(&text).map(|found| found[1].replace("&#38;", "&").replace("&amp;", "&"));
            waiting.extend(links.map(|link| if link.starts_with('?') { format!("{path}{link}") } else { link }));
            waiting.extend(reply.headers.get("location").map(|to| to.to_str().unwrap().to_owned()));
            all += &text;
        }
    }
    let fields = "person token guidelines type definition released labelled open abstract meta_review body_text decision \
        rebuttal scale score segment key value gold model column file terms quote question notes report explanation decided \
        note answer release reply provider run project consent search \
        cited author venue written article keyword point journal discipline writer";
    let unseen: Vec<_> = fields.split(' ').filter(|field| !all.contains(&format!("zz{field}("))).collect();
    assert_eq!(unseen, [""; 0], "the test never met these");

    let mail = inbox.recv().await.unwrap();
    let head = mail.split("\n\n").next().unwrap();
    assert!(head.contains("Subject: Invitation") && !head.contains("\nZz:"), "{mail}");
}
