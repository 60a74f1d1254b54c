//! The OpenReview client against the stand-in.

use std::sync::Arc;
use std::time::Duration;

use secondread::corpus::openreview::{Api, Client, Endpoints, Forum, Limits, Login, Selection, Submission};
use secondread::error::{Error, Result};
use serde_json::json;

use crate::openreview_server::{Options, StandIn, V1_VENUE, V2_VENUE, forum_id, login};

fn quick() -> Limits {
    Limits { first_pause: Duration::from_millis(1), retries: 2, ..Limits::default() }
}

async fn start(options: Options) -> (StandIn, Client) {
    let server = StandIn::start(options).await;
    let client = Client::new(server.endpoints(), Some(login())).unwrap().with_limits(quick());
    (server, client)
}

fn source(source: &str) -> Selection {
    Selection { source: source.into(), ..Selection::default() }
}

async fn import(client: &Client, from: &str) -> Result<Vec<Submission>> {
    let mut submissions = Vec::new();
    for forum in client.select(&source(from)).await? {
        submissions.push(client.fetch(&forum).await?);
    }
    Ok(submissions)
}

fn texts(submission: &Submission) -> Vec<&str> {
    submission.paper.reviews[0].segments.iter().map(|segment| segment.text.as_str()).collect()
}

#[tokio::test]
async fn brings_what_the_reviewers_saw_and_first_wrote() {
    for (api, heading) in [(Api::V1, "# Review"), (Api::V2, "# Weaknesses")] {
        let (server, client) = start(Options::default()).await;
        let id = forum_id(api, 2);
        let url = format!("https://openreview.invalid/forum?id={id}&noteId=x");
        // Spawned, because a job needs futures that are Send.
        let found = tokio::spawn(async move { import(&client, &url).await }).await.unwrap().unwrap().remove(0);
        assert_eq!(
            (found.pdf.clone(), found.original_pdf),
            (Some(format!("%PDF-1.4 {id} submitted").into_bytes()), true)
        );
        assert_eq!(server.requests("/pdf"), 1);
        assert_eq!(texts(&found), [heading, &format!("Study {id} has no baseline."), "Eq. 2 is unclear."]);

        let (details, reviews) = (&found.paper.details, &found.paper.reviews);
        assert_eq!(details.r#abstract.as_deref(), Some("We count things."));
        assert_eq!(details.decision.as_deref(), Some("Accept (poster)"));
        assert_eq!(details.meta_review.as_deref(), Some("The reviewers mostly agree."));
        assert_eq!(reviews[0].details.scores, Some(json!({"rating": "3: reject", "confidence": 4})));
        assert_eq!(reviews[0].details.rebuttals, ["Table 1 has the baseline.", "We reworded Eq. 2."]);
        assert_eq!(
            reviews.iter().map(|review| &review.details.fields["version"]).collect::<Vec<_>>(),
            ["before_rebuttal"; 2]
        );
        assert!(!format!("{found:?}").contains("Invented Author"));
    }
}

#[tokio::test]
async fn a_later_version_is_marked_as_such() {
    let (_server, client) =
        start(Options { hidden_history: vec![1], refuses_old_pdfs: true, ..Options::default() }).await;
    for api in [Api::V1, Api::V2] {
        for (number, version, rating) in [(1, "unknown", "8: accept"), (2, "before_rebuttal", "3: reject")] {
            let found = import(&client, &forum_id(api, number)).await.unwrap().remove(0);
            assert!(!found.original_pdf && found.pdf.unwrap().ends_with(b"final"));
            let review = &found.paper.reviews[0].details;
            assert_eq!(
                (&review.fields["version"], &review.scores.as_ref().unwrap()["rating"]),
                (&json!(version), &json!(rating))
            );
        }
    }
}

#[tokio::test]
async fn paging_throttling_and_expiring_tokens_change_nothing() {
    for venue in [V1_VENUE, V2_VENUE] {
        let (calm, client) = start(Options { page: 1000, ..Options::default() }).await;
        let wanted = import(&client, venue).await.unwrap();
        assert_eq!(wanted.len(), 6);
        assert!(calm.requests("/login") <= 2);

        let (rough, client) =
            start(Options { page: 2, token_uses: 5, throttle_every: Some(4), ..Options::default() }).await;
        assert_eq!(import(&client, venue).await.unwrap(), wanted);
        assert!(rough.throttled() > 5 && rough.requests("/login") > 5);
    }
}

#[tokio::test]
async fn samples_are_filtered_balanced_and_repeatable() {
    let (_server, client) = start(Options { papers: 21, ..Options::default() }).await;
    let select = async |selection: Selection| client.select(&selection).await.unwrap();
    let accepted = |forums: &[Forum]| forums.iter().filter(|forum| forum.accepted == Some(true)).count();

    let graphs = Selection { keywords: vec!["GRAPH".into(), "ponds".into()], ..source(V2_VENUE) };
    assert_eq!(select(graphs.clone()).await.len(), 7);
    let balanced = select(Selection { balanced: true, ..graphs }).await;
    assert_eq!((balanced.len(), accepted(&balanced)), (6, 3));

    let sample = |seed, limit| Selection { balanced: true, limit: Some(limit), seed, ..source(V1_VENUE) };
    let first = select(sample(1, 8)).await;
    assert_eq!((first.len(), accepted(&first)), (8, 4));
    assert_eq!(select(sample(1, 4)).await, first[..4]);
    assert_ne!(select(sample(2, 8)).await, first);
}

#[tokio::test]
async fn finding_nothing_is_an_error() {
    let (_server, client) = start(Options::default()).await;
    for (selection, says) in [
        (source("Example.org/1999"), "Check the venue id"),
        (source("noSuchForum"), "no forum noSuchForum"),
        (Selection { keywords: vec!["ponds".into()], ..source(V2_VENUE) }, "keywords"),
        (Selection { balanced: true, ..source(&forum_id(Api::V2, 1)) }, "0 accepted and 1 rejected"),
    ] {
        let error = client.select(&selection).await.unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
}

#[tokio::test]
async fn a_refused_login_is_explained_without_secrets() {
    let wrong = Login { password: "wrong password".into(), ..login() };
    for (options, login, says, logins) in [
        (Options::default(), None, "only those who log in", 0),
        (Options::default(), Some(wrong), "refused the login", 1),
        (Options { second_factor: true, ..Options::default() }, Some(login()), "second factor", 1),
        (Options { token_uses: 0, ..Options::default() }, Some(login()), "after logging in again", 2),
    ] {
        let server = StandIn::start(options).await;
        let error = import(&Client::new(server.endpoints(), login.clone()).unwrap(), V2_VENUE).await.unwrap_err();
        let shown = format!("{error:?} {login:?}");
        assert!(shown.contains(says) && !shown.contains("stand-in") && !shown.contains("wrong password"), "{shown}");
        assert_eq!(server.requests("/login"), logins);
    }
}

#[tokio::test]
async fn an_outage_at_any_point_is_an_error_and_passes() {
    let (server, client) = start(Options { papers: 1, ..Options::default() }).await;
    let wanted = import(&client, V2_VENUE).await.unwrap();
    for served in 0..server.requests("") - server.requests("/login") {
        server.fail_after(Some(served));
        assert!(import(&client, V2_VENUE).await.unwrap_err().to_string().contains("503"));
    }
    server.fail_after(None);
    assert_eq!(import(&client, V2_VENUE).await.unwrap(), wanted);
}

#[tokio::test]
async fn a_long_rate_limit_is_left_to_the_caller() {
    let (server, client) =
        start(Options { throttle_every: Some(2), throttle_seconds: 1800, ..Options::default() }).await;
    let error = import(&client, V2_VENUE).await.unwrap_err();
    assert!(matches!(error, Error::Throttled { seconds: 1000..=1801 }), "{error:?}");
    assert_eq!(server.requests(""), 2);
}

#[tokio::test]
async fn a_pdf_must_be_one_and_within_the_limit() {
    let id = forum_id(Api::V2, 1);
    let (_server, client) = start(Options { pdfs: Arc::new(|_, _| b"<html>".to_vec()), ..Options::default() }).await;
    assert!(import(&client, &id).await.unwrap_err().to_string().contains("not a PDF"));
    let client = client.with_limits(Limits { most_pdf_bytes: 3, ..quick() });
    assert!(matches!(import(&client, &id).await, Err(Error::TooLarge(_))));
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let client = Client::new(Endpoints { v1: url.clone(), v2: url }, None).unwrap();
    let client = client.with_limits(Limits { timeout: Duration::from_millis(20), ..quick() });
    assert!(import(&client, V2_VENUE).await.unwrap_err().to_string().contains("did not answer in time"));
}
