//! Leaderboards that anyone may read. They show the names of runs and their scores, and nothing else.

use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use utoipa::ToSchema;

use super::leaderboard::{self, BoardChoice};
use super::views::View;
use crate::accounts::access::Via;
use crate::accounts::{Access, Role, User, audit, blindness};
use crate::annotation::releases::GoldSet;
use crate::error::{Error, Result};
use crate::report::Table;

#[derive(Deserialize, ToSchema)]
pub struct Publication {
    pub release: Option<String>,
    pub origin: Option<String>,
    pub published: bool,
}

pub async fn set(db: &PgPool, access: &Access, change: Publication) -> Result<()> {
    access.require(Role::Admin)?;
    let board = leaderboard::view(
        db,
        access,
        &BoardChoice { release: change.release, origin: change.origin, ..BoardChoice::default() },
    )
    .await?;
    // Signed out, they could then read the scores with those papers in.
    if board.withheld_papers > 0 && change.published {
        return Err(blindness::refusal());
    }
    sqlx::query!(
        "with gone as (delete from published_boards where release_id = $1 and origin = $2 and not $3)
         insert into published_boards select $1, $2 where $3 on conflict do nothing",
        board.release.id,
        board.origin,
        change.published
    )
    .execute(db)
    .await?;
    let verb = if change.published { "Published" } else { "Withdrew" };
    audit::record(db, access, None, &format!("{verb} a leaderboard of release {}", board.release.number)).await
}

#[derive(Serialize, ToSchema)]
pub struct PublicBoard {
    pub project: String,
    pub release: i32,
    pub hash: String,
    pub origin: String,
    pub papers: usize,
    pub tables: Vec<Table>,
    /// The releases and origins that are published, the newest first.
    #[schema(value_type = Vec<Vec<serde_json::Value>>)]
    pub boards: Vec<(i32, String)>,
    pub withheld_papers: usize,
}

/// Whether the project exists does not show unless it has published something.
pub async fn read(db: &PgPool, reader: Option<User>, slug: &str, choice: &BoardChoice) -> Result<PublicBoard> {
    let missing = || Error::not_found("leaderboard");
    let published = sqlx::query!(
        "select number, origin from published_boards join releases r on r.id = release_id join projects p on p.id = project_id
         where slug = $1 order by number desc, origin <> 'human', origin",
        slug
    );
    let mut boards: Vec<_> = published.fetch_all(db).await?.into_iter().map(|row| (row.number, row.origin)).collect();
    let fits = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
    let chosen = boards
        .iter()
        .find(|(number, origin)| fits(&choice.release, &number.to_string()) && fits(&choice.origin, origin));
    let (number, origin) = chosen.cloned().ok_or_else(missing)?;
    let access = Access { user: reader, ..Access::find(db, None, Via::Slug(slug)).await? };
    let gold = GoldSet::open(&mut *db.acquire().await?, &access, Some(&number.to_string())).await?;
    let board = leaderboard::read(db, &gold, Some(&origin), choice).await?;
    boards.retain(|(_, origin)| board.withheld_papers == 0 || board.origins.contains(origin));
    Ok(PublicBoard {
        project: access.project.name,
        release: number,
        hash: board.release.hash.clone(),
        origin,
        papers: board.papers,
        tables: [View::Detection, View::Explanations].map(|view| view.table(&board, None)).into(),
        boards,
        withheld_papers: board.withheld_papers,
    })
}
