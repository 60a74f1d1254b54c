//! People's text as safe HTML.
//!
//! The source is escaped and copied, except for the few ranges that are recognised as markup. So whatever is not
//! understood is shown as it was typed, and no tag can come from the text itself.

use std::ops::Range;
use std::sync::LazyLock;

use math_core::{LatexToMathML, MathDisplay};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::references;

/// A sentence or passage of Markdown as inline HTML, without its leading bullet or heading marks.
pub fn inline(text: &str) -> String {
    spans(without_marks(text.trim()), true)
}

/// Text in which nothing is markup, such as that of a PDF, with its links and mentions.
pub fn plain(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    push_prose(&mut html, text, true);
    html
}

/// A whole Markdown document. It is not about one paper, so "Table 3" is no link here.
pub fn document(text: &str) -> String {
    // Link definitions would vanish; with this they stay paragraphs, and offsets are unchanged.
    let masked = text.replace("]:", "].");
    let mut events = Vec::new();
    // Consecutive inline events are rendered again from their source, by the same rules as a sentence.
    let mut run: Option<Range<usize>> = None;
    let (mut in_code, mut quotes) = (false, 0);
    for (event, range) in Parser::new_ext(&masked, Options::ENABLE_TABLES).into_offset_iter() {
        let block = match event {
            Event::Text(_) if in_code => Event::Text(text[range].into()),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            // Alignment is written as a style attribute.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
            Event::Start(ref tag) if !is_inline(tag.to_end()) => event,
            Event::End(tag) if !is_inline(tag) => event,
            Event::Rule => event,
            _ => {
                let start = range.start - usize::from(text[..range.start].ends_with('\\'));
                run = Some(run.map_or(start..range.end, |run| run.start..run.end.max(range.end)));
                continue;
            }
        };
        if let Some(run) = run.take() {
            let margin = |c| c == ' ' || (quotes > 0 && c == '>');
            let lines: Vec<_> = text[run].lines().map(|line| line.trim_start_matches(margin)).collect();
            events.push(Event::InlineHtml(spans(&lines.join("\n"), false).into()));
        }
        match block {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Start(Tag::BlockQuote(_)) => quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            _ => {}
        }
        events.push(block);
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image)
}

/// Whether the text begins a bullet or a numbered point: "- ", "2.", "(b)", "iii)", "W1:".
pub fn is_item(text: &str) -> bool {
    let text = text.trim_start();
    if after_bullet(text).is_some() {
        return true;
    }
    let text = text.trim_start_matches('*');
    let text = text.strip_prefix(['(', '[']).unwrap_or(text);
    let (label, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
    let Some(after) = rest.strip_prefix(['.', ')', ']', ':']) else { return false };
    let digits = label.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(label);
    let numbered = (1..=2).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit());
    let lettered = label.len() == 1 || ((2..=4).contains(&label.len()) && label.bytes().all(|b| b"ivx".contains(&b)));
    if numbered {
        !after.starts_with(|c: char| c.is_ascii_digit())
    } else {
        // An initial, as in "J. Doe", is no label.
        let initial = label.starts_with(char::is_uppercase) && !rest.starts_with(')');
        lettered && !initial && after.starts_with([' ', '*'])
    }
}

fn after_bullet(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(['-', '*', '+', '•'])?;
    let unspaced = text.starts_with('•') || (text.starts_with('-') && rest.starts_with(char::is_uppercase));
    (unspaced || rest.starts_with(char::is_whitespace)).then(|| rest.trim_start())
}

/// The depth and title of a line that starts with heading marks. "# of layers" is a count.
pub(super) fn heading(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches('#');
    let depth = line.len() - rest.len();
    ((1..=6).contains(&depth) && rest.starts_with([' ', '\t']) && !line.starts_with("# of "))
        .then(|| (depth, rest.trim()))
}

fn without_marks(text: &str) -> &str {
    let rest = heading(text).map(|(_, title)| title).or_else(|| after_bullet(text));
    rest.filter(|rest| !rest.is_empty()).unwrap_or(text)
}

/// A range of the source, and the HTML that takes its place.
type Markup = (Range<usize>, String);

fn spans(text: &str, mentions: bool) -> String {
    let mut html = String::with_capacity(text.len());
    let (mut at, mut in_link) = (0, false);
    for (range, replacement) in markup(text) {
        // Maths and escapes inside a code span are already written.
        if range.start < at {
            continue;
        }
        if in_link {
            push_escaped(&mut html, &text[at..range.start]);
        } else {
            push_prose(&mut html, &text[at..range.start], mentions);
        }
        in_link = replacement.starts_with("<a ") || (in_link && replacement != "</a>");
        html.push_str(&replacement);
        at = range.end;
    }
    push_prose(&mut html, &text[at..], mentions);
    html
}

