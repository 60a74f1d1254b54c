//! A running site, and people who call it.

use std::process::Output;
use std::time::Duration;

use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use secondread::accounts::{credentials, users};
use secondread::config::Config;
use secondread::db::Database;
use secondread::{jobs, web};
use serde_json::{Value, json};
use sqlx::PgPool;
use tempfile::TempDir;
use tokio_util::sync::{CancellationToken, DropGuard};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_secondread");

pub struct Site {
    pub db: PgPool,
    pub config: Config,
    /// Signed out.
    pub stranger: Person,
    pub site_admin: Person,
    worker: Option<(CancellationToken, tokio::task::JoinHandle<anyhow::Result<()>>)>,
    _server: DropGuard,
    _database: Database,
    pub folder: TempDir,
}

impl Site {
    pub async fn start() -> Self {
        Self::start_with(|_| ()).await
    }

    pub async fn start_with(configure: impl FnOnce(&mut Config)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut config = Config {
            database_url: None,
            data_folder: folder.path().into(),
            url: String::new(),
            smtp: None,
            openreview: Default::default(),
            variables: Default::default(),
            program: PROGRAM.into(),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        config.url = format!("http://{}", listener.local_addr().unwrap());
        configure(&mut config);
        let database = Database::open(&config).await.unwrap();
        let (db, stop) = (database.pool.clone(), CancellationToken::new());
        tokio::spawn(web::serve(listener, web::App::new(db.clone(), config.clone()), stop.clone()));
        let stranger = Person::signed_out(&config.url);
        let site_admin = stranger.account(&db, "site-admin", true).await;
        let mut site = Self {
            db,
            config,
            stranger,
            site_admin,
            worker: None,
            _server: stop.drop_guard(),
            _database: database,
            folder,
        };
        site.start_worker();
        site
    }

    pub fn start_worker(&mut self) {
        let stop = CancellationToken::new();
        self.worker = Some((stop.clone(), tokio::spawn(jobs::work(self.db.clone(), self.config.clone(), stop))));
    }

    pub async fn stop_worker(&mut self) {
        let (stop, task) = self.worker.take().unwrap();
        stop.cancel();
        task.await.unwrap().unwrap();
    }

    pub async fn person(&self, name: &str) -> Person {
        self.stranger.account(&self.db, name, false).await
    }

    /// With an admin who is no site admin.
    pub async fn project(&self, slug: &str) -> Project<'_> {
        self.site_admin.post("/projects", json!({"slug": slug, "name": slug})).await.ok();
        let project = Project {
            site: self,
            path: format!("/projects/{slug}"),
            admin: self.person(&format!("admin-of-{slug}")).await,
        };
        project.join(&project.admin, &["admin"]).await;
        project
    }

    /// Runs the program beside the server, on its database.
    pub async fn command(&self, arguments: &[&str]) -> Ran {
        run(self.folder.path(), arguments).await
    }

    /// Writes a file for a command, and gives its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    pub async fn sql(&self, statement: &str) -> sqlx::Result<()> {
        sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&self.db).await.map(drop)
    }

    pub async fn count(&self, rows: &str) -> i64 {
        sqlx::query_scalar(sqlx::AssertSqlSafe(format!("select count(*) from {rows}")))
            .fetch_one(&self.db)
            .await
            .unwrap()
    }
}

pub fn program(data: &std::path::Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(PROGRAM);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .envs(
            std::env::vars()
                .filter(|(name, _)| name == "HOME" || ["HF_", "SSL_"].iter().any(|start| name.starts_with(start))),
        )
        .env("SECONDREAD_DATA", data)
        .kill_on_drop(true);
    command
}

pub async fn run(data: &std::path::Path, arguments: &[&str]) -> Ran {
    Ran(program(data).args(arguments).output().await.unwrap())
}

pub struct Ran(pub Output);

impl Ran {
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        assert!(self.0.status.success(), "{}", String::from_utf8_lossy(&self.0.stderr));
        self.0.stdout
    }

    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn failure(self) -> String {
        assert!(!self.0.status.success() && self.0.stdout.is_empty());
        String::from_utf8(self.0.stderr).unwrap()
    }
}

#[derive(Clone)]
pub struct Person {
    pub id: i64,
    pub name: String,
    pub token: Option<String>,
    url: String,
    http: reqwest::Client,
}

