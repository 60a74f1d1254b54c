//! Plants marker text where rules 1 to 3 protect it, then calls every route as every kind of person.
//!
//! The routes come from the router. One that nobody here can call with success fails the test, so a new route
//! needs its ids, query or body below before the suite passes again.

use std::collections::{BTreeMap, BTreeSet};

use reqwest::{Method, RequestBuilder};
use secondread::config::Smtp;
use serde_json::{Value, json};

use crate::samples::{self, paper, paper_with_model, readable, review};
use crate::site::{Person, Project, Reply, Site, adjudicate, change, deficient, each, fine, form, id, list};

/// Each marker, and the only people whom it may reach. Each of those must be seen to get it, or the sweep proves nothing.
const MARKERS: &[(&str, &[&str])] = &[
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
    ("zzqorigin", &["admin-of-study", "annotating-admin", "site-admin"]),
    // The annotators of Q, and of R, which the adjudicator holds.
    ("zzname", &["admin-of-study", "annotating-admin", "adjudicating-admin", "site-admin"]),
];

struct World {
    people: Vec<Person>,
    /// What each variable part of a path can be.
    parts: BTreeMap<&'static str, Vec<String>>,
    idle: i64,
    /// Segments that bodies name: of the marked label, and of the adjudicator's bundle.
    labelled_segment: String,
    disputed_segment: String,
}

fn last(path: &str) -> String {
    path.rsplit('/').next().unwrap().into()
}

/// Two annotators submit different labels.
async fn dispute(project: &Project<'_>, bundle: &str, pair: &[Person; 2]) -> String {
    project.assign(bundle, &pair[0]).await.finish(&[("ablation", deficient("neglect", "It is there."))]).await;
    let second = project.assign(bundle, &pair[1]).await;
    second.finish(&[]).await;
    second.segment("ablation").into()
}

