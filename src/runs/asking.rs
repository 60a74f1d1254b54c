//! Asking a model on behalf of a run. Every reply is stored before it is used, and none is paid for twice.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use serde_json::json;
use tokio::sync::OnceCell;

use super::fitting::{self, Prompt};
use super::job::{Job, stopped};
use super::models::{Model, ModelChoice};
use super::pacing::Pacer;
use super::providers::Provider;
use crate::error::{Error, Result};
use crate::llm::{Ending, Failure, Kind, Reply, Request, Usage, hosted};
use crate::text::keys;

/// A server's model may think before it answers.
const ROOM_TO_THINK: u32 = 4096;

/// The remark on a reply that counts as no answer.
pub const UNANSWERED: &str = "Unanswered: it is a refusal, incomplete, or not in the form that was asked for";

pub struct Question {
    /// Names it within the run.
    pub item: String,
    /// For people, in the run's list of calls.
    pub title: String,
    pub prompt: Prompt,
}

pub struct Answer {
    pub text: String,
    pub ending: Ending,
    pub input_tokens: Option<i32>,
    pub output_tokens: Option<i32>,
    pub cost: Option<f64>,
    id: i64,
}

pub struct Asker {
    job: Job,
    choice: ModelChoice,
    provider: Provider,
    pacer: Pacer,
    /// Opened at the first call, so that stored replies need neither a key nor a model.
    model: OnceCell<Result<Model, String>>,
    /// The context of a server that truncates without saying so, once that has been seen.
    hidden_limit: AtomicU32,
    /// The most tokens that it has read in one prompt.
    most_read: AtomicU32,
}

impl Asker {
    pub async fn new(job: &Job, choice: &ModelChoice) -> Result<Self> {
        // The project may have forbidden it since the run began.
        let provider = choice.check(&job.db, &job.access).await?;
        Ok(Self {
            job: job.clone(),
            choice: choice.clone(),
            pacer: Pacer::new(job, provider.clone()).await?,
            provider,
            model: OnceCell::new(),
            hidden_limit: AtomicU32::new(u32::MAX),
            most_read: AtomicU32::new(0),
        })
    }

