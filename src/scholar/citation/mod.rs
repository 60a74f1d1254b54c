//! Finds the fields in a plain citation. Every common style has the authors first, then the title, then the source.

mod source;

use std::sync::LazyLock;

use regex::Regex;

use super::authors::{self, is_initials, is_particle};
use super::markup::plain;
use super::{Reference, numbers};

/// No citation is longer, even with hundreds of authors.
pub const LONGEST: usize = 20_000;

const FAMILY: &str =
    r"(?:(?:d[aeiou]|de[lnr]|della|[dl]['’]|dos|el|al|l[ae]|te[nr]|v[ao]n|St\.)[ -]?)*\p{Lu}[\p{L}\p{M}'’-]+";
const DOTTED: &str = r"\p{Lu}(?:-\p{L})?\.(?:[ -]?\p{Lu}\.|-\p{Ll}\.)*";
const BETWEEN: &str = r"(?:,? (?:and|&) |,? (?:…|\. ?\. ?\.) ?|[,;] )";
const YEAR: &str = r"(?:1[6-9]|20)[0-9]{2}";
const PAGES: &str = r"[A-Za-z]{0,4}[0-9]+(?: ?[-‐‑–—−] ?[A-Za-z]{0,4}[0-9]+)?";

/// The source alone, as physicists cite: "Phys. Rev. Lett. 77, 3865 (1996)".
static UNTITLED: LazyLock<Regex> = pattern!(format!(r"^(?:\p{{Lu}}[\p{{L}}.&]* ){{1,6}}[0-9]+, ?{PAGES} \({YEAR}\)"));

/// A citation, cut after its authors and after the year that some styles put there.
pub struct Opening<'a> {
    pub authors: &'a str,
    pub year: Option<&'a str>,
    pub rest: &'a str,
    /// Whether the names have initials, which little else looks like.
    pub has_initials: bool,
}

pub fn parse(text: &str) -> Reference {
    static LINK: LazyLock<Regex> = pattern!(
        r"(?i)(?:(?:retrieved (?:[a-z0-9 ,.]{1,25} )?from|available(?: at| from)?|url):? )?(?:https?://\S+|(?:doi:? ?)?10\.[0-9]{4,9}/\S+)|PMC?ID:? ?\S+|\[(?:online|internet|crossref|pubmed|google scholar|[a-z])\]"
    );
    let text: String = text.chars().take(LONGEST).collect();
    let doi = numbers::doi(&text);
    let text = plain(&with_accents_set(&text.replace("``", "“").replace("''", "”")));
    let text = LINK.replace_all(unlabelled(&text), "");
    let text = with_authors_first(&without_emphasis(&text));
    let opening = opening(text.trim());
    let (title, source) = title(opening.rest, opening.year.is_none() && text[opening.authors.len()..].starts_with(','));
    let (authors, et_al) = authors::split(opening.authors);
    let source = source::parse(source);
    let year = opening.year.and_then(numbers::year).or(source.year);
    Reference { title: Some(title.into()), authors, et_al, year, doi, ..source }
}

/// Without a leading "[12]", "12." or bullet.
pub fn unlabelled(text: &str) -> &str {
    static LABEL: LazyLock<Regex> = pattern!(r"^\s*(?:\[[\w+. -]{1,20}\]|\(?[0-9]{1,3}[.)](?:\s|$)|[-*•]\s)\s*");
    LABEL.find(text).map_or(text, |label| &text[label.end()..])
}

/// Copied from a PDF, an accent stands before its letter.
fn with_accents_set(text: &str) -> String {
    static LOOSE: LazyLock<Regex> = pattern!(r"([´¨ˆ˜ˇ˘˚])(\p{L})");
    let set = |found: &regex::Captures| {
        let mut marks = "´¨ˆ˜ˇ˘˚".chars().zip("\u{301}\u{308}\u{302}\u{303}\u{30c}\u{306}\u{30a}".chars());
        let mark = marks.find(|(loose, _)| found[1].starts_with(*loose)).map(|(_, mark)| mark);
        found[2].replace('ı', "i").chars().chain(mark).collect::<String>()
    };
    LOOSE.replace_all(text, set).into_owned()
}

