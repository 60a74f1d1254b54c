//! Plain text from the LaTeX and HTML that bibliographies hold, and the words by which texts are compared.

use std::sync::LazyLock;

use quick_xml::escape::resolve_html5_entity;
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// In the order of the code points from α on.
const GREEK: [&str; 25] = [
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu", "xi",
    "omicron", "pi", "rho", "sigma", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
];
const MINOR_WORDS: [&str; 14] =
    ["a", "an", "and", "at", "by", "for", "from", "in", "of", "on", "the", "to", "via", "with"];

/// The text on one line, without markup.
pub fn plain(text: &str) -> String {
    let mut text = text.to_owned();
    // Exports often escape what was escaped already.
    for _ in 0..2 {
        if text.contains(['&', '<']) {
            text = without_html(&text);
        }
        if text.contains(['\\', '{', '}', '$', '~']) {
            text = without_latex(&text);
        }
    }
    let gap = |c: char| c.is_whitespace() || c.is_control();
    let text = text.split(gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let text = if text.contains("--") { text.replace("---", "—").replace("--", "–") } else { text };
    let invisible = |c: &char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}');
    if text.is_ascii() { text } else { text.nfc().filter(|c| !invisible(c)).collect() }
}

fn without_html(text: &str) -> String {
    static MARKUP: LazyLock<Regex> = pattern!(
        r"&#([0-9]{1,7});|&#[xX]([0-9a-fA-F]{1,6});|&([A-Za-z0-9]{2,10});|</?(?i:i|b|u|em|strong|su[bp]|inf|scp?|tt|span|italic|bold|(?:mml|jats):[a-z-]+)(?: [^<>]*)?/?>"
    );
    let replace = |found: &Captures| {
        let code = |group, radix| char::from_u32(u32::from_str_radix(found.get(group)?.as_str(), radix).ok()?);
        match found.get(3) {
            Some(name) => resolve_html5_entity(name.as_str()).unwrap_or(&found[0]).to_owned(),
            None => code(1, 10).or_else(|| code(2, 16)).map(String::from).unwrap_or_default(),
        }
    };
    MARKUP.replace_all(text, replace).into_owned()
}

