//! From text to windows of tokens that a model can read.

use std::path::Path;

use secondread_kernels::pool;
use tokenizers::models::bpe::BPE;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::processors::bert::BertProcessing;
use tokenizers::processors::roberta::RobertaProcessing;
use tokenizers::{Encoding, Token, Tokenizer};

use super::Overflow;
use super::config::{Config, Family};
use super::hub::Repo;
use crate::error::{Error, Result};

pub const MOST_TEXT_BYTES: usize = 1 << 20;
const SMALLEST_WINDOW: usize = 16;

/// What a model reads at once, special tokens included.
#[derive(Clone, Default)]
pub struct Window {
    pub ids: Vec<u32>,
    pub types: Vec<u32>,
}

pub struct Tokens {
    tokenizer: Tokenizer,
    window: usize,
    /// The token for whatever the vocabulary lacks.
    unknown: Option<u32>,
    /// The frames of one text and of two.
    frames: [Vec<(Slot, u32)>; 2],
}

enum Slot {
    Special(u32),
    Text(usize),
}

impl Tokens {
    /// `window` replaces the limit of the tokenizer's own settings.
    pub fn load(repo: &Repo, config: &Config, window: Option<u64>) -> Result<Self> {
        let settings = repo.json("tokenizer_config.json")?;
        let window = window
            .or(settings["model_max_length"].as_u64())
            .map_or(config.window, |own| config.window.min(own as usize));
        if window < SMALLEST_WINDOW {
            return Err(repo.fault(format!("its window of {window} tokens is too small.")));
        }
        let tokenizer = match (repo.find("tokenizer.json")?, config.family) {
            (Some(file), _) => Tokenizer::from_file(file),
            (None, Family::Bert | Family::DistilBert) => {
                word_pieces(&repo.file("vocab.txt")?, settings["do_lower_case"] != false)
            }
            (None, Family::DebertaV2) => {
                return Err(
                    repo.fault("it has no tokenizer.json. AutoTokenizer's save_pretrained in transformers writes one.")
                );
            }
            (None, family) => byte_pairs(&repo.file("vocab.json")?, &repo.file("merges.txt")?, family),
        };
        let ready = tokenizer.and_then(|mut tokenizer| {
            tokenizer.with_padding(None).with_truncation(None)?;
            let unknown = tokenizer.token_to_id("[UNK]").or(tokenizer.token_to_id("<unk>"));
            Ok(Self { unknown, frames: [frame(&tokenizer, false)?, frame(&tokenizer, true)?], tokenizer, window })
        });
        ready.map_err(|error| repo.fault(format!("its tokenizer cannot be read: {error}")))
    }

    /// The tokens of each text, without special ones. Blank text has none, and nor has text that is mostly unknown.
    pub fn of(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        if texts.iter().any(|text| text.len() > MOST_TEXT_BYTES) {
            return Err(Error::TooLarge(format!("A text is longer than {} MiB.", MOST_TEXT_BYTES >> 20)));
        }
        let encode = |text: &&str| match self.tokenizer.encode_fast(*text, false) {
            Ok(encoding) if text.trim().is_empty() || self.is_mostly_unknown(text, encoding.get_ids()) => {
                Ok(Vec::new())
            }
            Ok(encoding) => Ok(encoding.get_ids().to_vec()),
            Err(error) => Err(Error::invalid(format!("The model's tokenizer cannot read a text: {error}"))),
        };
        let shares: Vec<_> = texts.chunks(texts.len().div_ceil(8 * pool::threads()).clamp(1, 64)).collect();
        pool::map(&shares, |share| share.iter().map(encode).collect::<Vec<_>>()).into_iter().flatten().collect()
    }

    /// Any two such texts would look alike to the model. One unknown token can stand for a whole sentence of Thai, so
    /// this counts characters.
    fn is_mostly_unknown(&self, text: &str, ids: &[u32]) -> bool {
        let Some(unknown) = self.unknown.filter(|unknown| ids.contains(unknown)) else { return false };
        let Ok(encoding) = self.tokenizer.encode_char_offsets(text, false) else { return false };
        let spans = encoding.get_ids().iter().zip(encoding.get_offsets()).filter(|(id, _)| **id == unknown);
        let lost: usize = spans.map(|(_, (start, end))| end.saturating_sub(*start)).sum();
        2 * lost > text.chars().filter(|c| !c.is_whitespace()).count()
    }