fn markup(text: &str) -> Vec<Markup> {
    if !text.bytes().any(|b| matches!(b, b'*' | b'_' | b'`' | b'$' | b'\\' | b'[')) {
        return Vec::new();
    }
    // The parser sees one line that starts with a word, so it finds no blocks; nor does it see HTML, images or maths.
    const LEAD: &str = "x ";
    let mut masked = LEAD.to_owned() + &text.replace(['\n', '\r'], " ").replace('<', "?").replace("![", "?[");
    let mut found = Vec::new();
    for range in formulas(text) {
        masked.replace_range(range.start + LEAD.len()..range.end + LEAD.len(), &"x".repeat(range.len()));
        found.push((range.clone(), formula(&text[range])));
    }
    let mut backslashes = text.match_indices('\\');
    while let Some((at, _)) = backslashes.next() {
        match text.as_bytes().get(at + 1) {
            Some(b'*' | b'_' | b'$' | b'`' | b'#') => found.push((at..at + 1, String::new())),
            Some(b'\\') => drop(backslashes.next()),
            _ => {}
        }
    }
    for (event, range) in Parser::new(&masked).into_offset_iter() {
        let Some(start) = range.start.checked_sub(LEAD.len()) else { continue };
        let end = range.end - LEAD.len();
        let (opening, closing, tag) = match event {
            Event::Start(Tag::Emphasis) if opens_word(&text[..start]) => (1, 1, ("<em>".into(), "</em>")),
            Event::Start(Tag::Strong) if text[start..].starts_with('*') || opens_word(&text[..start]) => {
                (2, 2, ("<strong>".into(), "</strong>"))
            }
            Event::Start(Tag::Link { dest_url, .. }) if url_length(&dest_url) == Some(dest_url.len()) => {
                let tail = format!("]({dest_url})");
                // A title would be lost, and a link without text unseen.
                if !text[start..end].ends_with(&tail) || end - start == tail.len() + 1 {
                    continue;
                }
                (1, tail.len(), (link_tag(&dest_url), "</a>"))
            }
            Event::Code(_) => {
                found.push((start..end, code(text[start..end].trim_matches('`'))));
                continue;
            }
            _ => continue,
        };
        found.push((start..start + opening, tag.0));
        found.push((end - closing..end, tag.1.to_owned()));
    }
    found.sort_by_key(|(range, _)| range.start);
    found
}

/// Marks inside a word are arithmetic or subscripts: "3*3*64", "{x}_i and {y}_{j}".
fn opens_word(before: &str) -> bool {
    before.chars().next_back().is_none_or(|c| c.is_whitespace() || "*_([\"'“‘—–-/".contains(c))
}

fn code(source: &str) -> String {
    let mut html = "<code>".to_owned();
    push_escaped(&mut html, source);
    html + "</code>"
}

/// Where the formulas are, delimiters included.
pub(super) fn formulas(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let (mut found, mut at) = (Vec::new(), 0);
    while at < bytes.len() {
        let (open, close) = match bytes[at..] {
            [b'$', b'$', ..] => ("$$", "$$"),
            [b'$', ..] => ("$", "$"),
            [b'\\', b'(', ..] => ("\\(", "\\)"),
            [b'\\', b'[', ..] => ("\\[", "\\]"),
            _ => {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
                continue;
            }
        };
        let start = at;
        at += open.len();
        // Stopping at the next opener keeps the search linear.
        let stops = |rest: &[u8]| rest[0] == b'`' || [open, close].iter().any(|mark| rest.starts_with(mark.as_bytes()));
        let mut end = at;
        while end < bytes.len() && !stops(&bytes[end..]) {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        if let Some(after) = text.get(end..).and_then(|rest| rest.strip_prefix(close))
            && is_maths(open, &text[..start], &text[at..end], after)
        {
            at = end + close.len();
            found.push(start..at);
        }
    }
    found
}

/// Dollar signs are also money, and `\[1\]` is also a citation.
fn is_maths(open: &str, before: &str, body: &str, after: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    let tex = body.contains(['\\', '^', '_', '=']);
    let meant = match open {
        "$" if body.trim() == body => tex || !(after.starts_with(digit) || before.ends_with(digit)),
        "$" => (tex || body.trim().len() == 1) && !body.starts_with(digit) && !after.starts_with(digit),
        "\\[" => tex,
        _ => true,
    };
    meant && !body.trim().is_empty()
}

fn formula(source: &str) -> String {
    let mark = if source.starts_with('\\') || source.starts_with("$$") { 2 } else { 1 };
    let block = source.starts_with("$$") || source.starts_with("\\[");
    // In TeX "%" starts a comment, but a reviewer means per cent.
    let tex = source[mark..source.len() - mark].replace("\\%", "%").replace('%', "\\%");
    let display = if block { MathDisplay::Block } else { MathDisplay::Inline };
    mathml(&tex, display).as_deref().and_then(restrict).unwrap_or_else(|| code(source))
}

fn mathml(tex: &str, display: MathDisplay) -> Option<String> {
    const SHALLOW: usize = 12;
    const LONGEST: usize = 1500;
    const STACK: usize = 256 << 20;
    let convert = || LatexToMathML::default().convert_with_local_state(tex, display).ok().map(|done| done.mathml);
    // The converter recurses without a limit, so a formula that could nest deeply gets a stack of its own.
    if tex.len() > LONGEST {
        None
    } else if tex.matches(['\\', '{', '[', '^', '_']).count() <= SHALLOW {
        std::panic::catch_unwind(convert).ok()?
    } else {
        std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, convert).ok()?.join().ok()?
        })
    }
}

