//! Removes what tells that a model wrote a review. A model's name stays wherever it is not the writer's own, since
//! papers are about models and compare with them.

use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use super::{pattern, sentences};

const FAMILIES: &str = r"(?:chat)?gpt|claude|gemini|gemma|bard|llama|qwen|mistral|mixtral|deepseek|grok
    |smollm|kimi|copilot|openai|anthropic|google|deepmind|meta|alibaba|microsoft|hugging\ ?face";
const MACHINE: &str = r"(?:an?\ |the\ |your\ )?(?:(?:helpful|large|virtual|text-based)\ )*
    (?:(?:AI|artificial\ intelligence)(?:[\ -](?:based|powered))?
        (?:\ (?:language\ model|model|assistant|reviewer|system))?
      |language\ model|LLM(?:\ reviewer)?|chatbot|automated\ (?:reviewer|system))";
const CUT_OFF: &str = r"my\ (?:(?:last|latest|current)\ )?
    (?:(?:knowledge|training)(?:\ data)?\ (?:cut-?\ ?off|update)|training\ data|cut-?off)";

/// "As of my knowledge cut-off in 2023, ".
static AS_OF: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^(?:as\ of|up\ to|based\ on|given|according\ to)\ {CUT_OFF}[^,]{{0,40}},\s+")));
static INABILITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:my\b|I(?:\ (?:cannot|can\ not|can['’]t|can\ only|do\ not|don['’]t|lack|have\ no|may\ not)
            |(?:\ am|['’]m)\ (?:unable|not))\b)",
    )
});
static LEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s*_>•-]*(?:[0-9]+[.)]\s+)?(?:[a-z,\ ]{1,60}[*_]*:[\s*_]+)?"));

pub struct Writer {
    /// "As an AI, I...", whose opening can go while the rest stays.
    opening: Regex,
    /// "I, Claude,".
    apposition: Regex,
    /// What makes a whole sentence go.
    disclosure: Regex,
    name: Regex,
}

impl Writer {
    /// Its patterns take longer to compile than a review takes to read, so those of the last model are kept.
    pub fn of(model: &str) -> Arc<Self> {
        static LAST: Mutex<Option<(String, Arc<Writer>)>> = Mutex::new(None);
        let mut last = LAST.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        last.take_if(|(name, _)| name != model);
        last.get_or_insert_with(|| (model.into(), Arc::new(Self::new(model)))).1.clone()
    }

    fn new(model: &str) -> Self {
        // The owner and the family in a name such as "acme/Owl-7B".
        let words = model.split('/').filter_map(|part| part.split(|c: char| !c.is_ascii_alphanumeric()).next());
        let own: String =
            words.filter(|word| (2..=40).contains(&word.len())).take(8).map(|word| format!("|{word}")).collect();
        let name = format!(r"(?:{FAMILIES}{own})(?:[0-9./:-][a-z0-9./:-]*)?(?:\ (?-i:[A-Z0-9])[a-z0-9.-]*){{0,3}}");
        let made = r"(?:\ (?:made|created|developed|trained|built)\ by\ [^,.]{1,40}|\ (?:from|by)\ [^,.]{1,30}
            |\ \([^)]{1,40}\))?";
        let me = format!(r"(?:{name}|{MACHINE}){made}(?:,\ {MACHINE}{made})?");
        let wrote = r"(?:written|generated|produced|prepared|created|drafted)";
        Self {
            opening: pattern(&format!(
                r"(?<before>^\W*|,\ |\b(?:but|and|that|though)\ )
                    (?:(?:speaking\ as|as|being)\ {me}(?:\ myself)?,? | I(?:\ am|['’]m)\ {me}(?:,{made})?,?\ (?:and|but|so))\x20
                    (?<rest>I\b|my\b)"
            )),
            apposition: pattern(&format!(r"\bI,\ {me},")),
            disclosure: pattern(&format!(
                r"\b(?:I\ am|I['’]m|my\ name\ is)\ (?:just\ |only\ )?{me}(?:\s*[,.;:!]|\s*$|\ (?:and|so|with)\b)
                  | \bI\ (?:was|am)\ (?:trained|created|developed|made|built)\ (?:by|on\ data)\b | \b{CUT_OFF}\b
                  | \bmy\ (?:knowledge|training)\ (?:only\ )?(?:ends|extends|goes|is\ limited\ to\ (?:data|[0-9]))
                  | \bI\ (?:(?:do\ not|don['’]t)\ have|have\ no|lack)\ (?:(?:real-time|live)\ )?
                      (?:access\ to\ the\ (?:internet|web)|internet\ access)
                  | \bI\ (?:cannot|can['’]t)\ browse\b
                  | \bmy\ (?:creators?|makers?|developers?),?\ (?:at\ )?{name}
                  | \bthis\ review\ (?:was|is|has\ been)\ (?:[a-z]+\ )?
                      (?:(?:AI|machine)-generated|{wrote}\ (?:by|with|using)\ (?:{name}|{MACHINE})\b)
                  | ^[\W_]*(?:reviewer(?:\ name)?[*_]*:|signed[*_]*[:,]|(?:review(?:ed)?\ )?(?:{wrote}\ )?by[*_]*:?
                      |—|--)[\s*_]*{me}[\W_]*$"
            )),
            name: pattern(&format!(r"^[\s*_(–—]*{me}[\s*_).]*$")),
        }
    }

    /// Whether the text is a bare signature.
    pub fn is_name(&self, text: &str) -> bool {
        // The last words of a name could be a sentence in capitals, but hardly one with a full stop.
        !text.trim_end().ends_with('.') && self.name.is_match(text)
    }

    /// None if nothing of the line is left.
    pub fn conceal(&self, line: &str) -> Option<String> {
        if self.disclosure.find(line).is_some_and(|found| found.len() == line.len()) {
            return None;
        }
        let (lead, text) = line.split_at(LEAD.find(line).map_or(0, |lead| lead.end()));
        let kept: String = sentences(text).into_iter().filter_map(|sentence| self.of_sentence(sentence)).collect();
        if kept.is_empty() && !text.is_empty() {
            // The title of a section stays, but not "Note:".
            return super::section(lead).map(|_| lead.trim_end().into());
        }
        Some(format!("{lead}{kept}").trim_end().into())
    }

    fn of_sentence(&self, sentence: &str) -> Option<String> {
        let mut text = self.apposition.replace_all(sentence, "I").into_owned();
        if let Some(found) =
            self.opening.captures(sentence).filter(|found| !is_quoted(sentence, found.get_match().start()))
        {
            let (before, rest) = (&sentence[..found.name("before")?.end()], &sentence[found.name("rest")?.start()..]);
            if INABILITY.is_match(rest) {
                return None;
            }
            text = format!("{before}{rest}");
        }
        if let Some(found) = AS_OF.find(&text) {
            let mut rest = text[found.end()..].chars();
            text = rest.next()?.to_uppercase().chain(rest).collect();
        }
        self.disclosure.find(&text).is_none_or(|found| is_quoted(&text, found.start())).then_some(text)
    }
}

/// A review may quote what the paper's model said.
fn is_quoted(text: &str, at: usize) -> bool {
    text[..at].matches(['"', '“', '”']).count() % 2 == 1
}