    /// How many tokens of one text, or of two together, fit a window.
    pub fn room(&self, texts: usize) -> usize {
        self.window + texts - self.frames[texts - 1].len()
    }

    /// One text or two, with the special tokens around them.
    pub fn window(&self, texts: &[&[u32]]) -> Window {
        let mut window = Window::default();
        for (slot, kind) in &self.frames[texts.len() - 1] {
            match slot {
                Slot::Special(id) => window.ids.push(*id),
                Slot::Text(index) => window.ids.extend(texts[*index]),
            }
            window.types.resize(window.ids.len(), *kind);
        }
        window
    }

    /// The windows of one text. Blank text has none.
    pub fn windows(&self, text: &[u32], overflow: Overflow) -> Vec<Window> {
        let read = if overflow == Overflow::Truncate { &text[..text.len().min(self.room(1))] } else { text };
        even_parts(read, self.room(1)).map(|part| self.window(&[part])).collect()
    }

    /// Whether it is one of the tokens that stand around a text.
    pub fn is_frame(&self, id: u32) -> bool {
        self.frames[0].iter().any(|(slot, _)| matches!(slot, Slot::Special(special) if *special == id))
    }
}

/// As few parts as hold the text, of equal length, so that none is a scrap without context.
pub fn even_parts(text: &[u32], most: usize) -> impl Iterator<Item = &[u32]> {
    let count = text.len().div_ceil(most);
    (0..count).map(move |part| &text[part * text.len() / count..(part + 1) * text.len() / count])
}

/// Learns where the special tokens go by passing stand-ins for the texts through the tokenizer.
fn frame(tokenizer: &Tokenizer, is_pair: bool) -> tokenizers::Result<Vec<(Slot, u32)>> {
    let stand_in = |index: u32| Encoding::from_tokens(vec![Token::new(u32::MAX - index, String::new(), (0, 0))], index);
    let framed = tokenizer.post_process(stand_in(0), is_pair.then(|| stand_in(1)), true)?;
    if framed.len() > SMALLEST_WINDOW / 2 {
        return Err("it adds too many special tokens".into());
    }
    let slot = |&id: &u32| if id >= u32::MAX - 1 { Slot::Text((u32::MAX - id) as usize) } else { Slot::Special(id) };
    Ok(framed.get_ids().iter().map(slot).zip(framed.get_type_ids().iter().copied()).collect())
}

fn special(tokenizer: &Tokenizer, token: &str) -> tokenizers::Result<(String, u32)> {
    Ok((token.into(), tokenizer.token_to_id(token).ok_or(format!("it lacks {token}"))?))
}

fn word_pieces(vocabulary: &Path, lowercase: bool) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::new(WordPiece::from_file(&vocabulary.to_string_lossy()).build()?);
    let frame = BertProcessing::new(special(&tokenizer, "[SEP]")?, special(&tokenizer, "[CLS]")?);
    tokenizer.with_normalizer(Some(BertNormalizer::new(true, true, None, lowercase)))?;
    tokenizer.with_pre_tokenizer(Some(BertPreTokenizer)).with_post_processor(Some(frame));
    Ok(tokenizer)
}

fn byte_pairs(vocabulary: &Path, merges: &Path, family: Family) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer =
        Tokenizer::new(BPE::from_file(&vocabulary.to_string_lossy(), &merges.to_string_lossy()).build()?);
    tokenizer.with_pre_tokenizer(Some(ByteLevel::default().add_prefix_space(false)));
    if family == Family::Deberta {
        let frame = BertProcessing::new(special(&tokenizer, "[SEP]")?, special(&tokenizer, "[CLS]")?);
        tokenizer.with_post_processor(Some(frame));
    } else {
        let frame = RobertaProcessing::new(special(&tokenizer, "</s>")?, special(&tokenizer, "<s>")?);
        tokenizer.with_post_processor(Some(frame));
    }
    Ok(tokenizer)
}
