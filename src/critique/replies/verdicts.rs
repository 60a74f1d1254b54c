//! What follows a segment's number: a verdict, a quotation and a reason, perhaps after the segment's own text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Flag, Form, Verdict, pattern};

/// Signs that may stand before a verdict.
const SIGNS: &str = r#"[\s*_`\[\](|:.,;>\#•→=✓✔✅✗✘❌\x{fe0f}–—-]*"#;
/// What may follow a word if that is a verdict, and not the start of a sentence such as "No baseline is given".
const END: &str = r#"[\ \t]*(?:$|[\n.,;:!|*_`\[\]()"”“–—：，。]|-\s|-$|-(?-i:[A-Z])|->)"#;

static YES_OR_NO: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"^{SIGNS}(?<open>["“])?(?<word>yes|no)
           (?:(?<close>[.,]?["”]) | (?<end>{END}) | \s+[0-9]+[.:)]\s | \s*(?-i:[A-Z][a-z\ ])
               | \s+(?:because|since|as|the|this|it|there)\b)"#
    ))
});
static IN_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"^{SIGNS}(?:(?<subject>(?:(?:this|the|these)\s+(?:segment|sentence|statement)s?\s+|this\s+|it\s+)?
            (?:is|are)\s+
                               (?:also\s+|all\s+|considered\s+)?)[*_]*)?["“]?
           (?<word>(?<not>not\s+|non-?)?(?:(?<bad>deficient|unreliable)|reliable|fine|ok|okay|acceptable)
                  | no\s+(?:issues?|problems?|deficienc(?:y|ies))(?:\s+(?:found|here|identified))?)
           (?:{END} | \s+(?:because|since|as|due|for)\b)"#
    ))
});
/// The name of a field. It must follow the start of a line or a sign, since a reason can use the same words.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|[\n|(\["”.,;–—-])[\s*_]*
           (?: (?<deficient>(?:is\ )?deficient) | verdict|assessment|answer|label|judge?ment|evaluation|status
               |reliab(?:le|ility) )
           [*_]*[:?]+"#,
    )
});
/// Where the text of a segment may end and its verdict begin.
static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[\n|→(\[]|[.?!:"”]\s|\s[-–—]+\s|[—]|[-=]>|\s\*\*"#));
static ECHO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^[\s*_>(:|-]*(?:"[^\n]*?"|“[^\n]*?”)[*_).]*(?:\s|$|[:,|])"#));
static UNDECIDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s*,(]*(?:except|apart\ from|or\ no|and\ no\b|/)"));
static QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|[\n|(\[.,;:–—-])[\s*_]*(?:quot(?:e|ation)(?:\ from\ the\ \w+)?[*_]*\s*[:=][\s*_>]*
            | evidence[*_]*:[\s*_]*(?<open>["“]))
           | ^\s*\|\s*(?<cell>["“])"#,
    )
});
/// The closing mark of a quotation that may hold others: the one at the end of its field.
static FIELD_END: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"["”'’][*_.,;)\]\ \t]*(?:$|\n|\|\s|\|$|[–—-]\s|(?:reason|explanation)[*_]*:)"#));
static REASON_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[\n|])[\s*_•.,;:\[\]()–—-]*(?:reason(?:ing)?|explanation|justification|rationale|why)[*_]*\s*:")
});
static NOTHING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\W_]*(?:none|n/a|null)?[\W_]*$"));

/// The verdict that a text starts with, and the text after it. `yes` is what Yes means.
fn leading(text: &str, form: Form, yes: Verdict) -> Option<(Verdict, &str)> {
    let in_words = |text| {
        let found = IN_WORDS.captures(head(text))?;
        let is_deficient = found.name("bad").is_some() != found.name("not").is_some();
        let rest = if found.name("subject").is_some() && found[0].ends_with(char::is_alphabetic) {
            text
        } else {
            &text[found.name("word")?.end()..]
        };
        Some((if is_deficient { Verdict::Deficient } else { Verdict::Fine }, rest))
    };
    let yes_or_no = || {
        let found = YES_OR_NO.captures(head(text))?;
        let (word, close) = (found.name("word")?, found.name("close"));
        // A longer quotation is an echo of the segment.
        if found.name("open").is_some() && close.is_none() {
            return None;
        }
        let rest = &text[close.unwrap_or(word).end()..];
        let is_yes = word.as_str().eq_ignore_ascii_case("yes");
        // Where only deficient segments are listed, "No Transformer is tried" and "Yes, but..." are reasons.
        let is_reason = !is_set_off(&found) || rest.trim_start_matches([',', ' ']).starts_with("but ");
        if form == Form::SelectDeficient && is_reason {
            return None;
        }
        let verdict = if is_yes == (yes == Verdict::Fine) { Verdict::Fine } else { Verdict::Deficient };
        // "Yes, deficient" answers the opposite question, and leaves no doubt.
        Some(in_words(rest).unwrap_or((verdict, rest)))
    };
    let (verdict, rest) = in_words(text).or_else(yes_or_no)?;
    Some((if UNDECIDED.is_match(head(rest)) { Verdict::Unclear } else { verdict }, rest))
}

fn is_set_off(yes_or_no: &Captures) -> bool {
    yes_or_no.name("end").or(yes_or_no.name("close")).is_some()
}

/// Matching only the start of a text keeps the time linear, however often that is tried.
fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(160)]
}

