//! Error types. Labels hold a type's key, which never changes, so renaming or retiring one loses nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor, PgPool};
use utoipa::ToSchema;

use super::projects;
use crate::accounts::{Access, Role, audit};
use crate::error::{Error, Result, limited, required};
use crate::text::keys::folded;

const MOST_TYPES: usize = 500;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ErrorType {
    pub key: String,
    pub name: String,
    pub definition: String,
    /// No longer offered. Labels keep it.
    pub retired: bool,
}

/// Display names by key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TypeNames(pub BTreeMap<String, String>);

impl TypeNames {
    pub async fn current(db: impl PgExecutor<'_>, project: i64) -> Result<Self> {
        Ok(Self(list(db, project).await?.into_iter().map(|found| (found.key, found.name)).collect()))
    }

    pub fn of<'a>(&'a self, key: &'a str) -> &'a str {
        self.0.get(key).map_or(key, String::as_str)
    }
}

/// "Out of Scope " and "out-of-scope" both give "out-of-scope".
fn key_of(name: &str) -> String {
    let words: Vec<String> =
        name.split(|c: char| !c.is_alphanumeric()).map(folded).filter(|word| !word.is_empty()).collect();
    words.join("-")
}

/// The type that a name means, by its present name or else its first one.
pub fn named<'a>(types: &'a [ErrorType], name: &str) -> Option<&'a ErrorType> {
    let essence = |name: &str| key_of(name).split('-').filter(|word| !["of", "the"].contains(word)).collect::<String>();
    let wanted = essence(name);
    types
        .iter()
        .find(|found| essence(&found.name) == wanted)
        .or_else(|| types.iter().find(|found| essence(&found.key) == wanted))
}

pub async fn list(db: impl PgExecutor<'_>, project: i64) -> Result<Vec<ErrorType>> {
    let types = sqlx::query_as!(
        ErrorType,
        "select key, name, definition, retired from error_types where project_id = $1 order by position",
        project
    );
    Ok(types.fetch_all(db).await?)
}

/// The 23 types of Du et al. (2024), under their names, with our own definitions.
pub(super) async fn add_defaults(tx: &mut PgConnection, project: i64) -> Result<()> {
    let mut types = Vec::new();
    for (name, definition) in include_str!("default_error_types.tsv").lines().filter_map(|line| line.split_once('\t')) {
        insert(tx, project, &mut types, name, definition).await?;
    }
    Ok(())
}

/// Adds a type to the project and to `types`, its present ones, and gives the key.
pub(super) async fn insert(
    tx: &mut PgConnection,
    project: i64,
    types: &mut Vec<ErrorType>,
    name: &str,
    definition: &str,
) -> Result<String> {
    if types.len() >= MOST_TYPES {
        return Err(Error::TooLarge(format!("A project has at most {MOST_TYPES} error types.")));
    }
    let (name, definition) = checked(name, definition)?;
    let key = key_of(name);
    sqlx::query!(
        "insert into error_types (project_id, key, name, definition) values ($1, $2, $3, $4)",
        project,
        key,
        name,
        definition
    )
    .execute(tx)
    .await?;
    types.push(ErrorType { key: key.clone(), name: name.into(), definition: definition.into(), retired: false });
    Ok(key)
}

fn checked<'a>(name: &'a str, definition: &'a str) -> Result<(&'a str, &'a str)> {
    if key_of(name).is_empty() {
        return Err(Error::invalid("An error type's name needs a letter or a digit."));
    }
    Ok((required("error type's name", name, 100)?, limited("definition", definition.trim(), 2000)?))
}

#[derive(Deserialize, ToSchema)]
pub struct ErrorTypeEdit {
    pub name: String,
    pub definition: String,
    #[serde(default)]
    pub retired: bool,
}

/// Changes the type with this key or, without one, adds a type.
pub async fn save(db: &PgPool, access: &Access, key: Option<&str>, edit: &ErrorTypeEdit) -> Result<()> {
    access.require(Role::Admin)?;
    let project = access.project.id;
    let (name, definition) = checked(&edit.name, &edit.definition)?;
    let mut tx = db.begin().await?;
    projects::lock(&mut tx, project).await?;
    let mut types = list(&mut *tx, project).await?;
    if let Some(twin) = named(&types, name).filter(|twin| Some(twin.key.as_str()) != key) {
        return Err(Error::conflict(format!("The error type \"{}\" has or once had this name.", twin.name)));
    }
    let action = if let Some(key) = key {
        let old = types.iter().find(|found| found.key == key).ok_or_else(|| Error::not_found("error type"))?;
        sqlx::query!(
            "update error_types set name = $3, definition = $4, retired = $5 where project_id = $1 and key = $2",
            project,
            key,
            name,
            definition,
            edit.retired
        )
        .execute(&mut *tx)
        .await?;
        format!("Changed the error type \"{}\" to \"{name}\"{}", old.name, if edit.retired { ", retired" } else { "" })
    } else {
        insert(&mut tx, project, &mut types, name, definition).await?;
        format!("Added the error type \"{name}\"")
    };
    audit::record(&mut *tx, access, None, &action).await?;
    Ok(tx.commit().await?)
}
