//! Plants marker text where rules 1 to 3 protect it, then calls every route as every kind of person.
//!
//! The routes come from the router. One that nobody here can call with success fails the test, so a new route
//! needs its ids in `world`, or its query or body below, before the suite passes again.

mod literature;
mod world;

use std::collections::BTreeSet;

use reqwest::{Method, RequestBuilder};
use secondread::config::Smtp;
use secondread::llm::Kind;
use serde_json::json;

use self::world::{MARKERS, World, last, plant};
use crate::model_runs::{site_with_key, with};
use crate::samples::{self, paper, readable};
use crate::site::{Person, Reply, Site, change, fine, form, id};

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

    fn queries(&self, route: &str) -> Vec<String> {
        let formats = ["reviewcritique", "jsonl", "csv", "xlsx", "parquet", "archive"].into_iter();
        let options = ["", "&release=current&names=true", "&without_labels=true"];
        let plain = |queries: &[&str]| queries.iter().map(|query| query.to_string()).collect();
        match last(route).as_str() {
            _ if route.ends_with("outputs/export") => plain(&[""]),
            "export" => formats.flat_map(|format| options.map(|option| format!("format={format}{option}"))).collect(),
            "diff" => plain(&["from=1&to=current", "from=2&to=1"]),
            "leaderboard" => plain(&["", "origin=all", "origin=generated"]),
            _ if route.ends_with("leaderboard/table") => {
                plain(&["origin=all&view=types&format=csv", "origin=all&view=explanations", "origin=all&format=svg"])
            }
            "comparison" => vec![format!("first={}&second={}&origin=all", self.entries[0], self.entries[1])],
            "{entry}" => plain(&["origin=all", "origin=all&show=missed"]),
            _ if route.contains("/analysis") => {
                let topics = ["error-types", "error-types&release=1", "sections", "recommendations", "diversity"];
                let more = ["", "&scale=2", "&reviews=true"];
                topics.into_iter().flat_map(|topic| more.map(|more| format!("topic={topic}{more}"))).collect()
            }
            "outputs" => plain(&["model=model-2001"]),
            _ if route.ends_with("validation/table") => plain(&["sample=1&items=true", "sample=2&items=true"]),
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
            "critiques" | "generations" | "outputs" | "by-model" => {
                body = json!({"provider": "openai", "model": "another", "origin": "all"})
            }
            "projects" => body["kind"] = "reviews".into(),
            "votes" => body = json!({"entries": self.entries, "origin": "all"}),
            "publication" => body = json!({"published": true, "origin": "all"}),
            "analysis" => body = json!({"topic": "diversity", "threshold": 0.6}),
            "{prompt}" => body["version"] = 0.into(),
            "check" => body = json!({"entries": [{"reference": {"title": "Unknown"}}]}),
            _ if route.starts_with("/api/v1/providers") => {
                body = with(
                    body,
                    json!({"kind": "openai", "base_url": self.model.url(Kind::Openai), "key_variable": "TEST_API_KEY"}),
                );
            }
            "read" => return request.multipart(form(&[], &[("text", "A. Writer. Pruning heads. Tides, 2031.")])),
            "imports" => {
                return request.multipart(form(&[("more.jsonl", samples::file(&[paper("More")]).as_bytes())], &[]));
            }
            "articles" => return request.multipart(form(&[("more.csv", b"title,abstract\nMore,Tides.")], &[])),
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
    let mut site = site_with_key().await;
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
            .flat_map(|path| world.queries(&route).into_iter().map(move |query| format!("{path}?{query}")));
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
