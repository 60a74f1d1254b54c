//! The random strings in cookies, tokens and links.

use crate::text::keys;

pub fn create() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

/// A fast hash is enough, since nobody can guess 192 random bits.
pub fn hash(secret: &str) -> Vec<u8> {
    keys::hash(secret)
}
