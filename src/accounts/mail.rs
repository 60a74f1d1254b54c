//! E-mail, queued with the change that causes it and sent by a worker.

use std::time::Duration;

use anyhow::{Context, ensure};
use lettre::message::{Mailbox, header::ContentType};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use sqlx::{PgConnection, PgPool};

use crate::config::{Config, Smtp, is_this_machine};
use crate::db::queue;
use crate::error::Result;

pub const TASK: &str = "send_mail";
/// The library's own limit covers only connecting, so a server that falls silent would hold a worker for ever.
const PATIENCE: Duration = Duration::from_secs(60);

/// False if the site sends no e-mail.
pub async fn queue(tx: &mut PgConnection, config: &Config, to: &str, subject: &str, body: &str) -> Result<bool> {
    if config.smtp.is_none() {
        return Ok(false);
    }
    let id = sqlx::query_scalar!(
        "insert into outgoing_mail (recipient, subject, body) values ($1, $2, $3) returning id",
        to,
        subject,
        body
    );
    let id = id.fetch_one(&mut *tx).await?;
    queue::enqueue(tx, TASK, serde_json::json!({ "id": id })).await?;
    Ok(true)
}

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Mailer {
    pub fn new(smtp: &Smtp) -> anyhow::Result<Self> {
        // The library's error would repeat the URL, which may hold a password.
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(&smtp.url).ok();
        let (transport, url) = transport.zip(reqwest::Url::parse(&smtp.url).ok()).context(
            "SECONDREAD_SMTP_URL is not an smtp:// or smtps:// URL. In a password, write #, /, ? and % as %23, %2F, %3F and %25.",
        )?;
        let encrypted = url.scheme() == "smtps" || url.query() == Some("tls=required");
        ensure!(
            encrypted || url.password().is_none() || is_this_machine(&url),
            "SECONDREAD_SMTP_URL could send its password unencrypted. Use smtps://, or add ?tls=required."
        );
        Ok(Self {
            transport: transport.build(),
            from: smtp.from.parse().context("SECONDREAD_MAIL_FROM is not an e-mail address")?,
        })
    }

    pub async fn send(&self, db: &PgPool, id: i64) -> anyhow::Result<()> {
        let Some(mail) = sqlx::query!("select * from outgoing_mail where id = $1", id).fetch_optional(db).await? else {
            return Ok(());
        };
        let message = Message::builder().from(self.from.clone()).to(mail.recipient.parse()?).subject(mail.subject);
        // The library adds no id by itself, and some providers refuse mail without one.
        let message = message.message_id(Some(format!("<{}@{}>", uuid::Uuid::new_v4(), self.from.email.domain())));
        let sent = self.transport.send(message.header(ContentType::TEXT_PLAIN).body(mail.body)?);
        tokio::time::timeout(PATIENCE, sent).await.context("The mail server did not answer")??;
        Ok(discard(db, id).await?)
    }
}

pub async fn discard(db: &PgPool, id: i64) -> Result<()> {
    sqlx::query!("delete from outgoing_mail where id = $1", id).execute(db).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_leaves_this_machine_only_encrypted() {
        for (url, refusal) in [
            ("smtps://me:secret@mail.example", None),
            ("smtp://me:secret@mail.example?tls=required", None),
            ("smtp://me:secret@localhost", None),
            ("smtp://mail.example", None),
            ("smtp://me:secret@mail.example:587", Some("unencrypted")),
            ("smtp://me:secret@mail.example?tls=opportunistic", Some("unencrypted")),
            ("smtps://me:secret#1@mail.example", Some("%23")),
        ] {
            let made = Mailer::new(&Smtp { url: url.into(), from: "site@example.org".into() });
            let message = made.err().map(|error| format!("{error:#}"));
            assert_eq!(message.is_some(), refusal.is_some(), "{url}");
            assert!(message.zip(refusal).is_none_or(|(said, words)| said.contains(words) && !said.contains("secret")));
        }
    }
}