impl Person {
    pub fn signed_out(url: &str) -> Self {
        secondread::outside::prepare_tls();
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
        Self { id: 0, name: "signed out".into(), token: None, url: url.into(), http: http.build().unwrap() }
    }

    async fn account(&self, db: &PgPool, name: &str, site_admin: bool) -> Self {
        let user =
            users::create(&mut db.acquire().await.unwrap(), &format!("{name}@example.org"), name, None, site_admin)
                .await
                .unwrap();
        let token = credentials::create_token(db, &user, "test").await.unwrap().secret;
        Self { id: user.id, name: name.into(), ..self.with(token) }
    }

    pub fn with(&self, secret: String) -> Self {
        Self { token: Some(secret), ..self.clone() }
    }

    /// The same person, calling the server that `other` calls.
    pub fn at(&self, other: &Self) -> Self {
        Self { url: other.url.clone(), ..self.clone() }
    }

    /// `path` is from the site's root.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        if let Some(token) = &self.token { request.bearer_auth(token) } else { request }
    }

    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, &format!("/api/v1{path}"))
    }

    pub async fn page(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.api(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.api(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.api(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.api(Method::PUT, path).json(&body)).await
    }

    pub async fn upload(&self, path: &str, files: &[(&str, &[u8])], fields: &[(&str, &str)]) -> Reply {
        Reply::to(self.api(Method::POST, path).multipart(form(files, fields))).await
    }

    /// Waits until the run or import at `path` is neither queued nor running.
    pub async fn finished(&self, path: &str) -> Value {
        for _ in 0..6000 {
            let job = self.get(path).await.ok();
            if job["status"] != "queued" && job["status"] != "running" {
                return job;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("{path} never finished");
    }
}

pub fn form(files: &[(&str, &[u8])], fields: &[(&str, &str)]) -> Form {
    let form = fields.iter().fold(Form::new(), |form, (name, value)| form.text(name.to_string(), value.to_string()));
    files.iter().fold(form, |form, (name, content)| {
        form.part("file", Part::bytes(content.to_vec()).file_name(name.to_string()))
    })
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await.unwrap().into(),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.body);
        assert!(self.status < 300, "{} {text}", self.status);
        text.into()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        if self.status == 204 { Value::Null } else { serde_json::from_str(&self.text()).unwrap() }
    }

    /// Asserts the status and a part of the message, and gives the details.
    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) -> Value {
        let text = String::from_utf8_lossy(&self.body);
        assert_eq!(self.status, status, "{text}");
        let error = &serde_json::from_str::<Value>(&text).unwrap()["error"];
        assert!(error["message"].as_str().unwrap().contains(words), "{text}");
        error["details"].clone()
    }

    /// The secret of the login that it starts.
    pub fn login(&self) -> String {
        self.headers["set-cookie"].to_str().unwrap().split(['=', ';']).nth(1).unwrap().into()
    }
}

#[track_caller]
pub fn id(thing: &Value) -> String {
    thing["id"].as_str().unwrap().into()
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// One field of each item of a list.
#[track_caller]
pub fn each(items: &Value, field: &str) -> Value {
    list(items).iter().map(|item| item[field].clone()).collect()
}

pub fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub struct Project<'a> {
    pub site: &'a Site,
    path: String,
    pub admin: Person,
}

