//! The pages of runs, prompts and providers.

use axum::routing::get;

use super::prelude::*;
use crate::accounts::access::ProjectKind;
use crate::accounts::{Access, User};
use crate::annotation::releases;
use crate::critique::entries::BERTSCORE_MODELS;
use crate::critique::examples::{self, Examples, OUTCOMES};
use crate::critique::meta_review::Strategy;
use crate::runs::prompts::{self, PromptHistory, Purpose};
use crate::runs::providers::{self, Offer, Provider};
use crate::runs::transcript::{self, Call, CallEntry};
use crate::runs::{self, Run};

pub fn routes() -> super::Routes {
    vec![
        ("/providers", get(providers)),
        ("/projects/{project}/runs", get(list)),
        ("/projects/{project}/runs/{run}", get(run)),
        ("/projects/{project}/runs/{run}/calls/{call}", get(call)),
        ("/projects/{project}/prompts", get(prompts)),
    ]
}

/// The prompts that a project's studies use.
pub fn purposes(access: &Access) -> &'static [Purpose] {
    match access.project.kind {
        ProjectKind::Reviews => crate::critique::templates::ALL,
        ProjectKind::Literature => crate::literature::PROMPTS,
    }
}

async fn providers(app: State<App>, user: User) -> Page {
    let providers = providers::list(&app.db, &user).await?;
    page!("runs/providers.html",
        providers: Vec<(bool, Provider)> = providers.into_iter().map(|one| (one.has_key(&app.config), one)).collect(),
        fresh: Provider = Provider { name: String::new(), key_variable: String::new(), offered: true, ..Provider::of(crate::llm::Kind::Openai, None) },
        user: User = user,
    )
}

async fn list(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    let runs = runs::list(&app.db, &frame.access, &listing).await?;
    page!("runs/list.html",
        busy: bool = runs.items.iter().any(Run::under_way),
        runs: Paged<Run> = runs,
        offers: Vec<Offer> = providers::offers(&app.db, &frame.access).await?,
        numbers: Vec<i32> = releases::numbers(&app.db, &frame.access).await?,
        frame: Frame = frame,
    )
}

async fn run(app: State<App>, frame: Frame, Part(id): Part<Uuid, 1>, Query(listing): Query<Listing>) -> Page {
    let run = runs::get(&app.db, &frame.access, id).await?;
    let calls = if run.own && !run.withheld {
        Some(transcript::list(&app.db, &frame.access, id, &listing).await?)
    } else {
        None
    };
    page!("runs/run.html",
        settings: String = run.settings.as_ref().map(|settings| format!("{settings:#}")).unwrap_or_default(),
        rows: Vec<(Uuid, String)> = crate::critique::sentences::rows(&app.db, &frame.access, &run).await?,
        calls: Option<Paged<CallEntry>> = calls,
        numbers: Vec<i32> = releases::numbers(&app.db, &frame.access).await?,
        run: Run = run,
        frame: Frame = frame,
    )
}

async fn call(app: State<App>, frame: Frame, Part(run): Part<Uuid, 1>, Part(call): Part<i64, 2>) -> Page {
    page!("runs/call.html", call: Call = transcript::read(&app.db, &frame.access, run, call).await?, run: Uuid = run, frame: Frame = frame)
}

async fn prompts(app: State<App>, frame: Frame, Query(listing): Query<Listing>) -> Page {
    let chooses = frame.is_admin() && !frame.is_literature();
    page!("runs/prompts.html",
        prompts: Vec<PromptHistory> = prompts::list(&app.db, &frame.access, purposes(&frame.access)).await?,
        examples: Option<Examples> = if chooses { Some(examples::list(&app.db, &frame.access, &listing).await?) } else { None },
        listing: Listing = listing,
        frame: Frame = frame,
    )
}
