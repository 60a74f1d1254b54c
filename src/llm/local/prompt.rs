//! From a user's message to tokens, through the model's chat template, and from tokens to text.

use std::ops::Range;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};
use tokenizers::normalizer::Range::Original;
use tokenizers::{Model, Normalizer, OffsetType, PreTokenizedString, PreTokenizer, Token, Tokenizer};

use crate::error::{Error, Result};

/// Stands in for the message, so that users' text never passes through the template.
const MARK: &str = "0c5e1d-message-7b3f9a";
const MOST_TEMPLATE_STEPS: u64 = 100_000;

pub struct Prompter {
    tokenizer: Tokenizer,
    before: Frame,
    after: Frame,
    /// Whether the template trims the message.
    trims: bool,
}

/// What the template puts on one side of the message.
struct Frame {
    text: String,
    /// The special tokens in it, with their bytes.
    special: Vec<(u32, Range<usize>)>,
}

impl Prompter {
    /// `start` and `end` are the model's first and last token, which a template may name.
    pub fn new(mut tokenizer: Tokenizer, template: Option<&str>, start: &str, end: &str) -> Result<Self> {
        let template = template.ok_or_else(|| {
            Error::invalid("it has no chat template. Choose the version that is tuned to follow instructions.")
        })?;
        let render = |message: &str| {
            render(template.trim_start_matches('\u{feff}'), message, start, end)
                .map_err(|error| Error::invalid(format!("its chat template fails: {error}.")))
        };
        let rendered = render(MARK)?;
        let [before, after] = rendered.split(MARK).collect::<Vec<_>>()[..] else {
            return Err(Error::invalid("its chat template does not hold the user's message exactly once."));
        };
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        Ok(Self {
            before: Frame::new(&tokenizer, before)?,
            after: Frame::new(&tokenizer, after)?,
            trims: render(&format!(" {MARK}\n"))? == rendered,
            tokenizer,
        })
    }

    /// Takes the tokenizer's steps one by one, to leave out its search for special tokens. Only the frame has any.
    pub fn encode(&self, message: &str) -> Result<Vec<u32>> {
        let message = if self.trims { message.trim() } else { message };
        let text = [&self.before.text, message, &self.after.text].concat();
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (frame, offset) in [(&self.before, 0), (&self.after, text.len() - self.after.text.len())] {
            for (id, bytes) in &frame.special {
                pieces.push((done..offset + bytes.start, None));
                done = offset + bytes.end;
                pieces.push((offset + bytes.start..done, Some(vec![Token::new(*id, String::new(), (0, 0))])));
            }
        }
        pieces.push((done..text.len(), None));
        let steps = || {
            let mut split = PreTokenizedString::from(text.as_str());
            split.split(|_, whole| {
                let pieces = std::mem::take(&mut pieces).into_iter();
                Ok(pieces.filter_map(move |(bytes, token)| Some((whole.slice(Original(bytes))?, token))))
            })?;
            if let Some(normalizer) = self.tokenizer.get_normalizer() {
                split.normalize(|piece| normalizer.normalize(piece))?;
            }
            if let Some(splitter) = self.tokenizer.get_pre_tokenizer() {
                splitter.pre_tokenize(&mut split)?;
            }
            split.tokenize(|piece| self.tokenizer.get_model().tokenize(piece.get()))?;
            split.into_encoding(None, 0, OffsetType::None)
        };
        match { steps }().map_err(unreadable)?.get_ids() {
            [] => Err(Error::invalid("The prompt is empty.")),
            ids => Ok(ids.to_vec()),
        }
    }

    /// With the tag by which some templates open the model's thinking, so that thinking that is cut off is known as such.
    pub fn decode(&self, reply: &[u32]) -> Result<String> {
        let opening = if self.after.text.trim_end().ends_with("<think>") { "<think>" } else { "" };
        Ok(format!("{opening}{}", self.tokenizer.decode(reply, false).map_err(unreadable)?))
    }
}

impl Frame {
    fn new(tokenizer: &Tokenizer, text: &str) -> Result<Self> {
        let (encoded, added) =
            (tokenizer.encode(text, false).map_err(unreadable)?, tokenizer.get_added_tokens_decoder());
        let tokens = encoded.get_ids().iter().zip(encoded.get_offsets());
        let special = tokens.filter(|(id, _)| added.contains_key(id)).map(|(&id, &(start, end))| (id, start..end));
        Ok(Self { text: text.into(), special: special.collect() })
    }
}

/// As transformers does, but with no clock, so that a prompt is the same on any day.
fn render(template: &str, message: &str, start: &str, end: &str) -> Result<String, minijinja::Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_fuel(Some(MOST_TEMPLATE_STEPS));
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |message: String| -> Result<(), _> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    let messages = vec![context! { role => "user", content => message }];
    let variables =
        context! { messages, add_generation_prompt => true, bos_token => start, eos_token => end, tools => () };
    jinja.render_str(&template.replace("\r\n", "\n"), variables)
}

fn unreadable(error: tokenizers::Error) -> Error {
    Error::invalid(format!("The model's tokenizer cannot read a text: {error}."))
}