pub fn starts_with_verdict(text: &str) -> bool {
    leading(text, Form::LabelingAll, Verdict::Fine).is_some()
}

/// The verdict in a field of its own, where Yes means `yes`.
pub fn of_field(text: &str, yes: Verdict) -> Option<(Verdict, Flag)> {
    leading(text, Form::LabelingAll, yes).map(|(verdict, rest)| (verdict, flag(rest)))
}

/// The text before a label, with the full stop that the label's pattern took.
fn before<'a>(text: &'a str, label: &Captures) -> &'a str {
    &text[..label.get_match().start() + usize::from(label[0].starts_with('.'))]
}

fn labelled(body: &str) -> Option<(Verdict, &str, &str)> {
    LABEL.captures_iter(body).find_map(|label| {
        let (before, after) = (before(body, &label), &body[label.get_match().end()..]);
        let yes = if label.name("deficient").is_some() { Verdict::Deficient } else { Verdict::Fine };
        let (verdict, rest) = leading(after, Form::LabelingAll, yes)?;
        // In "Deficient: No, the paper has one", the label may be the verdict and the rest its reason.
        let stands_alone = || head(rest).split(['\n', '|']).next().is_none_or(|line| NOTHING.is_match(line));
        let is_clear = yes == Verdict::Fine || verdict == yes || label[0].contains('?') || stands_alone();
        Some((if is_clear { verdict } else { Verdict::Unclear }, before, rest))
    })
}

/// The verdict after an echo of the segment without quotation marks, unless there seem to be two that differ.
fn after_echo(body: &str) -> Option<(Verdict, &str)> {
    let mut found = BREAK.find_iter(body).filter_map(|stop| {
        let text = &body[stop.end()..];
        let stated = leading(text, Form::LabelingAll, Verdict::Fine)?;
        YES_OR_NO.captures(head(text)).is_none_or(|word| is_set_off(&word)).then_some(stated)
    });
    let first = found.next()?;
    found.all(|(verdict, _)| verdict == first.0).then_some(first)
}

