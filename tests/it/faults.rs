//! Kills and cut connections under load. `docs/reliability.md` says how to run it at length.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use reqwest::{Method, RequestBuilder};
use secondread::db::Database;
use secondread::db::queue::{MOST_ATTEMPTS, MOST_CRASHES};
use secondread::llm::Kind;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::process::{Child, Command};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::lifecycle::{Server, postgres};
use crate::model_runs::{critique, offer, sensible, site_with_key};
use crate::model_server::{KEY, ModelServer};
use crate::samples::{file, labelling, paper};
use crate::site::{Person, Site, Work, change, deficient, fine, form, id, program};

const PAPERS_PER_IMPORT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillServer,
    KillWorker,
    KillPostgres,
    CutAnnotators,
    CutDatabase,
}

/// Passes connections on from a loopback port, until they are cut.
struct Relay {
    port: u16,
    cut: Arc<Notify>,
    _task: JoinSet<()>,
}

impl Relay {
    async fn start<S, F>(connect: impl Fn() -> F + Send + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send,
        F: Future<Output = std::io::Result<S>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut relay =
            Self { port: listener.local_addr().unwrap().port(), cut: Arc::default(), _task: JoinSet::new() };
        let cut = relay.cut.clone();
        relay._task.spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let (far, cut) = (connect(), cut.clone());
                let pass = async move {
                    near.set_nodelay(true)?;
                    tokio::io::copy_bidirectional(&mut near, &mut far.await?).await
                };
                tokio::spawn(async move {
                    tokio::select! { _ = pass => (), () = cut.notified() => () }
                });
            }
        });
        relay
    }
}

/// A server that looks after the private Postgres, and a worker that reaches it over the network.
struct Processes<'a> {
    site: &'a Site,
    server: Server,
    server_port: Arc<AtomicU16>,
    worker: Child,
    to_server: Relay,
    to_postgres: Relay,
}

fn logged(site: &Site) -> Command {
    static LOG: LazyLock<std::fs::File> =
        LazyLock::new(|| std::fs::File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/faults.log")).unwrap());
    let mut command = program(site.folder.path());
    command.env("TEST_API_KEY", KEY).stderr(LOG.try_clone().unwrap());
    command
}

impl<'a> Processes<'a> {
    async fn start(site: &'a Site) -> Self {
        let (server_port, socket) =
            (Arc::<AtomicU16>::default(), site.folder.path().join("database/cluster/.s.PGSQL.5432"));
        let server = Self::server(site, &server_port).await;
        let port = server_port.clone();
        let to_server = Relay::start(move || TcpStream::connect(("127.0.0.1", port.load(Relaxed)))).await;
        let to_postgres = Relay::start(move || UnixStream::connect(socket.clone())).await;
        Self { site, server, server_port, worker: Self::worker(site, &to_postgres), to_server, to_postgres }
    }

    async fn server(site: &Site, port: &AtomicU16) -> Server {
        let server = Server::spawn(logged(site).args(["serve", "--no-worker", "--listen", "127.0.0.1:0"]), 0).await;
        port.store(server.stranger.request(Method::GET, "/").build().unwrap().url().port().unwrap(), Relaxed);
        server
    }

    fn worker(site: &Site, relay: &Relay) -> Child {
        let url = format!("postgres://secondread@127.0.0.1:{}/postgres?sslmode=disable", relay.port);
        logged(site).arg("worker").env("DATABASE_URL", url).spawn().unwrap()
    }

    async fn suffer(&mut self, fault: Fault) {
        let backends = async |which: &str| -> Vec<i32> {
            let query = format!("select pid from pg_stat_activity where pid <> pg_backend_pid() and {which}");
            sqlx::query_scalar(sqlx::AssertSqlSafe(query)).fetch_all(&self.site.db).await.unwrap()
        };
        match fault {
            Fault::KillServer => {
                self.server.process.kill().await.unwrap();
                self.server = Self::server(self.site, &self.server_port).await;
            }
            Fault::KillWorker => {
                self.worker.kill().await.unwrap();
                self.worker = Self::worker(self.site, &self.to_postgres);
            }
            Fault::KillPostgres => {
                let others = backends("true").await;
                kill(postgres(self.site.folder.path()).unwrap(), Signal::SIGKILL).unwrap();
                // Some have ended by themselves.
                others.into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid), Signal::SIGKILL));
            }
            Fault::CutAnnotators => self.to_server.cut.notify_waiters(),
            Fault::CutDatabase => {
                let clients = backends("backend_type = 'client backend'").await;
                self.to_postgres.cut.notify_waiters();
                clients.into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid), Signal::SIGTERM));
            }
        }
    }
}

