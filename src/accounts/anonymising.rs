//! Taking a person's name and address out of the site, and keeping their work.

use sqlx::PgPool;

use super::{User, audit, users};
use crate::error::{Error, Result};

/// The audit texts that name a person, as what stands before and after the name. Matching them whole keeps a name
/// such as "admin" from changing other words.
const NAMING: [(&str, &str); 4] = [
    ("Assigned ", "$"),
    ("Withdrew ", "$"),
    ("Declared a conflict of interest for ", "$"),
    ("Set the roles of ", " to [a-z, ]+$"),
];

/// It cannot be undone. Gives the name that the account has from now on.
pub async fn anonymise(db: &PgPool, actor: Option<&User>, id: i64) -> Result<String> {
    users::require_other_site_admin(actor, id)?;
    let (name, address) = (format!("Former member {id}"), format!("former-member-{id}@anonymised.invalid"));
    let mut tx = db.begin().await?;
    let old = sqlx::query!(r#"select email, former_names || name as "names!" from users where id = $1 for update"#, id);
    let old = old.fetch_optional(&mut *tx).await?.ok_or_else(|| Error::not_found("account"))?;
    sqlx::query!(
        "with a as (delete from credentials where user_id = $1), b as (delete from sign_ons where user_id = $1),
              c as (delete from links where email = $4), d as (delete from outgoing_mail where recipient = $4)
         update users set name = $2, email = $3, former_names = '{}', password_hash = null,
                          active = false, site_admin = false, anonymised = true
         where id = $1",
        id,
        name,
        address,
        old.email
    )
    .execute(&mut *tx)
    .await?;

    sqlx::raw_sql("set local secondread.anonymising = on").execute(&mut *tx).await?;
    sqlx::query!(
        "update audit_log set action = array_to_string(array_replace(string_to_array(action, ' '), $1, $2), ' ')
         where strpos(action, $1) > 0",
        old.email,
        address
    )
    .execute(&mut *tx)
    .await?;
    for (before, after) in NAMING {
        // Only where this person had a part, since a namesake may have had one elsewhere.
        sqlx::query!(
            "update audit_log l set action = $3 || $5 || substr(action, length($3 || old) + 1) from unnest($2::text[]) old
             where starts_with(action, $3 || old) and substr(action, length($3 || old) + 1) ~ ('^' || $4)
               and project_id in (select project_id from memberships where user_id = $1)
               and (paper_id is null or paper_id in (select paper_id from involvements where user_id = $1))",
            id,
            &old.names,
            before,
            after,
            name
        )
        .execute(&mut *tx)
        .await?;
    }
    audit::record_for_site(&mut *tx, actor, &format!("Anonymised the account that is now {name}")).await?;
    tx.commit().await?;
    Ok(name)
}