/// The verdict is None if the text states none.
pub fn read(body: &str, form: Form) -> (Option<Verdict>, Flag) {
    let at_start = leading(body, form, Verdict::Fine);
    let after_quotes = ECHO.find(body).map(|echo| &body[echo.end()..]);
    let after_quotes = after_quotes.and_then(|rest| leading(rest, form, Verdict::Fine));
    // A label within a quotation that comes after the verdict is not the model's own.
    let own = &body[..QUOTATION.find(body).filter(|_| at_start.is_some()).map_or(body.len(), |mark| mark.start())];
    if let Some((verdict, before, rest)) = labelled(own) {
        let (earlier, later) = (flag(before), flag(&body[own.len() - rest.len()..]));
        let reason = later.reason.or(earlier.reason.filter(|_| REASON_LABEL.is_match(before)));
        return (Some(verdict), Flag { reason, quotation: later.quotation.or(earlier.quotation) });
    }
    let stated = after_quotes.or(at_start).or_else(|| (form == Form::LabelingAll).then(|| after_echo(body))?);
    match stated {
        Some((verdict, rest)) => (Some(verdict), flag(rest)),
        None if form == Form::SelectDeficient && body.contains(char::is_alphabetic) && NOTHING.is_match(body) => {
            (Some(Verdict::Fine), Flag::default())
        }
        None => (None, flag(without_echo(body))),
    }
}

/// The reason in `"The segment." - The reason`, but all of `"The segment" is wrong`.
fn without_echo(body: &str) -> &str {
    let Some(echo) = ECHO.find(body) else { return body };
    let rest = &body[echo.end()..];
    let is_set_off = echo.as_str().ends_with([':', '\n']) || rest.starts_with(['-', '–', '—']);
    if is_set_off && !NOTHING.is_match(rest) { rest } else { body }
}

fn flag(text: &str) -> Flag {
    let (quotation, rest) = split_quotation(text);
    let rest = REASON_LABEL.find(&rest).map_or(rest.as_str(), |label| &rest[label.end()..]);
    Flag { reason: tidy(rest), quotation: quotation.and_then(self::quotation) }
}

/// The marked quotation, if it is closed, and the text without it.
fn split_quotation(text: &str) -> (Option<&str>, String) {
    let Some(mark) = QUOTATION.captures(text) else { return (None, text.into()) };
    let start = mark.name("open").or(mark.name("cell")).map_or(mark.get_match().end(), |open| open.start());
    let field = &text[start..];
    let (quotation, after) = match field.strip_prefix(['"', '“', '\'', '‘']) {
        Some(inner) => {
            let end = FIELD_END.find(inner).map(|end| end.start()).or_else(|| inner.find(['"', '”']));
            end.map_or((None, ""), |end| (Some(&inner[..end]), &inner[inner.ceil_char_boundary(end + 1)..]))
        }
        None => field.split_once(['|', '\n']).map_or((Some(field), ""), |(quotation, after)| (Some(quotation), after)),
    };
    let before = before(text, &mark);
    (quotation, format!("{before}\n{}", after.trim_start_matches([' ', '|', '.', ',', ';', ')', ']', '-', '–', '—'])))
}

pub fn quotation(text: &str) -> Option<String> {
    let text = text.trim();
    let inner = text.strip_prefix(['"', '“']).and_then(|text| text.strip_suffix(['"', '”']));
    let text = inner.filter(|inner| !inner.contains(['"', '“', '”'])).unwrap_or(text);
    (!NOTHING.is_match(text)).then(|| text.into())
}

/// A reason on one line, without the signs around it.
pub fn tidy(text: &str) -> Option<String> {
    let text = text.replace("**", "");
    let is_sign = |c: char| c.is_whitespace() || "*_`|:：.,，。;!>•)]”–—-".contains(c);
    let text = text.strip_prefix('"').filter(|rest| rest.starts_with(' ')).unwrap_or(&text);
    let text = text.trim_start_matches(is_sign).trim_end_matches(|c: char| c.is_whitespace() || "|,;*`".contains(c));
    let unwrapped = |open, close| {
        let inner = text.strip_prefix(open)?.trim_end_matches('.').strip_suffix(close)?;
        // Not "[1] is cited in [2]".
        inner.find([open, close]).is_none_or(|at| inner[at..].starts_with(open)).then_some(inner)
    };
    let text = unwrapped('[', ']').or_else(|| unwrapped('(', ')')).unwrap_or(text);
    // What is left of "[No, the reason]".
    let text = text.strip_suffix(']').filter(|text| !text.contains('[')).unwrap_or(text);
    (!NOTHING.is_match(text)).then(|| text.split_whitespace().collect::<Vec<_>>().join(" "))
}