/// Sends it until it is answered, as a page does. The only refusal that a fault may cause is 503.
async fn insist(request: impl Fn() -> RequestBuilder) -> Value {
    let deadline = Instant::now() + Duration::from_secs(120);
    while Instant::now() < deadline {
        if let Ok(reply) = request().send().await
            && let (status, Ok(body)) = (reply.status(), reply.json().await)
            && status != 503
        {
            assert!(status.is_success(), "{status} {body}");
            return body;
        }
        sleep(Duration::from_millis(50)).await;
    }
    panic!("the service did not come back");
}

/// A segment, a version and its explanation.
type Save = (String, i32, String);

/// Gives the saves that were acknowledged, and the longest wait for one.
async fn annotate(work: &Work, going: &AtomicBool) -> (Vec<Save>, Duration) {
    let (mut saves, mut longest, path) = (Vec::new(), Duration::ZERO, format!("{}/labels", work.path));
    for number in (0..).take_while(|_| going.load(Relaxed)) {
        let (segment, version) = (&work.segments[number % work.segments.len()].0, number / work.segments.len());
        let (text, asked) = (format!("Save {number} of {}", work.person.name), Instant::now());
        let body = json!({"changes": [change(segment, version as i64, deficient("neglect", &text))]});
        let reply = insist(|| work.person.api(Method::PUT, &path).json(&body)).await;
        assert_eq!(reply, json!({"saved": [{"segment": segment, "version": version + 1}], "conflicts": []}));
        saves.push((segment.clone(), version as i32 + 1, text));
        longest = longest.max(asked.elapsed());
        sleep(Duration::from_millis(25)).await;
    }
    (saves, longest)
}

/// Waits out the test's own lost connections.
async fn count(site: &Site, rows: &str) -> i64 {
    loop {
        let query = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("select count(*) from {rows}")));
        match query.fetch_one(&site.db).await.map_err(secondread::error::Error::from) {
            Err(secondread::error::Error::Unavailable(_)) => sleep(Duration::from_millis(50)).await,
            count => return count.unwrap(),
        }
    }
}

async fn until_none(site: &Site, rows: &str) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while count(site, rows).await > 0 {
        assert!(Instant::now() < deadline, "there are still {rows}");
        sleep(Duration::from_millis(30)).await;
    }
}

fn papers(start: &str, count: usize) -> Vec<Value> {
    (0..count).map(|number| paper(&format!("{start}, paper {number}"))).collect()
}

