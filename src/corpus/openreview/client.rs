//! Lists and fetches submissions from the live service.

use std::collections::HashSet;

use super::Submission;
use super::history::{self, Histories, Revision};
use super::http::{Answer, Api, Endpoints, Http, Limits, Login, Query, failure};
use super::notes::{Note, nested_replies, text, value};
use super::selection::{Forum, Selection, Source};
use super::thread::{MOST_REPLIES, Thread};
use crate::corpus::documents::PaperDetails;
use crate::error::{Error, Result};
use crate::text::records::Object;

/// The API allows 1,000, but that many submissions with their reviews are too large for one reply.
const PAGE: &str = "100";
const MOST_SUBMISSIONS: usize = 100_000;

pub struct Client {
    http: Http,
}

impl Client {
    /// Sends nothing yet.
    pub fn new(endpoints: Endpoints, login: Option<Login>) -> Result<Self> {
        Ok(Self { http: Http::new(endpoints, login)? })
    }

    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.http.limits = limits;
        self
    }

    /// The forums to import. Each has a review, and there is at least one.
    pub async fn select(&self, selection: &Selection) -> Result<Vec<Forum>> {
        let mut forums = Vec::new();
        match selection.source()? {
            Source::Venue(venue) => forums = self.venue(&venue, selection).await?,
            Source::Forums(ids) => {
                for id in ids {
                    let (api, thread) = self.find(&id).await?;
                    forums.extend(selection.matches(&thread.submission).then(|| summary(api, &thread)));
                }
            }
        }
        selection.sample(forums)
    }

    /// Has the latest PDF, if any, where the original cannot be had.
    pub async fn fetch(&self, Forum { id, api, .. }: &Forum) -> Result<Submission> {
        let thread = self.thread(*api, id).await?.ok_or_else(|| no_forum(id))?;
        let mut changed = vec![(&thread.submission, thread.deadline())];
        changed.extend(thread.reviews().map(|review| (review, thread.rebuttal_time(review))));
        changed.retain(|(note, cutoff)| !history::is_unchanged(note, *cutoff));
        let mut histories = Histories::new();
        for (note, _) in changed {
            histories.insert(note.id.clone(), self.history(*api, &note.id).await?);
        }
        let paper = thread.paper(&histories)?;
        let (pdf, original_pdf) = self.pdf(*api, &thread, histories.get(id).map_or(&[], Vec::as_slice)).await?;
        Ok(Submission { forum: id.clone(), paper, pdf, original_pdf })
    }

    async fn venue(&self, venue: &str, selection: &Selection) -> Result<Vec<Forum>> {
        let groups = self.http.list(Api::V2, "/groups", &[("id", venue)], "groups").await?.found().unwrap_or_default();
        let usual = format!("{venue}/-/Submission");
        let (api, invitations) = match groups.iter().find(|group| text(group, "domain").is_some()) {
            Some(group) => {
                let named = group.get("content").and_then(|content| value(&content["submission_id"])?.as_str());
                (Api::V2, vec![named.map_or(usual, str::to_owned)])
            }
            None => (Api::V1, vec![format!("{venue}/-/Blind_Submission"), usual]),
        };
        for invitation in invitations {
            let (mut forums, mut reviewed) = (Vec::new(), false);
            let keep = |object: &Object| {
                let thread =
                    Thread::new(Note::read(object)?, nested_replies(object).map(Note::read).collect::<Result<_>>()?)?;
                if !thread.submission.deleted && thread.reviews().next().is_some() {
                    reviewed = true;
                    forums.extend(selection.matches(&thread.submission).then(|| summary(api, &thread)));
                }
                Ok(())
            };
            self.notes(api, &[("invitation", &invitation), ("details", "directReplies")], MOST_SUBMISSIONS, keep)
                .await?;
            if reviewed {
                return Ok(forums);
            }
        }
        Err(Error::NotFound(format!("OpenReview shows no submission with reviews under {venue}. Check the venue id.")))
    }

    /// An id does not tell which API has it.
    async fn find(&self, id: &str) -> Result<(Api, Thread)> {
        for api in [Api::V2, Api::V1] {
            if let Some(thread) = self.thread(api, id).await? {
                return Ok((api, thread));
            }
        }
        Err(no_forum(id))
    }

    async fn thread(&self, api: Api, id: &str) -> Result<Option<Thread>> {
        let mut notes = Vec::new();
        self.notes(api, &[("forum", id)], MOST_REPLIES, |object| Note::read(object).map(|note| notes.push(note)))
            .await?;
        let Some(at) = notes.iter().position(Note::is_submission) else { return Ok(None) };
        let thread = Thread::new(notes.swap_remove(at), notes)?;
        if thread.reviews().next().is_none() {
            return Err(Error::invalid(format!("Forum {id} has no official review that this account may read.")));
        }
        Ok(Some(thread))
    }

    /// Visits each note of a listing, page by page.
    async fn notes(
        &self,
        api: Api,
        filter: Query<'_>,
        most: usize,
        mut visit: impl FnMut(&Object) -> Result<()>,
    ) -> Result<()> {
        let (mut seen, mut last) = (HashSet::new(), None::<String>);
        loop {
            let mut query = [filter, &[("sort", "id"), ("limit", PAGE)]].concat();
            query.extend(last.as_deref().map(|last| ("after", last)));
            let page = match self.http.list(api, "/notes", &query, "notes").await? {
                Answer::Found(page) => page,
                Answer::Missing if last.is_none() => Vec::new(),
                Answer::Missing => return Err(failure("a listing broke off")),
                Answer::Hidden => {
                    return Err(Error::forbidden(format!("OpenReview does not show {} to this account.", filter[0].1)));
                }
            };
            let Some(end) = page.last() else { return Ok(()) };
            for note in &page {
                if !seen.insert(text(note, "id").unwrap_or_default().to_owned()) {
                    return Err(failure("a listing repeats itself"));
                }
                visit(note)?;
            }
            if seen.len() > most {
                return Err(Error::TooLarge(format!("{} has over {most} notes.", filter[0].1)));
            }
            last = text(end, "id").map(str::to_owned);
        }
    }

    /// Empty where the venue hides it.
    async fn history(&self, api: Api, note: &str) -> Result<Vec<Revision>> {
        let answer = match api {
            Api::V1 => {
                self.http.list(api, "/references", &[("referent", note), ("original", "true")], "references").await?
            }
            Api::V2 => self.http.list(api, "/notes/edits", &[("note.id", note)], "edits").await?,
        };
        Ok(answer.found().unwrap_or_default().iter().filter_map(Revision::read).collect())
    }

    /// The PDF, and whether it is the original. Downloads are scarce, so at most one succeeds.
    async fn pdf(&self, api: Api, thread: &Thread, history: &[Revision]) -> Result<(Option<Vec<u8>>, bool)> {
        let Note { id, content, .. } = &thread.submission;
        let latest = text(content, "pdf");
        let revision = thread.deadline().and_then(|deadline| history::pdf_before(history, deadline));
        // A PDF's path is a hash of its bytes.
        let latest_is_original = history::is_unchanged(&thread.submission, thread.deadline())
            || revision.is_some_and(|revision| revision.pdf() == latest);
        let mut places = Vec::new();
        if let Some(Revision { id, .. }) = revision.filter(|_| !latest_is_original) {
            places.push(match api {
                Api::V1 => ("/references/pdf", vec![("id", id.as_str())], true),
                Api::V2 => ("/notes/edits/pdf", vec![("id", id.as_str()), ("name", "pdf")], true),
            });
        }
        if !latest_is_original && text(content, "original_pdf").is_some() {
            places.push(("/attachment", vec![("id", id), ("name", "original_pdf")], true));
        }
        if latest.is_some() {
            places.push(("/pdf", vec![("id", id)], latest_is_original));
        }
        for (path, query, original) in places {
            if let Some(pdf) = self.http.pdf(api, path, &query).await? {
                return Ok((Some(pdf), original));
            }
        }
        Ok((None, false))
    }
}

fn summary(api: Api, thread: &Thread) -> Forum {
    let details = PaperDetails { decision: thread.decision(), ..PaperDetails::default() };
    Forum {
        id: thread.submission.id.clone(),
        api,
        title: text(&thread.submission.content, "title").unwrap_or_default().into(),
        reviews: thread.reviews().count(),
        accepted: details.outcome().map(|outcome| outcome == "accepted"),
    }
}

fn no_forum(id: &str) -> Error {
    Error::NotFound(format!("OpenReview has no forum {id}, or does not show it to this account."))
}
