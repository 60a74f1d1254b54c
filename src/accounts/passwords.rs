//! Argon2id, off the async threads.

use argon2::{Argon2, PasswordHasher, PasswordVerifier, password_hash::phc::PasswordHash};
use tokio::sync::Semaphore;

use crate::error::{Error, Result, limited};

/// Each hash takes 19 MiB and a core, so a burst of logins waits here instead of slowing everyone's saves.
static HASHING: Semaphore = Semaphore::const_new(1);

pub async fn hash(password: &str) -> Result<String> {
    if limited("password", password, 1000)?.chars().count() < 10 {
        return Err(Error::invalid("Choose a password of at least 10 characters."));
    }
    let password = password.to_owned();
    let hash =
        in_turn(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string())).await?;
    hash.map_err(|error| anyhow::anyhow!("Could not hash a password: {error}").into())
}

pub async fn matches(password: &str, stored: Option<String>) -> Result<bool> {
    let password = password.as_bytes().to_vec();
    in_turn(move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
        Some(stored) => Argon2::default().verify_password(&password, &stored).is_ok(),
        None => {
            // The same work, so that the time taken does not tell whether the account exists.
            std::hint::black_box(Argon2::default().hash_password(&password).ok());
            false
        }
    })
    .await
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await;
    let held = move || {
        let _turn = turn;
        work()
    };
    Ok(tokio::task::spawn_blocking(held).await?)
}