pub fn setting(name: &str, usual: usize) -> usize {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_acknowledged_is_lost_and_all_work_finishes_whatever_is_killed() {
    let (kills, seed) = (setting("FAULT_KILLS", 3), setting("FAULT_SEED", 1));
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed as u64);
    let kinds = [Fault::KillServer, Fault::KillWorker, Fault::KillPostgres].into_iter().cycle().take(kills);
    let cuts = [Fault::CutDatabase, Fault::CutAnnotators].into_iter().cycle().take(kills.div_ceil(2));
    let mut faults: Vec<Fault> = kinds.chain(cuts).collect();
    faults.shuffle(&mut random);

    let (mut site, going) = (site_with_key().await, Arc::new(AtomicBool::new(false)));
    let slow = going.clone();
    let delay = move || Duration::from_millis(if slow.load(Relaxed) { 700 } else { 0 });
    let models = ModelServer::start(move |call| sensible(call).after(delay())).await;
    offer(&site, &models, Kind::Openai, json!({"concurrency": 64})).await;
    offer(&site, &models, Kind::Anthropic, json!({"concurrency": 1})).await;
    let (short, long) = (site.project("short").await, site.project("long").await);
    short.import(&papers("Short", 3), true).await;
    long.import(&papers("Long", 4 * kills), true).await;
    for undisturbed in [&short, &long] {
        assert_eq!(critique(undisturbed, json!({})).await["status"], "done");
    }
    site.project("imported").await;
    let ((_, a, b), (_, c, d)) = (labelling(&short, "One").await, labelling(&short, "Two").await);
    site.stop_worker().await;

    let mut processes = Processes::start(&site).await;
    let outside = Person::signed_out(&format!("http://127.0.0.1:{}", processes.to_server.port));
    let works = [a, b, c, d].map(|work| Work { person: work.person.at(&outside), ..work });
    let admin = site.site_admin.at(&outside);
    let start_run = async |project: &str, provider: &str, draw: usize| {
        let new = json!({"provider": provider, "model": "plain-model", "draw": draw});
        id(&insist(|| admin.api(Method::POST, &format!("/projects/{project}/critiques")).json(&new)).await["run"])
    };
    let half_applied = format!(
        "(select name, bool_or(status = 'done') as done from imports where name like 'Batch%' group by name) i
         where (select count(*) from papers where title like name || ',%') <> done::int * {PAPERS_PER_IMPORT}"
    );
    let (mut hit_imports, mut hit_runs, started) = (0, 0, Instant::now());
    going.store(true, Relaxed);
    let storm = async {
        // This one lasts through every fault. Each fault also meets an import and a run of its own.
        start_run("long", "anthropic", 1).await;
        for (number, fault) in faults.iter().enumerate() {
            let run = format!("runs where id = '{}'", start_run("short", "openai", number + 1).await);
            until_none(&site, &format!("{run} and status = 'queued'")).await;
            let name = format!("Batch {number}");
            let content = file(&papers(&name, PAPERS_PER_IMPORT));
            let upload = || form(&[(&name, content.as_bytes())], &[("apply", "true")]);
            let import = insist(|| admin.api(Method::POST, "/projects/imported/imports").multipart(upload())).await;
            let import = format!("imports where id = '{}'", id(&import));
            until_none(&site, &format!("{import} and status = 'queued'")).await;
            sleep(Duration::from_millis(random.random_range(0..150))).await;
            hit_imports += count(&site, &format!("{import} and status = 'running'")).await;
            hit_runs += count(&site, &format!("{run} and status = 'running'")).await;
            processes.suffer(*fault).await;
            assert_eq!(count(&site, &half_applied).await, 0, "after {fault:?}");
        }
        going.store(false, Relaxed);
    };
    let ((), annotated) = tokio::join!(storm, join_all(works.iter().map(|work| annotate(work, &going))));
    let (stormed, waiting) = (started.elapsed(), "(select status from runs union all select status from imports) work");
    until_none(&site, &format!("{waiting} where status in ('queued', 'running')")).await;
    let settled = started.elapsed() - stormed;

    let acknowledged: BTreeSet<Save> = annotated.iter().flat_map(|(saves, _)| saves.clone()).collect();
    let stored = sqlx::query_as("select segment_id::text, version, explanation from label_history");
    let stored: BTreeSet<Save> = stored.fetch_all(&site.db).await.unwrap().into_iter().collect();
    assert_eq!(acknowledged.symmetric_difference(&stored).collect::<Vec<_>>(), Vec::<&Save>::new());
    let newest = "(select distinct on (assignment_id, segment_id) * from label_history order by assignment_id, segment_id, version desc)";
    assert_eq!(count(&site, &format!("({newest} except table labels) stale")).await, 0);
    assert_eq!(count(&site, &format!("{waiting} where status <> 'done'")).await, 0);
    assert_eq!(count(&site, &half_applied).await, 0);
    let releases = "releases r join projects p on p.id = project_id where slug = 'imported'";
    assert_eq!(count(&site, releases).await, faults.len() as i64);
    // Four strategies in each of two projects, and every run scores as the undisturbed one did.
    let scores = "select project_id, strategy, s.result -> 'pooled' as pooled, s.result -> 'reviews' as reviews
                  from scores s join entries e on e.id = entry_id join runs r on r.id = run_id where headline";
    assert_eq!(count(&site, &format!("({scores}) s where pooled is not null")).await, 4 * site.count("runs").await);
    assert_eq!(count(&site, &format!("(select distinct * from ({scores}) s) kinds")).await, 8);
    assert!(hit_imports > 0 && hit_runs > 0, "no fault met work in progress");

    let mut by_kind = BTreeMap::new();
    faults.iter().for_each(|fault| *by_kind.entry(fault).or_insert(0) += 1);
    let (longest, replies) = (annotated.iter().map(|(_, wait)| wait).max().unwrap(), count(&site, "calls").await);
    println!("{by_kind:?} in {stormed:.0?}, of which {hit_imports} met their import and {hit_runs} their run.");
    println!("{} saves, the slowest in {longest:.1?}. All work was done {settled:.0?} later.", stored.len());
    println!("{} model calls for {replies} stored replies.", models.calls().len());
}

