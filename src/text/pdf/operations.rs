//! Cuts a content stream into operations and says where each lies, so that an edit leaves all other bytes alone.
//! lopdf reads the operands. Given a whole stream, it would drop inline images and all that follows an oddity.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use flate2::read::DeflateDecoder;
use lopdf::content::Content;
use lopdf::{Document, Object, ObjectId, Stream};

use super::broken;
use crate::error::{Error, Result};

/// For a whole file, with a form counted each time that it is drawn.
pub const MOST_BYTES: usize = 256 << 20;

pub fn too_much() -> Error {
    Error::TooLarge(format!("The pages of this PDF unpack to more than {} MB.", MOST_BYTES >> 20))
}

/// The unpacked content of a page or a form.
pub fn content(document: &Document, owner: ObjectId) -> Result<Vec<u8>> {
    let mut streams = document.get_page_contents(owner);
    if document.get_object(owner).and_then(Object::as_stream).is_ok() {
        streams = vec![owner];
    }
    let mut content = Vec::new();
    for id in streams {
        let stream = document.get_object(id).and_then(Object::as_stream);
        stream.ok().and_then(|stream| unpack(stream, &mut content)).ok_or_else(|| broken("a page is damaged"))?;
        if content.len() > MOST_BYTES {
            return Err(too_much());
        }
        content.push(b'\n');
    }
    Ok(content)
}

fn unpack(stream: &Stream, content: &mut Vec<u8>) -> Option<()> {
    if stream.filters().is_ok_and(|filters| filters == [b"FlateDecode"]) && !stream.dict.has(b"DecodeParms") {
        // lopdf sets no limit and hides damage. Viewers forgive a bad header, checksum or ending, and so do we.
        let packed = stream.content.get(2..).unwrap_or_default();
        let outcome = DeflateDecoder::new(packed).take(MOST_BYTES as u64 + 1).read_to_end(content);
        return outcome.err().is_none_or(|error| error.kind() == ErrorKind::UnexpectedEof).then_some(());
    }
    content.extend(stream.get_plain_content().ok()?);
    Some(())
}

/// Each operator, and the place of its whole operation.
pub fn split(content: &[u8]) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut start = None;
        while at < content.len() {
            let from = at;
            at += token_length(&content[at..]);
            let token = &content[from..at];
            if is_space(token[0]) || token[0] == b'%' {
                continue;
            }
            let start = *start.get_or_insert(from);
            let word = token[0].is_ascii_alphabetic() || matches!(token, b"'" | b"\"");
            if word && !matches!(token, b"true" | b"false" | b"null") {
                if token == b"ID" {
                    at += image_length(&content[at..]);
                }
                return Some((token, start..at));
            }
        }
        None
    })
}

/// The operands of one operation, or none if they are malformed.
pub fn operands(operation: &[u8]) -> Vec<Object> {
    let mut plain = Vec::with_capacity(operation.len());
    let mut rest = operation;
    while let Some(&first) = rest.first() {
        let (token, after) = rest.split_at(token_length(rest));
        plain.extend_from_slice(if first == b'%' || is_space(first) { b" " } else { token });
        rest = after;
    }
    Content::decode(&plain).ok().and_then(|mut content| content.operations.pop()).map_or(Vec::new(), |one| one.operands)
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0
}

fn token_length(rest: &[u8]) -> usize {
    let until = |stop: fn(u8) -> bool| rest[1..].iter().position(|&byte| stop(byte)).map_or(rest.len(), |at| at + 1);
    match rest {
        [b'(', ..] => string_length(rest),
        [b'<', b'<', ..] => 2,
        [b'<', ..] => until(|byte| byte == b'>'),
        [b'%', ..] => until(|byte| matches!(byte, b'\r' | b'\n')),
        [b'/' | b'\'' | b'"' | b'A'..=b'Z' | b'a'..=b'z', ..] => {
            until(|byte| is_space(byte) || b"()<>[]{}/%".contains(&byte))
        }
        [b'0'..=b'9' | b'.' | b'-', ..] => until(|byte| !matches!(byte, b'0'..=b'9' | b'.')),
        _ => 1,
    }
}

fn string_length(rest: &[u8]) -> usize {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = rest.get(at) {
        match byte {
            b'\\' => at += 1,
            b'(' => depth += 1,
            b')' if depth == 1 => return at + 1,
            b')' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    rest.len()
}

/// An inline image ends at an "EI" that operations follow, rather than more binary data.
fn image_length(rest: &[u8]) -> usize {
    let ends = |at: &usize| {
        let after = &rest[at + 2..];
        rest[*at..].starts_with(b"EI")
            && after.first().is_none_or(u8::is_ascii_whitespace)
            && after.iter().take(8).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    };
    (0..rest.len().saturating_sub(1)).find(ends).map_or(rest.len(), |at| at + 2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn finds_operations_among_strings_comments_and_images() {
        let content =
            b"% a (note\n[(a\\) (Tj)) -2<ab>]TJ/P<</A true>>BDC BI /W 1 ID (\xffEI \xff\xfe EI 1 % x\n 2 Td(b)'";
        let found: Vec<_> = split(content).collect();
        let operators: Vec<_> = found.iter().map(|found| String::from_utf8_lossy(found.0)).collect();
        assert_eq!(operators, ["TJ", "BDC", "BI", "ID", "Td", "'"]);
        assert_eq!(operands(&content[found[4].1.clone()]), [1.into(), 2.into()]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn operations_never_overlap(content in r"([()<>\[\]/%\\' \n1.a]|ID|EI|Tj){0,40}") {
            let mut end = 0;
            for (_, place) in split(content.as_bytes()) {
                prop_assert!(end <= place.start && place.start < place.end && place.end <= content.len());
                end = place.end;
            }
        }
    }
}