fn without_latex(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = pattern!(
        r#"(?x)\\(?:(?<sign>[`'^"~=.])\ ?|(?<word>[uvHckrdb])(?:\ +|\{))\{*\\?(?<letter>\p{L})
           |\\unicode\{(?<code>[0-9]{1,7})\}
           |\\(?<name>[A-Za-z]+)(?<argument>\{)?\ *
           |\\(?<escaped>.)
           |\$(?<maths>[^$\ ](?:[^$]*[^$\ \\])?)\$
           |(?<before>[\p{L}.])~
           |[{}]"#
    );
    let replace = |found: &Captures| {
        let group = |name| found.name(name).map(|group| group.as_str());
        if let Some(accent) = group("sign").or(group("word")) {
            let marks = "\u{300}\u{301}\u{302}\u{308}\u{303}\u{304}\u{307}\u{306}\u{30c}\u{30b}\u{327}\u{328}\u{30a}\u{323}\u{331}";
            let mark = "`'^\"~=.uvHckrdb".find(accent).and_then(|at| marks.chars().nth(at));
            return found["letter"].chars().chain(mark).collect();
        }
        if let Some(name) = group("name") {
            let (letter, spaced) = (letter(name), found[0].ends_with(' '));
            // TeX eats the space after a command, which people count on only within words.
            let space = if spaced && (letter.is_none() || group("argument").is_some()) { " " } else { "" };
            return letter.map_or_else(|| symbol(name, group("argument").is_some()), String::from) + space;
        }
        match (group("code"), group("escaped"), group("maths"), group("before")) {
            (Some(code), ..) => code.parse().ok().and_then(char::from_u32).map(String::from).unwrap_or_default(),
            (_, Some("(" | ")" | "-" | "/" | "!"), ..) => String::new(),
            (_, Some("," | ";" | "\\"), ..) => " ".into(),
            (_, Some(escaped), ..) => escaped.into(),
            (_, _, Some(maths), _) => without_latex(maths),
            (.., Some(before)) => format!("{before} "),
            _ => String::new(),
        }
    };
    TOKEN.replace_all(text, replace).into_owned()
}

fn letter(command: &str) -> Option<char> {
    let commands = "ss o O l L aa AA ae AE oe OE i j dh DH dj DJ th TH".split(' ');
    commands.zip("ßøØłŁåÅæÆœŒıȷðÐđĐþÞ".chars()).find(|(name, _)| *name == command).map(|(_, letter)| letter)
}

/// An unknown command with an argument is taken for formatting, and one without for the word that it spells.
fn symbol(command: &str, has_argument: bool) -> String {
    let name = command.trim_start_matches("text").trim_start_matches("var");
    if let Some(at) = GREEK.iter().rposition(|greek| greek.eq_ignore_ascii_case(name)) {
        let first = if name.starts_with(char::is_uppercase) { 'Α' } else { 'α' };
        return (first..).nth(at).map(String::from).unwrap_or_default();
    }
    let symbol = match name {
        "dollar" => "$",
        "backslash" => "\\",
        "endash" => "–",
        "emdash" => "—",
        "quotesingle" | "quoteright" | "quoteleft" => "'",
        "quotedbl" | "quotedblleft" | "quotedblright" => "\"",
        "less" => "<",
        "greater" => ">",
        "degree" | "circ" => "°",
        "times" => "×",
        "pm" => "±",
        "sim" | "asciitilde" => "∼",
        "ell" => "ℓ",
        "infty" => "∞",
        "sqrt" | "surd" => "√",
        "to" | "rightarrow" => "→",
        "dots" | "ldots" => "…",
        "TeX" | "LaTeX" | "log" => name,
        "em" | "it" | "bf" | "rm" | "sc" | "tt" | "sf" | "cal" | "relax" | "left" | "right" => "",
        _ if has_argument || command.starts_with("text") || command.starts_with("math") => "",
        _ => name,
    };
    symbol.into()
}

/// The words of a plain text, in lower case and without accents. Greek letters are spelled out.
pub fn words(text: &str) -> Vec<String> {
    let mut folded = String::with_capacity(text.len());
    let add = |c: char| match c {
        '\'' | '’' | 'ʼ' | '`' => {}
        '&' => folded += " and ",
        _ if c.is_ascii() => folded.push(c.to_ascii_lowercase()),
        _ if is_combining_mark(c) => {}
        _ => c.to_lowercase().for_each(|c| match c {
            'α'..='ω' => folded += GREEK[c as usize - 'α' as usize],
            'ß' => folded += "ss",
            'æ' => folded += "ae",
            'œ' => folded += "oe",
            'þ' => folded += "th",
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'ı' => folded.push('i'),
            'đ' | 'ð' => folded.push('d'),
            _ => folded.push(c),
        }),
    };
    if text.is_ascii() {
        text.chars().for_each(add);
    } else {
        // A PDF sets accents beside their letters, and decomposing those would part the word.
        text.chars().filter(|c| !"´¨ˆ˜ˇ˘¸˚™".contains(*c)).nfkd().for_each(add);
    }
    folded.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

pub fn is_minor(word: &str) -> bool {
    MINOR_WORDS.contains(&word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn markup_becomes_the_text_that_it_shows() {
        for (written, shown) in [
            (r#"A{\"{\i}}vodji, Fran\c{c}ois, \v Cern\'y, Gro\ss e"#, "Aïvodji, François, Černý, Große"),
            (r"{BERT}: \emph{deep} $\alpha$-nets \& {\em more}", "BERT: deep α-nets & more"),
            (r"{\textdollar}{\textbackslash}ell{\_}1{\textdollar} norms", "ℓ_1 norms"),
            ("Lud&#228;scher &amp;amp; d&apos;Amore on <i>E. coli</i>", "Ludäscher & d'Amore on E. coli"),
            ("From $5 to $10 when x < y\0", "From $5 to $10 when x < y"),
            ("D.~E. Knuth,\n  1--2", "D. E. Knuth, 1–2"),
        ] {
            assert_eq!(plain(written), shown);
        }
    }

    #[test]
    fn spellings_share_their_words() {
        assert_eq!(words("Łukasz’s β-Eﬃcient Q&A"), words("Lukasz's beta efficient q and a"));
        assert_eq!(words("Sch¨olkopf"), words("Schölkopf"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_markup_gives_one_clean_line(text in r#"([\\{}$&#;<>"'~ \n\x00]|c|é|alpha|&#0;|unicode){0,20}"#) {
            prop_assert!(!plain(&text).contains(char::is_control));
        }
    }
}