/// Drops styles and ids, and refuses anything but layout: TeX can also ask for links.
fn restrict(mathml: &str) -> Option<String> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let names = "math|m[inos]|mrow|mtext|mspace|mfrac|msqrt|mroot|mstyle|mpadded|menclose|msub|msup|msubsup|\
                     munder|mover|munderover|mmultiscripts|mprescripts|mtable|mtr|mtd|span|b|i|em|code";
        Regex::new(&format!(r#"^/?(?:{names})(?: +[a-z-]+="[^"<>]*")* */?$"#)).expect("a valid pattern")
    });
    static DROPPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#" (?:style|id)="[^"]*""#).expect("a valid pattern"));
    let mut html = String::with_capacity(mathml.len());
    for piece in mathml.split('<').skip(1) {
        let (tag, text) = piece.split_once('>').filter(|(tag, _)| TAG.is_match(tag))?;
        html.extend(["<", &DROPPED.replace_all(tag, ""), ">", text]);
    }
    Some(html)
}

/// Escapes text, and links its bare URLs and, if asked, its mentions.
fn push_prose(html: &mut String, text: &str, mentions: bool) {
    let push_words = if mentions { push_mentions } else { push_escaped };
    let mut at = 0;
    for (start, _) in text.match_indices("http") {
        if start >= at
            && let Some(length) = url_length(&text[start..])
        {
            let url = without_punctuation(&text[start..start + length]);
            push_words(html, &text[at..start]);
            html.push_str(&link_tag(url));
            push_escaped(html, url);
            html.push_str("</a>");
            at = start + url.len();
        }
    }
    push_words(html, &text[at..]);
}

/// The length of the http(s) URL with which the text starts.
fn url_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"))?;
    let ends = |c: char| c.is_whitespace() || c.is_control() || "<>\"`\\{}[]“”。，".contains(c);
    rest.starts_with(char::is_alphanumeric).then(|| text.find(ends).unwrap_or(text.len()))
}

/// The sentence's own punctuation, and a bracket that the URL did not open, are not part of it.
fn without_punctuation(mut url: &str) -> &str {
    let mut unopened = url.matches(')').count().saturating_sub(url.matches('(').count());
    loop {
        url = url.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*']);
        match url.strip_suffix(')') {
            Some(shorter) if unopened > 0 => (url, unopened) = (shorter, unopened - 1),
            _ => return url,
        }
    }
}

fn link_tag(url: &str) -> String {
    let mut tag = "<a href=\"".to_owned();
    push_escaped(&mut tag, url);
    tag + "\" rel=\"noopener noreferrer\" target=\"_blank\">"
}

fn push_mentions(html: &mut String, text: &str) {
    let mut at = 0;
    for mention in references::find(text) {
        push_escaped(html, &text[at..mention.range.start]);
        html.extend(["<a class=\"ref\" data-ref=\"", &mention.key, "\">"]);
        at = mention.range.end;
        push_escaped(html, &text[mention.range]);
        html.push_str("</a>");
    }
    push_escaped(html, &text[at..]);
}

