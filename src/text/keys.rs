//! Keys under which differently typed forms of one text are equal.

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

/// The letters and digits of a text, in lower case: "Review #1" and "review#1" both give "review1".
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase() as char).collect();
    }
    text.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A hash of the folded text, however it is cut into pieces.
pub fn fingerprint<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let mut hash = Sha256::new();
    pieces.into_iter().for_each(|piece| hash.update(folded(piece)));
    hash.finalize().to_vec()
}

pub fn hash(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    Sha256::digest(bytes).to_vec()
}

/// A hash that ignores white space, which editors and systems change.
pub fn hash_of_words(text: &str) -> Vec<u8> {
    hash(text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<u8>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_text_share_a_key() {
        assert_eq!(folded(" Review #1 "), "review1");
        assert_eq!(folded("Eﬃcient Café"), folded("EFFICIENT CAFE\u{301}"));
        assert_eq!(fingerprint(["One. Two", "three."]), fingerprint(["One.", "Two three."]));
        assert_ne!(fingerprint(["One."]), fingerprint(["Two."]));
    }
}