async fn plant(site: &Site) -> World {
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
    let strings = |ids: Value| list(&ids).iter().map(|id| id.as_str().unwrap().to_owned()).collect::<Vec<_>>();
    let mut all_bundles: Vec<String> = bundles.values().map(|path| last(path)).collect();
    all_bundles.push(last(&gold.bundle("P, camera-ready", true).await));
    let parts = BTreeMap::from([
        ("*file", vec!["app.css".into()]),
        ("project", vec!["study".into(), "gold".into()]),
        ("bundle", all_bundles),
        ("assignment", works.iter().map(|work| last(&work.path)).collect()),
        ("segment", vec![labelled_segment.clone(), disputed_segment.clone()]),
        ("paper", strings(each(&idle.get(&study.at("open-papers")).await.ok()["items"], "id"))),
        ("user", vec![author.id.to_string()]),
        ("credential", strings(each(&author.get("/me/credentials").await.ok(), "id"))),
        ("secret", vec![last(invited[0]["link"].as_str().unwrap())]),
        ("invitation", strings(each(&study.get("invitations").await, "id"))),
        ("key", vec!["typo".into()]),
        ("import", vec![id(&preview)]),
        ("run", vec![id(&good), id(&failed)]),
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
    World { people, parts, idle: idle_id, labelled_segment, disputed_segment }
}

impl World {
    /// Every way to fill in a route's variable parts.
    fn paths(&self, route: &str) -> Vec<String> {
        let Some((before, rest)) = route.split_once('{') else { return vec![route.into()] };
        let (name, after) = rest.split_once('}').unwrap();
        let values =
            self.parts.get(name).unwrap_or_else(|| panic!("{route} is not covered: nothing stands for {{{name}}}"));
        values
            .iter()
            .flat_map(|value| self.paths(after).into_iter().map(move |after| format!("{before}{value}{after}")))
            .collect()
    }

    fn queries(route: &str) -> Vec<String> {
        let formats = ["reviewcritique", "jsonl", "csv", "xlsx", "parquet", "archive"].into_iter();
        let options = ["", "&release=current&names=true", "&without_labels=true"];
        let plain = |queries: &[&str]| queries.iter().map(|query| query.to_string()).collect();
        match last(route).as_str() {
            "export" => formats.flat_map(|format| options.map(|option| format!("format={format}{option}"))).collect(),
            "diff" => plain(&["from=1&to=current", "from=2&to=1"]),
            "leaderboard" => plain(&["", "origin=all", "origin=generated"]),
            "stats" => plain(&["", "release=1"]),
            "bundles" | "open-papers" | "audit" => plain(&["", "q=P"]),
            _ => plain(&[""]),
        }
    }

    /// One body serves all JSON routes, as each ignores the fields that it does not know.
    fn with_body(&self, route: &str, request: RequestBuilder) -> RequestBuilder {
        let (change_of, name) = (|segment| json!([change(segment, 0, fine())]), last(route));
        let mut body = json!({
            "name": "Name", "slug": "new", "definition": "", "text": "Text", "version": 1, "answer": "Yes.", "slots": 4, "offered": true,
            "email": "idle-annotator@example.org", "password": "long enough", "current_password": "long enough", "new_password": "long enough too",
            "emails": "a@example.org", "roles": ["annotator"], "annotators_per_bundle": 2, "upheld": false, "source": "Venue/2031/Conference",
            "kind": "segmentation", "segment": self.labelled_segment, "action": "merge", "changes": change_of(&self.labelled_segment),
        });
        match name.as_str() {
            "assignments" => body["user_id"] = self.idle.into(),
            "decisions" => body["changes"] = change_of(&self.disputed_segment),
            "imports" => {
                return request.multipart(form(&[("more.jsonl", samples::file(&[paper("More")]).as_bytes())], &[]));
            }
            "paper" => return request.multipart(form(&[], &[("title", "Pasted"), ("review_1", "Good.")])),
            "runs" => return request.multipart(form(&[("rows.jsonl", b"{}")], &[])),
            "submission" => return request.multipart(form(&[("p.pdf", &samples::pdf("pruning"))], &[])),
            _ => {}
        }
        request.json(&body)
    }
}

/// Copies every table aside, and gives the statement that puts them back.
async fn checkpoint(site: &Site) -> String {
    let tables = "select quote_ident(table_name), string_agg(quote_ident(column_name), ', ') from information_schema.columns
                  where table_schema = 'public' and is_generated = 'NEVER' and table_name in (select tablename from pg_tables) group by 1";
    let tables: Vec<(String, String)> = sqlx::query_as(tables).fetch_all(&site.db).await.unwrap();
    let copy: String = tables
        .iter()
        .map(|(table, columns)| format!("create table kept.{table} as select {columns} from {table};"))
        .collect();
    site.sql(&format!("create schema kept; {copy}")).await.unwrap();
    let back = |(table, columns): &(String, String)| {
        format!("delete from {table}; insert into {table} ({columns}) overriding system value table kept.{table};")
    };
    format!(
        "set local session_replication_role = replica; set local synchronous_commit = off; {}",
        tables.iter().map(back).collect::<String>()
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_shows_a_marker_to_anyone_whom_the_rules_bar() {
    let mut site = Site::start().await;
    let mut world = plant(&site).await;
    // Without a worker, jobs stay queued and nothing reaches the mail server or OpenReview.
    site.stop_worker().await;
    site.config.smtp = Some(Smtp { url: "smtp://127.0.0.1:1".into(), from: "site@example.org".into() });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let with_mail = Person::signed_out(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(secondread::web::serve(
        listener,
        secondread::web::App::new(site.db.clone(), site.config.clone()),
        Default::default(),
    ));
    world.people.iter_mut().for_each(|person| *person = person.at(&with_mail));
    let queued = site.site_admin.upload("/projects/gold/runs", &[("queued.jsonl", b"{}")], &[]).await.ok();
    world.parts.get_mut("run").unwrap().push(id(&queued));
    let idle = world.people.iter().position(|person| person.id == world.idle).unwrap();
    let link = site.site_admin.post(&format!("/users/{}/reset-link", world.idle), json!({})).await.ok();
    let login = site
        .stranger
        .post(&format!("/links/{}", last(link["link"].as_str().unwrap())), json!({"password": "long enough"}))
        .await
        .login();
    world.people[idle] = world.people[idle].with(login);
    let restore = checkpoint(&site).await;

    let (mut reached, mut leaks, mut uncovered) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (method, route) in secondread::web::routes() {
        // These need a provider or the metrics token, and `oidc` and `operation` test them.
        let mut covered = ["/api/v1/sign-ons", "/sign-in/callback", "/metrics"].contains(&route.as_str());
        let addresses = world
            .paths(&route)
            .into_iter()
            .flat_map(|path| World::queries(&route).into_iter().map(move |query| format!("{path}?{query}")));
        for (address, person) in
            addresses.flat_map(|address| world.people.iter().map(move |person| (address.clone(), person)))
        {
            let request = person.request(method.clone(), &address);
            let reply = Reply::to(if [Method::GET, Method::DELETE].contains(&method) {
                request
            } else {
                world.with_body(&route, request)
            })
            .await;
            let text = format!("{:?} {}", reply.headers, readable(&reply.body));
            assert!(reply.status < 500, "{method} {address} as {}: {text}", person.name);
            for (marker, allowed) in MARKERS.iter().filter(|(marker, _)| text.contains(marker)) {
                reached.insert((*marker, person.name.as_str()));
                leaks.extend(
                    (!allowed.contains(&person.name.as_str()))
                        .then(|| format!("{marker} reached {} through {method} {route}", person.name)),
                );
            }
            covered |= reply.status < 400 && !text.contains("/sign-in?next=%2F");
            // Each call meets the same state: nobody has withdrawn, finished or been shown anything.
            if method != Method::GET && reply.status < 400 {
                site.sql(&restore).await.unwrap();
            }
        }
        site.sql(&restore).await.unwrap();
        uncovered.extend((!covered).then(|| format!("{method} {route}")));
    }
    assert_eq!(leaks, BTreeSet::new());
    assert_eq!(uncovered, Vec::<String>::new(), "nobody could call these routes, so they are not covered");
    let expected: BTreeSet<_> =
        MARKERS.iter().flat_map(|(marker, allowed)| allowed.iter().map(|name| (*marker, *name))).collect();
    assert_eq!(expected.difference(&reached).collect::<Vec<_>>(), Vec::<&(&str, &str)>::new());
}