    /// Does `work` on enough items at once to keep the provider busy, and gives the results in order.
    pub async fn each<I, T, F>(&self, items: Vec<I>, work: impl Fn(I) -> F) -> Result<Vec<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let at_once = if self.provider.kind == Kind::Local { 1 } else { self.provider.concurrency as usize };
        let numbered = |(at, item)| {
            let work = work(item);
            async move { (at, if self.pacer.halt.is_cancelled() { Err(stopped()) } else { work.await }) }
        };
        let mut running = stream::iter(items.into_iter().enumerate()).map(numbered).buffer_unordered(at_once);
        let mut results = Vec::new();
        // After a failure, the calls in flight still end and are stored.
        while let Some((at, result)) = running.next().await {
            if result.is_err() {
                self.pacer.halt.cancel();
            }
            results.push((at, result));
        }
        results.sort_by_key(|(at, _)| *at);
        all(results.into_iter().map(|(_, result)| result).collect())
    }

    /// For questions whose prompts start alike. The first goes ahead, so that the provider has that start in its cache.
    pub async fn ask_all(&self, questions: &[Question]) -> Result<Vec<Option<Answer>>> {
        let Some((first, others)) = questions.split_first() else { return Ok(Vec::new()) };
        let mut answers = vec![self.ask(first).await?];
        answers.extend(self.each(others.iter().collect(), |question| self.ask(question)).await?);
        Ok(answers)
    }

    /// Gives nothing if the call failed, which the run records. It counts as one step of the job.
    pub async fn ask(&self, question: &Question) -> Result<Option<Answer>> {
        let (prompt, choice) = (&question.prompt, &self.choice);
        let settings = json!([
            self.provider.kind,
            self.provider.address(),
            choice.model,
            choice.max_tokens,
            choice.temperature,
            choice.draw
        ]);
        let key = keys::hash([&settings.to_string(), "\0", &prompt.head, &prompt.body, &prompt.tail].concat());
        let stored = sqlx::query_as!(
            Answer,
            r#"select id, reply as text, ending as "ending: Ending", input_tokens, output_tokens, cost from calls
               where key = $1 and project_id = $2 order by id limit 1"#,
            key,
            self.job.project()
        );
        let outcome = match stored.fetch_optional(&self.job.db).await? {
            Some(answer) => Ok(answer),
            None => self.fetch(prompt, &key).await?,
        };
        sqlx::query!(
            "insert into run_calls values ($1, $2, $3, $4, $5) on conflict (run_id, item) do update set call_id = $4, error = $5, remark = null",
            self.job.id,
            question.item,
            question.title,
            outcome.as_ref().ok().map(|answer| answer.id),
            outcome.as_ref().err()
        )
        .execute(&self.job.db)
        .await?;
        self.job.advance(1)?;
        Ok(outcome.ok())
    }

    /// Says in the run's list of calls why a reply was not used whole.
    pub async fn remark(&self, item: &str, remark: &str) -> Result<()> {
        sqlx::query!("update run_calls set remark = $3 where run_id = $1 and item = $2", self.job.id, item, remark)
            .execute(&self.job.db)
            .await?;
        Ok(())
    }

    async fn fetch(&self, prompt: &Prompt, key: &[u8]) -> Result<Result<Answer, String>> {
        let (model, choice) = (self.model().await?, &self.choice);
        let least = choice.max_tokens.unwrap_or(prompt.reply_tokens);
        let thinking = if choice.max_tokens.is_some() || self.provider.kind == Kind::Local { 0 } else { ROOM_TO_THINK };
        let (mut kept, mut max_tokens) = (prompt.body.len(), least + thinking);
        loop {
            let (prefix, rest) = prompt.parts(kept);
            let fewest = fitting::fewest_tokens([&prefix, &rest]);
            let request = Request {
                model: choice.model.trim().into(),
                prefix,
                rest,
                max_tokens,
                temperature: choice.temperature,
                seed: choice.draw.unwrap_or(0).into(),
            };
            let mut limit = self.hidden_limit.load(Relaxed);
            if fewest <= limit {
                // Where a server counts nothing, the cap assumes the worst.
                let bytes = (request.prefix.len() + request.rest.len()) as u32;
                let worst = Usage { input: bytes / 2, cached: 0, output: max_tokens };
                let cost = |usage: Option<Usage>| choice.cost(usage.unwrap_or(worst));
                let call = || async {
                    let reply = model.chat(request.clone()).await?;
                    let cost = cost(reply.usage).unwrap_or(0.0);
                    Ok((reply, cost))
                };
                match self.pacer.send(cost(None).unwrap_or(0.0), call).await? {
                    Ok(reply) => {
                        let hidden =
                            fitting::hidden_limit(fewest, least, &reply).filter(|limit| self.may_truncate_at(*limit));
                        self.most_read.fetch_max(reply.usage.map_or(0, |usage| usage.input), Relaxed);
                        let (cut, cost) = (prompt.body[kept..].chars().count(), cost(reply.usage));
                        let answer = self.store(hidden.is_none().then_some(key), &request, cut, reply, cost).await?;
                        let Some(hidden) = hidden else { return Ok(Ok(answer)) };
                        limit = hidden;
                        if hidden < fewest {
                            self.hidden_limit.store(hidden, Relaxed);
                        }
                    }
                    // The paper matters more than room to think.
                    Err(Failure::Overflow { .. }) if max_tokens > least => {
                        max_tokens = least;
                        continue;
                    }
                    Err(Failure::Overflow { used, room }) => {
                        let Some(less) = prompt.shortened(kept, used, room) else {
                            return Ok(Err(format!(
                                "Even without the paper, the prompt and a reply of {max_tokens} tokens do not fit the model's context."
                            )));
                        };
                        kept = less;
                        continue;
                    }
                    Err(failure) => return Ok(Err(failure.to_string())),
                }
            }
            let Some(less) = prompt.shortened(kept, None, Some(limit.saturating_sub(least))) else {
                return Ok(Err(format!(
                    "The server reads only {limit} tokens, too few even without the paper. Raise its context."
                )));
            };
            kept = less;
        }
    }

    /// The makers' own APIs refuse a long prompt. A count can be round by chance, unless it is the highest so far.
    fn may_truncate_at(&self, limit: u32) -> bool {
        let own_server =
            self.provider.kind == Kind::Openai && self.provider.address() != hosted::default_url(Kind::Openai);
        own_server && self.most_read.load(Relaxed) <= limit.saturating_add(2)
    }

    /// Embeddings from the provider, for one batch. The caller keeps them.
    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let Model::Hosted(client) = self.model().await? else {
            return Err(Error::invalid("For embeddings on this machine, name an encoder and no provider."));
        };
        let choice = &self.choice;
        let worst = Usage { input: texts.iter().map(|text| text.len() as u32 / 2).sum(), ..Usage::default() };
        let cost = |usage: Option<Usage>| choice.cost(usage.unwrap_or(worst));
        let call = || async {
            let (vectors, usage) = client.embed(choice.model.trim(), texts).await?;
            Ok(((vectors, usage), cost(usage).unwrap_or(0.0)))
        };
        let sent = self.pacer.send(cost(None).unwrap_or(0.0), call).await?;
        let (vectors, usage) =
            sent.map_err(|failure| Error::conflict(format!("Could not get embeddings. {failure}")))?;
        let request = Request { model: choice.model.clone(), rest: texts.join("\n\n"), ..Request::default() };
        let reply = Reply { text: String::new(), ending: Ending::Finished, usage, raw: String::new() };
        self.store(None, &request, 0, reply, cost(usage)).await?;
        Ok(vectors)
    }

    async fn model(&self) -> Result<&Model> {
        let open = || async {
            Model::open(&self.provider, &self.job.config, &self.choice.model).await.map_err(|error| error.to_string())
        };
        self.model.get_or_init(open).await.as_ref().map_err(Error::conflict)
    }

    /// The reply has been paid for, so this waits out a restart of the database.
    async fn store(
        &self,
        key: Option<&[u8]>,
        request: &Request,
        cut: usize,
        reply: Reply,
        cost: Option<f64>,
    ) -> Result<Answer> {
        let count = |part: fn(Usage) -> u32| reply.usage.map(|usage| part(usage).min(i32::MAX as u32) as i32);
        let (input_tokens, output_tokens) = (count(|usage| usage.input), count(|usage| usage.output));
        let prefix = keys::hash(&request.prefix);
        let mut tries = 0;
        loop {
            let id = sqlx::query_scalar!(
                "with shared as (insert into prompt_prefixes select $1, $2 where not exists (select from prompt_prefixes where hash = $1) on conflict do nothing)
                 insert into calls (prefix, project_id, key, paid_by, address, model, max_tokens, temperature, rest, body_cut, reply, raw, ending,
                                    input_tokens, cached_tokens, output_tokens, cost)
                 values ($1, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18) returning id",
                prefix,
                request.prefix,
                self.job.project(),
                key,
                self.job.id,
                self.provider.address(),
                request.model,
                request.max_tokens as i32,
                request.temperature,
                request.rest,
                cut as i32,
                reply.text,
                reply.raw,
                reply.ending as _,
                input_tokens,
                count(|usage| usage.cached),
                output_tokens,
                cost
            );
            match id.fetch_one(&self.job.db).await.map_err(Error::from) {
                Err(Error::Unavailable(_)) if tries < 30 => tries += 1,
                id => {
                    return Ok(Answer {
                        id: id?,
                        text: reply.text,
                        ending: reply.ending,
                        input_tokens,
                        output_tokens,
                        cost,
                    });
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Fails the run if calls were made and none got a reply.
    pub async fn require_a_reply(&self) -> Result<()> {
        let error = sqlx::query_scalar!(
            "select min(error) from run_calls where run_id = $1 having count(call_id) = 0",
            self.job.id
        );
        match error.fetch_optional(&self.job.db).await?.flatten() {
            Some(error) => Err(Error::conflict(format!("No call got a reply. {error}"))),
            None => Ok(()),
        }
    }
}

/// Of several errors, the one that made the others stop.
fn all<T>(mut results: Vec<Result<T>>) -> Result<Vec<T>> {
    let halted = stopped().to_string();
    match results.iter().position(|result| result.as_ref().is_err_and(|error| error.to_string() != halted)) {
        Some(cause) => results.swap_remove(cause).map(|_| Vec::new()),
        None => results.into_iter().collect(),
    }
}
