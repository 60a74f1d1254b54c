//! Saves that arrive while another is being written share the next statement and its commit.
//!
//! This is only a shortcut for the usual case. A save that it does not write whole, for whatever reason, goes on
//! alone through `labels::save`, which takes what was written as a repeat and explains any refusal.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{PgPool, Postgres, pool::PoolConnection};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::labels::{self, Label, LabelChanges, Save};
use super::saving::{self, Saved};
use crate::accounts::credentials::{self, Claim};
use crate::db::column;
use crate::error::Result;

const MOST_SAVES: usize = 64;
/// A larger save would keep the others waiting.
const MOST_CHANGES: usize = 200;
/// After this, each save goes on alone.
const PATIENCE: Duration = Duration::from_secs(1);

struct Request {
    claim: Claim,
    assignment: Uuid,
    changes: LabelChanges,
}

/// The sender is used once all of the request's changes are committed, and else dropped.
type Waiting = (Arc<Request>, oneshot::Sender<()>);

#[derive(Clone)]
pub struct Saver {
    db: PgPool,
    queue: mpsc::Sender<Waiting>,
}

impl Saver {
    pub fn start(db: PgPool) -> Self {
        let (queue, waiting) = mpsc::channel(MOST_SAVES);
        tokio::spawn(keep_writing(db.clone(), waiting));
        Self { db, queue }
    }

    pub async fn save(&self, claim: Claim, assignment: Uuid, changes: LabelChanges) -> Result<Saved<Label>> {
        let request = Arc::new(Request { claim, assignment, changes });
        let Request { claim, changes, .. } = &*request;
        if (1..=MOST_CHANGES).contains(&changes.changes.len()) && changes.check().is_ok() {
            let (done, committed) = oneshot::channel();
            if self.queue.try_send((request.clone(), done)).is_ok() && committed.await.is_ok() {
                return Ok(saving::outcome(&changes.changes, &[], []));
            }
        }
        let db = &mut *self.db.acquire().await?;
        let user = claim.require(&mut *db).await?.user;
        labels::save(db, &user, assignment, changes).await
    }
}

async fn keep_writing(db: PgPool, mut queue: mpsc::Receiver<Waiting>) {
    let (mut batch, mut connection) = (Vec::new(), None);
    while queue.recv_many(&mut batch, MOST_SAVES).await > 0 {
        let outcome = tokio::time::timeout(PATIENCE, write(&db, &mut connection, std::mem::take(&mut batch))).await;
        // Handing a connection back costs a round trip, so it is kept while saves are waiting.
        if queue.is_empty() || !matches!(outcome, Ok(Ok(()))) {
            connection = None;
        }
    }
}

async fn write(pool: &PgPool, connection: &mut Option<PoolConnection<Postgres>>, batch: Vec<Waiting>) -> Result<()> {
    let db = match connection {
        Some(db) => db,
        None => connection.insert(pool.acquire().await?),
    };
    let identities = credentials::identify(&mut **db, &column(&batch, |(request, _)| &request.claim)).await?;
    // One save for each assignment, so that the rows that come back can only be that save's.
    let mut assignments = HashSet::new();
    let signed_in =
        batch.into_iter().zip(identities).filter_map(|(waiting, identity)| Some((waiting, identity?.user.id)));
    let batch: Vec<_> = signed_in.filter(|((request, _), _)| assignments.insert(request.assignment)).collect();
    let saves = column(&batch, |((request, _), user)| Save::new(*user, request.assignment, &request.changes));
    let written = labels::write(db, &saves).await?;
    for ((request, done), _) in batch {
        if written.get(&request.assignment).is_some_and(|segments| segments.len() == request.changes.changes.len()) {
            let _ = done.send(());
        }
    }
    Ok(())
}
