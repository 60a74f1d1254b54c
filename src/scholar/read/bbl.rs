//! The `thebibliography` list that BibTeX writes.

use std::sync::LazyLock;

use regex::Regex;

use super::{Entry, pasted};

static ITEM: LazyLock<Regex> = pattern!(r"(?sm)^[ \t]*\\bibitem\s*(?:\[.*?\][%\s]*)?\{([^{}]*)\}");
static LAYOUT: LazyLock<Regex> = pattern!(r"(?m)\\newblock|\\penalty0 ?|\\bib(?:info|field) ?\{\w+\}|^%.*|%$");

pub fn is_bbl(head: &str) -> bool {
    ITEM.is_match(head)
}

pub fn entries(text: &str) -> Vec<Entry> {
    let text = text.split("\\end{thebibliography}").next().unwrap_or(text);
    let (mut line, mut counted) = (1, 0);
    let entry = |(item, body): (regex::Captures, &str)| {
        let start = item.get_match().start();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        let body = LAYOUT.replace_all(body, "").split_whitespace().collect::<Vec<_>>().join(" ");
        Entry { key: item[1].into(), ..pasted::entry(line, &body) }
    };
    ITEM.captures_iter(text).zip(ITEM.split(text).skip(1)).map(entry).collect()
}
