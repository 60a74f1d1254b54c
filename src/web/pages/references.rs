//! The reference checker's page.

use axum::routing::get;

use super::prelude::*;
use crate::accounts::User;
use crate::scholar::local;

pub fn routes() -> super::Routes {
    vec![("/references", get(checker))]
}

async fn checker(app: State<App>, user: User) -> Page {
    page!("references/checker.html",
        has_local: bool = !local::is_empty(&app.db).await?,
        // Counting millions takes a moment.
        size: Option<i64> = if user.site_admin { Some(local::size(&app.db).await?) } else { None },
        user: User = user,
    )
}
