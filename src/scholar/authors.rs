//! Cuts a list of authors into names.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::markup::plain;
use super::numbers::DASHES;

const PARTICLES: [&str; 26] = [
    "af", "al", "bin", "da", "das", "de", "del", "dela", "della", "den", "der", "des", "di", "do", "dos", "du", "el",
    "la", "le", "st", "ten", "ter", "van", "vom", "von", "zu",
];

static ET_AL: LazyLock<Regex> = pattern!(r"(?i)(?:^|[ ,;])(?:et\.? ?al(?:[. ,]|$)|(?:and )?others$)|…|\. ?\. ?\.");

/// The names, and whether some are left out.
pub type List = (Vec<String>, bool);

pub fn from_json(value: &Value) -> List {
    match value {
        Value::String(text) => split(text),
        Value::Array(items) => {
            let item = |item: &Value| match item.as_str().map(plain) {
                Some(name) if items.len() > 1 && is_one_name(&name) && !ET_AL.is_match(&name) => (vec![name], false),
                _ => from_json(item),
            };
            let lists: Vec<List> = items.iter().map(item).collect();
            let et_al = lists.iter().any(|(_, et_al)| *et_al);
            (lists.into_iter().flat_map(|(names, _)| names).collect(), et_al)
        }
        Value::Object(person) => {
            let part = |keys: &[&str]| keys.iter().find_map(|key| person.get(*key)?.as_str());
            let name = match (part(&["family", "last", "last_name"]), part(&["given", "first", "first_name"])) {
                (Some(family), Some(given)) => Some(format!("{family}, {given}")),
                (family, _) => family.or(part(&["name", "literal"])).map(String::from),
            };
            (name.into_iter().collect(), false)
        }
        _ => List::default(),
    }
}

/// Names may be parted by semicolons, "and" or commas, and may hold a comma themselves.
pub fn split(text: &str) -> List {
    static AND: LazyLock<Regex> = pattern!(r";| (?:and|AND|&) |,(?:and|&) ");
    let text = plain(text);
    let end = ET_AL.find(&text).map(|found| found.start());
    let names =
        AND.split(&text[..end.unwrap_or(text.len())]).flat_map(|part| match text.contains(';') && is_one_name(part) {
            true => vec![part.trim().into()],
            false => at_commas(part),
        });
    (names.collect(), end.is_some())
}

/// Where something else parts the names, one comma is within a name.
fn is_one_name(text: &str) -> bool {
    text.matches(',').count() <= 1 && !text.trim().is_empty()
}

fn at_commas(text: &str) -> Vec<String> {
    let parts: Vec<&str> = text.split(',').map(str::trim).filter(|part| !part.is_empty() && !is_suffix(part)).collect();
    // "Le Song" and "Di Wang" are whole names, so a particle counts only in lower case.
    let is_surname = |part: &str| part.split(' ').rev().skip(1).all(|word| PARTICLES.contains(&word));
    let all_initials = |part: &str| part.split(' ').all(|word| is_initials(word) || is_particle(word));
    if parts.len() % 2 == 1 && parts.iter().all(|part| is_surname(part) && !all_initials(part)) {
        return parts.into_iter().map(String::from).collect();
    }
    let (mut names, mut parts) = (Vec::new(), parts.into_iter().peekable());
    while let Some(part) = parts.next() {
        let whole = !is_surname(part) && part.split(' ').any(is_initials);
        let given = parts.next_if(|next| {
            let ends_in_initial = next.ends_with('.') && next.rsplit(' ').next().is_some_and(is_initials);
            !whole && (is_surname(part) || all_initials(next) || ends_in_initial || !next.contains(' '))
        });
        names.push(given.map_or_else(|| part.into(), |given| format!("{part}, {given}")));
    }
    names
}

/// Drops the number by which DBLP tells namesakes apart, and writes "Goadsby PJ" as "Goadsby, P. J."
pub fn tidy(name: String) -> String {
    let mut words: Vec<&str> = name.split(' ').collect();
    words.pop_if(|last| last.len() == 4 && last.starts_with('0'));
    if words.len() > 1 {
        words.pop_if(|last| is_suffix(last));
    }
    let family = words.len() - words.iter().rev().take_while(|word| is_initials(word)).count();
    let shouted = !name.contains(char::is_lowercase) && words.last().is_some_and(|last| last.len() > 2);
    if name.contains(',') || family == 0 || family == words.len() || is_initials(words[0]) || shouted {
        return words.join(" ").trim_end_matches(',').into();
    }
    let initials: Vec<String> =
        words[family..].concat().chars().filter(|c| c.is_alphabetic()).map(|c| format!("{c}.")).collect();
    format!("{}, {}", words[..family].join(" "), initials.join(" "))
}

/// "J", "J.-P.", "J.-p." or "JRR".
pub fn is_initials(word: &str) -> bool {
    let mut pieces = word.split(|c| c == '.' || DASHES.contains(&c)).filter(|piece| !piece.is_empty());
    word.starts_with(char::is_uppercase)
        && pieces.all(|piece| piece.chars().count() <= if piece.chars().all(char::is_uppercase) { 3 } else { 1 })
}

pub fn is_particle(word: &str) -> bool {
    PARTICLES.iter().any(|particle| particle.eq_ignore_ascii_case(word))
}

pub fn is_suffix(word: &str) -> bool {
    matches!(word.trim_end_matches('.'), "Jr" | "jr" | "Sr" | "II" | "III" | "2nd" | "3rd")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_lists_in_every_style() {
        for (list, names) in [
            ("Karin I. Öberg, E. A. Bergin, and Eric Herbst", "Karin I. Öberg|E. A. Bergin|Eric Herbst"),
            ("Hart, B., de Felici, M., & Risley, T. R., Jr.", "Hart, B.|de Felici, M.|Risley, T. R."),
            ("Oh, Seung Wook, Harris, Julie A., Diez Roux, Ana", "Oh, Seung Wook|Harris, Julie A.|Diez Roux, Ana"),
            ("Gal, Yarin; Ghahramani, Zoubin", "Gal, Yarin|Ghahramani, Zoubin"),
            ("Goadsby PJ, Van Essen DC, Li X-Y", "Goadsby, P. J.|Van Essen, D. C.|Li, X. Y."),
            ("Smith, John, Jane Doe, and Yu Sun 0020", "Smith, John|Jane Doe|Yu Sun"),
            ("Le Song, Di Wang", "Le Song|Di Wang"),
            ("Smith, Jones, Brown", "Smith|Jones|Brown"),
            ("Liu, Y., et al. (2019) The complex", "Liu, Y.|…"),
            ("Ada King and others", "Ada King|…"),
        ] {
            let (found, et_al) = split(list);
            let found: Vec<String> = found.into_iter().map(tidy).chain(et_al.then(|| "…".into())).collect();
            assert_eq!(found.join("|"), names);
        }
    }
}