/// Chat replies set journals in Markdown's italics.
fn without_emphasis(text: &str) -> String {
    static EMPHASIS: LazyLock<Regex> = pattern!(r"(^|[ (])\*{1,2}([^* ][^*]*)\*{1,2}");
    EMPHASIS.replace_all(text, "$1$2").into_owned()
}

/// Chat replies write: "Title" by Authors (2017), Source.
fn with_authors_first(text: &str) -> String {
    static BY: LazyLock<Regex> = pattern!(format!(r#"^["“](.+?)[,.]?["”],? by ([^()]+?),? \(?({YEAR})\)?[,.:]?"#));
    BY.replace(text, "$2 ($3). “$1.”").into_owned()
}

pub fn opening(text: &str) -> Opening<'_> {
    // "Smith, J. A.", "J. A. Smith" and "Smith JA".
    static WITH_INITIALS: LazyLock<Regex> = pattern!({
        let family = format!("{FAMILY}(?: {FAMILY}){{0,2}}");
        let list = |name: String| format!("{name}(?:{BETWEEN}{name})*(?:[,;]? et\\.? al\\.?)?");
        let inverted = list(format!(r"{family}, {DOTTED}(?:,? Jr\.)?"));
        let natural = list(format!(r"{DOTTED} ?{family}(?:,? Jr\.)?"));
        let bare = list(format!(r"{family} \p{{Lu}}(?:\.?-?\p{{Lu}}){{0,2}}(?: Jr)?\.?"));
        format!(r#"^(?:({inverted})[ ,:.]|({natural})(?:[,:.] | \(|$)|({bare})(?:[.:] |,? \(?{YEAR}|$))"#)
    });
    static DATE: LazyLock<Regex> = pattern!(format!(
        r"^[ ,.:]*(?:\([Ee]ds?\.?\)[ ,.]*)?(?:\(({YEAR}|n\.d\.|in press)[^()]{{0,20}}\)[.,:]?|({YEAR}|n\.d)[a-z]?[.,:])(?: |$)"
    ));
    let listed = WITH_INITIALS.captures(text).and_then(|found| found.iter().skip(1).flatten().next());
    let listed = listed.map(|list| list.end());
    // A name in another form stops the pattern short. "Peter J. Murray" even starts as "Peter J." does.
    static MORE_NAMES: LazyLock<Regex> = pattern!(format!(
        r"^(?:(?:, |,? and )(?:\p{{Lu}}[^ ,]* ){{1,2}}| (?:{DOTTED} )?){FAMILY}(?:, |\. | and \p{{Lu}}\S+ \p{{Lu}}| et al)"
    ));
    let is_short = |listed: usize, end: usize| {
        let (names, rest) = text.split_at(listed + usize::from(text[listed..].starts_with('.')));
        let is_half_cut = names.split_once(',').is_none_or(|(first, rest)| first.contains(' ') && !rest.contains(','));
        let may_go_on = !rest.starts_with(' ') || is_half_cut;
        end > listed && !DATE.is_match(rest) && (DATE.is_match(&text[end..]) || may_go_on && MORE_NAMES.is_match(rest))
    };
    let end = match (listed, written_out(text)) {
        (Some(listed), Some(end))
            if is_short(listed, end) && !UNTITLED.is_match(text[listed..].trim_start_matches(", ")) =>
        {
            end
        }
        (listed, end) => listed.or(end).unwrap_or(0),
    };
    let date = DATE.captures(&text[end..]);
    let rest = &text[end + date.as_ref().map_or(0, |date| date[0].len())..];
    Opening {
        authors: &text[..end],
        year: date.and_then(|date| date.get(1).or(date.get(2))).map(|year| year.as_str()),
        rest: rest.trim_start_matches([' ', ',', '.', ':']),
        has_initials: listed.is_some(),
    }
}

/// The end of names that are written out: the first full stop that is no initial's, or a year or a quotation mark.
fn written_out(text: &str) -> Option<usize> {
    let (mut start, mut end, mut strays) = (0, None, 0);
    for word in text.split(' ') {
        if word.starts_with(['(', '"', '“', '‘']) || numbers::year(word).is_some() {
            return end;
        }
        let bare = word.trim_end_matches([',', ';', '.', ':']);
        let joins = matches!(bare, "and" | "&" | "et" | "al" | "others" | "of" | "for" | "the" | "on" | "…" | "");
        let is_stray = !bare.contains(char::is_uppercase) && !joins && !is_particle(bare);
        strays += usize::from(is_stray);
        // A long list may hold one slip, such as "Wen tau Yih".
        if is_stray && (strays > 1 || text[..start].matches(',').count() < 2) {
            return None;
        }
        let stops = word.ends_with(['.', ':']) && !is_stray && !is_initials(bare) && !matches!(bare, "St" | "Jr" | "");
        end = Some(start + if stops { bare.len() } else { word.trim_end_matches([',', ';']).len() });
        if stops {
            return end;
        }
        start += word.len() + 1;
    }
    end
}

/// The title, and what follows it. Styles that put a comma after the authors end the title with one too.
fn title(text: &str, by_commas: bool) -> (&str, &str) {
    static QUOTED: LazyLock<Regex> = pattern!(r#"^["“‘'](.+?)(?:[,.]["”’']|([?!])["”’']|["”’'][,.])[,.]?(?: |$)"#);
    static STOP: LazyLock<Regex> = pattern!(format!(r"[.?!] |,? \(?{YEAR}\)?\.?$"));
    if let Some(found) = QUOTED.captures(text) {
        let inside = found.get(1).map_or(0..0, |inside| inside.range());
        return (&text[inside.start..found.get(2).map_or(inside.end, |mark| mark.end())], &text[found[0].len()..]);
    }
    if by_commas && UNTITLED.is_match(text) {
        return ("", text);
    }
    let stop = STOP.find_iter(text).find(|stop| ends_title(&text[..stop.start()], stop.as_str(), &text[stop.end()..]));
    let end = stop.map_or(text.len(), |stop| stop.start() + usize::from(stop.as_str().starts_with(['?', '!'])));
    let opens_source = |at: &usize| text[at + 2..].starts_with(char::is_uppercase) || text[at + 2..].starts_with("in");
    let comma = text[..end].match_indices(", ").map(|(at, _)| at).find(opens_source).filter(|_| by_commas);
    text.split_at(comma.unwrap_or(end))
}

fn ends_title(before: &str, stop: &str, after: &str) -> bool {
    let word = before.rsplit([' ', '(']).next().unwrap_or(before);
    if stop == ". " {
        let goes_on = after.starts_with(char::is_lowercase) && is_initials(word) && word.len() == 1;
        // As in "Tides. II. The moon".
        let is_part = |word: &str| matches!(word, "1" | "2" | "3" | "4" | "I" | "II" | "III" | "IV" | "V" | "VI");
        let is_numbered = after.split_once(". ").is_some_and(|(next, _)| is_part(next))
            || is_part(word) && before.ends_with(&format!(". {word}"));
        return !goes_on
            && !is_numbered
            && !matches!(word, "vs" | "Vs" | "v" | "e.g" | "i.e" | "U.S" | "St" | "Dr" | "sp" | "spp");
    }
    // After a question comes either its answer or the source.
    let Some((next, beyond)) = after.split_once(". ") else { return true };
    let words = next.split(' ').count();
    let is_prose = words > 3 || (words > 1 && (next.starts_with("A ") || has_lower_case_word(next)));
    !is_prose
        || next.starts_with("In ")
        || next.contains(|c: char| c.is_ascii_digit())
        || !beyond.starts_with(char::is_alphabetic)
}

fn has_lower_case_word(text: &str) -> bool {
    text.split(' ').any(|word| word.starts_with(char::is_lowercase))
}