impl Project<'_> {
    pub fn at(&self, rest: &str) -> String {
        format!("{}/{rest}", self.path)
    }

    pub async fn get(&self, rest: &str) -> Value {
        self.admin.get(&self.at(rest)).await.ok()
    }

    pub async fn join(&self, person: &Person, roles: &[&str]) {
        let sql = "insert into memberships (project_id, user_id, roles) select id, $1, $2 from projects where '/projects/' || slug = $3";
        sqlx::query(sql).bind(person.id).bind(roles).bind(&self.path).execute(&self.site.db).await.unwrap();
    }

    pub async fn member(&self, name: &str, roles: &[&str]) -> Person {
        let person = self.site.person(name).await;
        self.join(&person, roles).await;
        person
    }

    pub async fn configure(&self, changes: Value) -> Reply {
        let mut settings = self.get("settings").await;
        settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.admin.put(&self.at("settings"), settings).await
    }

    /// Gives the job, once it has ended or reached its preview.
    pub async fn upload(&self, files: &[(&str, &[u8])], fields: &[(&str, &str)]) -> Value {
        let job = self.admin.upload(&self.at("imports"), files, fields).await.ok();
        self.admin.finished(&self.at(&format!("imports/{}", id(&job)))).await
    }

    pub async fn import(&self, papers: &[Value], with_labels: bool) -> Value {
        let file = crate::samples::file(papers);
        let job = self
            .upload(
                &[("papers.jsonl", file.as_bytes())],
                &[("apply", "true"), ("without_labels", &(!with_labels).to_string())],
            )
            .await;
        assert_eq!(job["status"], "done", "{job}");
        job["result"].clone()
    }

    /// The path of a paper's human bundle, or of its generated one.
    pub async fn bundle(&self, title: &str, generated: bool) -> String {
        let bundles = self.site.site_admin.get(&self.at("bundles")).await.ok();
        let fits = |bundle: &&Value| bundle["title"] == title && (bundle["origins"] != json!(["human"])) == generated;
        format!("/bundles/{}", id(list(&bundles["items"]).iter().find(fits).unwrap()))
    }

    pub async fn assign(&self, bundle: &str, person: &Person) -> Work {
        let assigned = self.admin.post(&format!("{bundle}/assignments"), json!({"user_id": person.id})).await.ok();
        Work::open(person, &assigned).await
    }

    pub async fn export(&self, query: &str) -> Reply {
        self.admin.get(&self.at(&format!("export?{query}"))).await
    }

    pub async fn release(&self) -> Value {
        self.admin.post(&self.at("releases"), json!({})).await.ok()
    }

    pub async fn score(&self, person: &Person, name: &str, file: &str) -> Value {
        let run = person.upload(&self.at("runs"), &[(name, file.as_bytes())], &[]).await.ok();
        person.finished(&self.at(&format!("runs/{}", id(&run)))).await
    }
}

/// An annotator's assignment.
pub struct Work {
    pub person: Person,
    pub path: String,
    /// Ids and texts, in reading order.
    pub segments: Vec<(String, String)>,
}

pub fn fine() -> Value {
    json!({"verdict": "fine"})
}

pub fn deficient(error_type: &str, explanation: &str) -> Value {
    json!({"verdict": "deficient", "error_type": error_type, "explanation": explanation})
}

pub fn change(segment: &str, version: i64, mut content: Value) -> Value {
    (content["segment"], content["version"]) = (segment.into(), version.into());
    content
}

impl Work {
    pub async fn open(person: &Person, assigned: &Value) -> Self {
        let path = format!("/assignments/{}", id(assigned));
        let view = person.get(&path).await.ok();
        let segments = list(&view["reviews"]).iter().flat_map(|review| list(&review["segments"]));
        Self {
            person: person.clone(),
            segments: segments.map(|one| (id(one), one["text"].as_str().unwrap().into())).collect(),
            path,
        }
    }

    pub async fn view(&self) -> Value {
        self.person.get(&self.path).await.ok()
    }

    /// The id of the segment that has these words.
    pub fn segment(&self, words: &str) -> &str {
        &self.segments.iter().find(|(_, text)| text.contains(words)).unwrap().0
    }

    pub async fn save(&self, changes: impl IntoIterator<Item = Value>) -> Reply {
        self.person.put(&format!("{}/labels", self.path), json!({"changes": Value::from_iter(changes)})).await
    }

    pub async fn post(&self, action: &str) -> Reply {
        self.person.post(&format!("{}/{action}", self.path), json!({})).await
    }

    /// Gives the segments with these words their labels, marks the rest fine, and submits.
    pub async fn finish(&self, labels: &[(&str, Value)]) {
        let label = |text: &str| {
            labels.iter().find(|(words, _)| text.contains(words)).map_or(fine(), |(_, label)| label.clone())
        };
        let saved = self.save(self.segments.iter().map(|(id, text)| change(id, 0, label(text)))).await.ok();
        assert_eq!(saved["conflicts"], json!([]));
        self.post("submit").await.ok();
    }
}

/// Claims a bundle, saves these decisions and makes it final.
pub async fn adjudicate(adjudicator: &Person, bundle: &str, decisions: impl IntoIterator<Item = Value>) {
    adjudicator.post(&format!("{bundle}/adjudicator"), json!({})).await.ok();
    adjudicator.put(&format!("{bundle}/decisions"), json!({"changes": Value::from_iter(decisions)})).await.ok();
    adjudicator.post(&format!("{bundle}/finalize"), json!({})).await.ok();
}