#[tokio::test(flavor = "multi_thread")]
async fn without_its_database_the_site_says_so_and_comes_back_by_itself() {
    let site = Site::start().await;
    let (_, work, _) = labelling(&site.project("p").await, "One").await;
    kill(postgres(site.folder.path()).unwrap(), Signal::SIGINT).unwrap();
    while postgres(site.folder.path()).is_some() {
        sleep(Duration::from_millis(10)).await;
    }
    let save = || work.save([change(work.segment("ablation"), 0, fine())]);
    let (saved, page, ready) = tokio::join!(save(), work.person.page("/"), site.stranger.page("/ready"));
    for reply in [saved, page, ready] {
        assert!(reply.status == 503 && String::from_utf8_lossy(&reply.body).contains("database is not available"));
    }
    site.stranger.page("/health").await.text();

    let _restarted = Database::open(&site.config).await.unwrap();
    assert_eq!(save().await.ok()["saved"][0]["version"], 1);
    let job =
        site.site_admin.upload("/projects/p/imports", &[("more.jsonl", file(&[paper("More")]).as_bytes())], &[]).await;
    let job = site.site_admin.finished(&format!("/projects/p/imports/{}", id(&job.ok()))).await;
    assert_eq!(job["status"], "preview");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_outlasts_more_lost_connections_than_it_has_tries() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let mut holder = site.db.begin().await.unwrap();
    sqlx::raw_sql("lock papers").execute(&mut *holder).await.unwrap();
    let cut = async {
        let waiting = "(select pg_terminate_backend(pid, 5000) from pg_locks where relation = 'papers'::regclass and not granted) ended";
        let mut cuts = 0;
        while cuts <= MOST_ATTEMPTS.into() && site.count("imports where status = 'failed'").await == 0 {
            cuts += site.count(waiting).await;
            hurry_jobs(&site).await;
        }
        holder.commit().await.unwrap();
    };
    let papers = [paper("One")];
    tokio::join!(project.import(&papers, false), cut);
    assert_eq!(site.count("papers").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_is_named_and_work_that_could_not_even_be_marked_as_failed_goes_on_afterwards() {
    let site = Site::start().await;
    let project = site.project("p").await;
    let (_, work, _) = labelling(&project, "One").await;
    site.sql(
        "create function no_room() returns trigger language plpgsql as 'begin raise disk_full; end';
         create trigger no_room before insert on labels execute function no_room();
         create trigger no_room before update on imports execute function no_room()",
    )
    .await
    .unwrap();
    let save = || work.save([change(work.segment("ablation"), 0, fine())]);
    save().await.refused(503, "disk is full");
    let make_room = async {
        let spent = format!("graphile_worker.jobs where attempts >= {MOST_ATTEMPTS} and locked_at is null");
        while site.count(&spent).await == 0 {
            hurry_jobs(&site).await;
        }
        site.sql("drop function no_room cascade").await.unwrap();
        hurry_jobs(&site).await;
    };
    let papers = [paper("Two")];
    tokio::join!(project.import(&papers, false), make_room);
    assert_eq!((site.count("papers").await, &save().await.ok()["saved"][0]["version"]), (2, &json!(1)));
}

#[tokio::test]
async fn a_job_that_keeps_killing_its_worker_is_given_up() {
    let mut site = Site::start().await;
    let project = site.project("p").await.at("imports");
    for (crashes, status) in [(MOST_CRASHES - 1, "preview"), (MOST_CRASHES, "failed")] {
        site.stop_worker().await;
        let job = site.site_admin.upload(&project, &[("a.csv", b"title,review\nOne,Good.")], &[]).await.ok();
        let crashed = format!("locked_by = 'gone', locked_at = now() - interval '1 minute', attempts = {crashes}");
        site.sql(&format!("update graphile_worker._private_jobs set {crashed}")).await.unwrap();
        site.start_worker();
        assert_eq!(site.site_admin.finished(&format!("{project}/{}", id(&job))).await["status"], status);
    }
}

/// Skips the pause before a job's next try.
async fn hurry_jobs(site: &Site) {
    site.sql("update graphile_worker._private_jobs set run_at = now()").await.unwrap();
    sleep(Duration::from_millis(50)).await;
}