fn push_escaped(html: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '>' => html.push_str("&gt;"),
            '"' => html.push_str("&quot;"),
            _ => html.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn renders_markup() {
        for (text, expected) in [
            ("- **Bold**, *soft* and `a<$b$`", "<strong>Bold</strong>, <em>soft</em> and <code>a&lt;$b$</code>"),
            ("## ***Both***", "<em><strong>Both</strong></em>"),
            ("•A \\*star\\*", "A *star*"),
            ("<b onclick=\"x\">*a*</b>", "&lt;b onclick=&quot;x&quot;&gt;*a*&lt;/b&gt;"),
            ("See **Table 3**.", "See <strong><a class=\"ref\" data-ref=\"table:3\">Table 3</a></strong>."),
        ] {
            assert_eq!(inline(text), expected);
        }
    }

    #[test]
    fn swallows_nothing() {
        for text in [
            "1. First",
            "2019. A year",
            "-0.5 is low",
            "# of layers",
            "cut** from a **span",
            "3*3*64 and {x}_i or {y}_{j}",
            "$5 and $10, or $5-$10",
            "[1]: a source",
            "[a](javascript:b) ![c](d.png)",
            "\\alpha \\[1\\]",
            "---",
            "-",
        ] {
            assert_eq!(inline(text), text);
        }
    }

    #[test]
    fn renders_maths() {
        let x = "<math><msub><mi>x</mi><mi>i</mi></msub></math>";
        assert_eq!(inline("$x_i$, \\(x_i\\), *$ x_i $*"), format!("{x}, {x}, <em>{x}</em>"));
        assert_eq!(inline("$$x$$"), "<math display=\"block\"><mi>x</mi></math>");
        assert_eq!(inline("$\\nosuch<$"), "<code>$\\nosuch&lt;$</code>");
        assert!(inline("$5% x$").contains("<mi>x</mi>"));
        let styled = inline("$\\color{red} \\begin{aligned} a &= \\text{<b>} \\end{aligned}$");
        assert!(styled.starts_with("<math>") && !styled.contains(" style=") && !styled.contains("<b>"), "{styled}");
        assert!(inline("$\\href{javascript:a}{b}$").starts_with("<code>"));
    }

    #[test]
    fn survives_deep_formulas() {
        for opener in ["{", "\\sqrt", "x^{", "\\left("] {
            for depth in [12, 1400 / opener.len(), 10_000] {
                assert!(!inline(&format!("${} x$", opener.repeat(depth))).is_empty());
            }
        }
    }

    #[test]
    fn links_only_the_web() {
        let tag = "<a href=\"https://example.org/a_(b)\" rel=\"noopener noreferrer\" target=\"_blank\">";
        assert_eq!(inline("(https://example.org/a_(b))."), format!("({tag}https://example.org/a_(b)</a>)."));
        assert_eq!(inline("[Table 1](https://example.org/a_(b))"), format!("{tag}Table 1</a>"));
        assert_eq!(inline("![a](https://example.org/a_(b))"), format!("!{tag}a</a>"));
    }

    #[test]
    fn plain_text_has_no_markup() {
        assert_eq!(plain("- *a* $b$ < §2"), "- *a* $b$ &lt; <a class=\"ref\" data-ref=\"section:2\">§2</a>");
    }

    #[test]
    fn renders_documents() {
        assert_eq!(
            document("# A\n\n- *b*\n- Table 1"),
            "<h1>A</h1>\n<ul>\n<li><em>b</em></li>\n<li>Table 1</li>\n</ul>\n"
        );
        assert_eq!(document("> a\n> b"), "<blockquote>\n<p>a\nb</p>\n</blockquote>\n");
        assert_eq!(document("<script>a</script>"), "<p>&lt;script&gt;a&lt;/script&gt;</p>\n");
        assert_eq!(document("```x\n*a* <\n```"), "<pre><code>*a* &lt;\n</code></pre>\n");
        assert_eq!(document("\\(x\\)"), "<p><math><mi>x</mi></math></p>\n");
        let table = document("| a |\n|--:|\n| b |");
        assert!(table.contains("<td>b</td>") && !table.contains("style"));
    }

    #[test]
    fn knows_items() {
        for text in ["- a", "•a", "12. a", "(3) a", "b) a", "(iv) a", "**W1:** a", "1."] {
            assert!(is_item(text), "{text}");
        }
        for text in ["", "-1 is", "**Bold**", "2019. a", "3.5 is", "e.g. a", "i.e. a", "J. Doe", "(see) a"] {
            assert!(!is_item(text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn tags_are_ours_and_balanced(
            text in r#"(\*\*|<img |\]\(http://a\)|\]\(data:a\)|Eq 1|\n\n|[-*_`$\\()\[\]<>"!#|&é a\n\t\r\x00]){0,40}"#
        ) {
            for html in [inline(&text), plain(&text), document(&text)] {
                let mut open = Vec::new();
                for piece in html.split('<').skip(1) {
                    let tag = piece.split_once('>').expect("a whole tag").0;
                    let name = tag.split(' ').next().unwrap_or(tag);
                    prop_assert!(name != "img" && !tag.contains(" style="));
                    prop_assert!(!tag.contains("href=") || tag.starts_with("a href=\"http://"));
                    if let Some(name) = name.strip_prefix('/') {
                        prop_assert_eq!(open.pop(), Some(name));
                    } else if !tag.ends_with('/') {
                        open.push(name);
                    }
                }
                prop_assert!(open.is_empty());
            }
        }

        #[test]
        fn words_survive(text in r"(é|ß|[-*_`\[\]()<>!#1. \n]){0,40}") {
            let words = |text: &str| text.chars().filter(|c| "éß1".contains(*c)).collect::<String>();
            prop_assert_eq!(words(&inline(&text)), words(&text));
        }
    }
}
