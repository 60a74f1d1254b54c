//! Which submissions to import: what a source names, and the sample to draw from it.

use serde::{Deserialize, Serialize};

use super::http::Api;
use super::notes::{Note, texts};
use crate::error::{Error, Result};
use crate::text::{excerpt, keys};

const MOST_FORUMS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Selection {
    /// A venue id such as `ICLR.cc/2024/Conference`, or forum URLs or ids with spaces, commas or lines between them.
    pub source: String,
    /// Keeps the submissions that have one of these in their title, abstract or keywords.
    pub keywords: Vec<String>,
    /// The most submissions to take.
    pub limit: Option<usize>,
    /// Takes as many accepted submissions as rejected ones.
    pub balanced: bool,
    /// The same seed draws the same sample.
    pub seed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Forum {
    pub id: String,
    pub api: Api,
    pub title: String,
    pub reviews: usize,
    /// None if there is no decision, or it says neither.
    pub accepted: Option<bool>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Source {
    Venue(String),
    Forums(Vec<String>),
}

impl Selection {
    pub(super) fn source(&self) -> Result<Source> {
        if self.limit == Some(0) {
            return Err(Error::invalid("The limit is 1 or more, or empty for none."));
        }
        let mut ids = Vec::new();
        for word in
            self.source.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|word| !word.is_empty())
        {
            let id = id(word).ok_or_else(|| {
                Error::invalid(format!("{:?} is neither a venue id nor the URL or id of a forum.", excerpt(word, 100)))
            })?;
            if !ids.contains(&id) {
                ids.push(id);
            }
            if ids.len() > MOST_FORUMS {
                return Err(Error::TooLarge(format!("One import names at most {MOST_FORUMS} forums.")));
            }
        }
        // Journals have ids such as "TMLR". Those of forums are longer.
        let is_venue =
            |id: &String| id.contains(['/', '.']) || (id.len() < 8 && id.bytes().all(|byte| byte.is_ascii_uppercase()));
        match &ids[..] {
            [] => Err(Error::invalid("Give a venue id, such as ICLR.cc/2024/Conference, or the URL of a forum.")),
            [id] if is_venue(id) => Ok(Source::Venue(id.clone())),
            _ if ids.iter().any(is_venue) => Err(Error::invalid("Give either one venue or a list of forums.")),
            _ => Ok(Source::Forums(ids)),
        }
    }

    /// A keyword matches from the start of a word: "graph" finds "graphs" but not "paragraph".
    pub(super) fn matches(&self, submission: &Note) -> bool {
        let words = |text: &str| {
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            words.flat_map(|word| [" ".into(), keys::folded(word)]).collect::<String>()
        };
        let wanted: Vec<_> =
            self.keywords.iter().map(|keyword| words(keyword)).filter(|keyword| !keyword.is_empty()).collect();
        let mut fields =
            ["title", "abstract", "keywords"].into_iter().flat_map(|name| texts(&submission.content, name));
        wanted.is_empty()
            || fields.any(|field| {
                let field = words(&field);
                wanted.iter().any(|keyword| field.contains(keyword))
            })
    }

    pub(super) fn sample(&self, mut forums: Vec<Forum>) -> Result<Vec<Forum>> {
        if forums.is_empty() {
            return Err(Error::invalid("No submission with reviews has any of these keywords."));
        }
        // Unlike a shuffle, this order does not depend on what else is listed, and a larger limit only adds to it.
        forums.sort_by_cached_key(|forum| keys::hash(format!("{} {}", self.seed, forum.id)));
        if self.balanced {
            let side = |accepted| forums.iter().filter(move |forum| forum.accepted == Some(accepted)).cloned();
            let pairs: Vec<_> = side(true).zip(side(false)).flat_map(<[Forum; 2]>::from).collect();
            if pairs.is_empty() {
                let (accepted, rejected) = (side(true).count(), side(false).count());
                return Err(Error::invalid(format!(
                    "A balanced sample needs both outcomes, but there are {accepted} accepted and {rejected} rejected submissions."
                )));
            }
            forums = pairs;
        }
        forums.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(forums)
    }
}

/// A bare id, or the `id` in a URL's query. The rest of a URL is never used.
fn id(word: &str) -> Option<String> {
    let word = word.trim_matches(['"', '\'', '<', '>']);
    let id = match word.split_once('?') {
        Some((_, query)) => {
            let url = reqwest::Url::parse(&format!("query:?{query}")).ok()?;
            url.query_pairs().find(|(name, _)| name == "id")?.1.into_owned()
        }
        None => word.to_owned(),
    };
    let id = id.trim_end_matches(['/', '.']);
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    (plain && (1..=200).contains(&id.len())).then(|| id.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(source: &str) -> Result<Source> {
        Selection { source: source.into(), ..Selection::default() }.source()
    }

    #[test]
    fn a_source_is_a_venue_or_forums() {
        let venue = Source::Venue("Pond.cc/2030/Conference".into());
        assert_eq!(source(" Pond.cc/2030/Conference/ ").unwrap(), venue);
        assert_eq!(source("https://openreview.net/group?id=Pond.cc%2F2030%2FConference#tab-accept").unwrap(), venue);
        assert_eq!(
            source(
                "openreview.net/forum?noteId=x&id=-a_1bcdefg,\n<https://openreview.net/pdf?id=Bcdefghij2> -a_1bcdefg"
            )
            .unwrap(),
            Source::Forums(vec!["-a_1bcdefg".into(), "Bcdefghij2".into()])
        );
        for bad in ["", "https://openreview.net/forum", "forum?id=a%26b", "Pond.cc/2030 Bcdefghij2"] {
            assert!(matches!(source(bad), Err(Error::Invalid { .. })), "{bad}");
        }
    }
}
