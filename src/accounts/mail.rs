//! E-mail, queued with the change that causes it and sent by a worker.

use anyhow::Context;
use lettre::message::{Mailbox, header::ContentType};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use sqlx::{PgConnection, PgPool};

use crate::config::{Config, Smtp};
use crate::db::queue;
use crate::error::Result;

pub const TASK: &str = "send_mail";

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
        Ok(Self {
            transport: transport.context("SECONDREAD_SMTP_URL is not an smtp:// or smtps:// URL.")?.build(),
            from: smtp.from.parse().context("SECONDREAD_MAIL_FROM is not an e-mail address")?,
        })
    }

    pub async fn send(&self, db: &PgPool, id: i64) -> anyhow::Result<()> {
        let Some(mail) = sqlx::query!("select * from outgoing_mail where id = $1", id).fetch_optional(db).await? else {
            return Ok(());
        };
        let message = Message::builder().from(self.from.clone()).to(mail.recipient.parse()?).subject(mail.subject);
        self.transport.send(message.header(ContentType::TEXT_PLAIN).body(mail.body)?).await?;
        Ok(discard(db, id).await?)
    }
}

pub async fn discard(db: &PgPool, id: i64) -> Result<()> {
    sqlx::query!("delete from outgoing_mail where id = $1", id).execute(db).await?;
    Ok(())
}
