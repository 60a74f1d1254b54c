//! Roles. Every feature function takes an `Access` and requires a role of it, so no caller can forget to.

use serde::{Deserialize, Serialize};
use sqlx::{PgExecutor, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::User;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Role {
    Annotator,
    Adjudicator,
    Admin,
    Researcher,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Annotator, Self::Adjudicator, Self::Admin, Self::Researcher];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Annotator => "annotator",
            Self::Adjudicator => "adjudicator",
            Self::Admin => "admin",
            Self::Researcher => "researcher",
        }
    }

    pub fn list(roles: &[Self]) -> String {
        roles.iter().map(Self::name).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum ProjectKind {
    /// Peer reviews, and their deficient sentences.
    #[default]
    Reviews,
    /// The literature-review benchmark.
    Literature,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Project {
    #[serde(skip)]
    pub id: i64,
    pub slug: String,
    pub name: String,
    pub kind: ProjectKind,
    pub demo: bool,
}

/// Someone's standing in one project.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Access {
    pub project: Project,
    /// `None` is whoever runs the command line.
    #[serde(skip)]
    pub user: Option<User>,
    pub roles: Vec<Role>,
}

/// How a request names its project.
#[derive(Clone, Copy)]
pub enum Via<'a> {
    Slug(&'a str),
    Bundle(Uuid),
    Assignment(Uuid),
}

impl Access {
    /// To an outsider, a project does not exist.
    pub async fn find(db: impl PgExecutor<'_>, user: Option<User>, via: Via<'_>) -> Result<Self> {
        let (thing, slug, bundle, assignment) = match via {
            Via::Slug(slug) => ("project", Some(slug), None, None),
            Via::Bundle(id) => ("bundle", None, Some(id), None),
            Via::Assignment(id) => ("assignment", None, None, Some(id)),
        };
        let row = sqlx::query!(
            r#"select p.id, p.slug, p.name, p.kind as "kind: ProjectKind", p.demo, m.roles as "roles?: Vec<Role>"
               from projects p left join memberships m on m.project_id = p.id and m.user_id = $1
               where p.id = coalesce((select id from projects where slug = $2), (select project_id from bundles where id = $3),
                                     (select project_id from assignments where id = $4))"#,
            user.as_ref().map(|user| user.id),
            slug,
            bundle,
            assignment
        );
        let found = row.fetch_optional(db).await?.map(|row| {
            Self::new(
                Project { id: row.id, slug: row.slug, name: row.name, kind: row.kind, demo: row.demo },
                user,
                row.roles.unwrap_or_default(),
            )
        });
        found.filter(|access| !access.roles.is_empty()).ok_or_else(|| Error::not_found(thing))
    }

    pub async fn all(db: &PgPool, user: &User) -> Result<Vec<Self>> {
        let rows = sqlx::query!(
            r#"select p.id, p.slug, p.name, p.kind as "kind: ProjectKind", p.demo, m.roles as "roles?: Vec<Role>"
               from projects p left join memberships m on m.project_id = p.id and m.user_id = $1
               where $2 or m.roles <> '{}' order by p.name"#,
            user.id,
            user.site_admin
        );
        let access = rows.fetch_all(db).await?.into_iter().map(|row| {
            let project = Project { id: row.id, slug: row.slug, name: row.name, kind: row.kind, demo: row.demo };
            Self::new(project, Some(user.clone()), row.roles.unwrap_or_default())
        });
        Ok(access.collect())
    }

    /// A site admin is an admin of every project, since they could make themselves one.
    pub fn new(project: Project, user: Option<User>, mut roles: Vec<Role>) -> Self {
        if user.as_ref().is_none_or(|user| user.site_admin) && !roles.contains(&Role::Admin) {
            roles.push(Role::Admin);
        }
        Self { project, user, roles }
    }

    /// An admin can do all that a researcher can. Labelling and adjudicating take their own roles.
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role) || role == Role::Researcher && self.roles.contains(&Role::Admin)
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if self.has(role) {
            Ok(())
        } else {
            Err(Error::forbidden(format!("This needs the {} role in this project.", role.name())))
        }
    }

    /// Refuses a literature project, whose only papers are samples of references.
    pub fn require_reviews(&self) -> Result<()> {
        match self.project.kind {
            ProjectKind::Reviews => Ok(()),
            ProjectKind::Literature => Err(Error::conflict(format!(
                "This needs a project of peer reviews, and {:?} is a literature project.",
                self.project.slug
            ))),
        }
    }

    /// Requires a role that a person holds, and gives their id.
    pub fn person(&self, role: Role) -> Result<i64> {
        self.require(role)?;
        self.user_id().ok_or_else(|| Error::forbidden("This needs an account."))
    }

    pub fn user_id(&self) -> Option<i64> {
        self.user.as_ref().map(|user| user.id)
    }
}
