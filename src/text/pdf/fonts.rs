//! The letters and widths that a font's codes stand for.
//!
//! pdf-extract knows the encodings, glyph names and standard metrics, but tells them only while it reads a page,
//! and not which bytes drew what. So it is given a page of its own that shows a font's codes in order.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use lopdf::{Dictionary, Document, Object, Stream, dictionary};
use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};

use super::{dictionary, entry, median, number, numbers};

/// Stands for a glyph whose font does not say what it is.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// Two-byte codes are looked up so many at a time, as most fonts use only the first few.
const BLOCK: usize = 2048;

/// The text of a code, and its width at size 1.
type Letter = (Rc<str>, f32);

pub struct Font {
    /// The bytes in a code: 1 or 2.
    pub code_length: usize,
    pub bold: bool,
    /// The height of its letters at size 1. Only bitmap fonts differ from 1.
    pub em: f32,
    /// What pdf-extract needs of the font, without the parts at which it would panic.
    plain: Dictionary,
    widths: HashMap<usize, f32>,
    default_width: Option<f32>,
    blocks: Vec<OnceCell<Vec<Letter>>>,
}

impl Font {
    pub fn new(document: &Document, font: &Dictionary) -> Self {
        let descendant = entry(document, font, b"DescendantFonts")
            .and_then(|fonts| document.dereference(fonts.as_array().ok()?.first()?).ok()?.1.as_dict().ok());
        let descriptor = dictionary(document, descendant.unwrap_or(font), b"FontDescriptor");
        let described = |key: &[u8]| entry(document, descriptor?, key);
        let name = entry(document, font, b"BaseFont").or(described(b"FontName")).and_then(|name| name.as_name().ok());
        let name = String::from_utf8_lossy(name.unwrap_or_default()).into_owned();
        let face = name.rsplit('+').next().unwrap_or_default().to_lowercase();
        // TeX's fonts, and Libertine, have their own ways to say "bold".
        let bold = ["bold", "-medi", "cmbx", "sfbx", "black", "demi"].iter().any(|sign| face.contains(sign))
            || (face.starts_with("lin") && face.ends_with('b'));

        let mut plain = dictionary! { "BaseFont" => name, "Subtype" => "Type1" };
        if let Some(map @ Object::Stream(_)) = entry(document, font, b"ToUnicode") {
            plain.set("ToUnicode", map.clone());
        }
        let (widths, default_width, code_length) = if let Some(descendant) = descendant {
            plain.set("Subtype", "Type0");
            plain.set("Encoding", "Identity-H");
            plain.set("DescendantFonts", vec![dictionary! { "FontDescriptor" => dictionary! {} }.into()]);
            let default = entry(document, descendant, b"DW").and_then(|width| width.as_float().ok());
            (composite_widths(document, descendant), Some(default.unwrap_or(1000.0) / 1000.0), 2)
        } else {
            let widths = simple_widths(document, font);
            set_encoding(document, font, descriptor, &mut plain);
            if !widths.is_empty() {
                plain.extend(&dictionary! { "FirstChar" => 0, "LastChar" => 255, "Widths" => vec![0.into(); 256] });
            }
            let missing = described(b"MissingWidth").and_then(|width| width.as_float().ok()).unwrap_or(0.0);
            let default = (!widths.is_empty()).then_some(missing / 1000.0);
            (widths, default, 1)
        };
        let usual = median(widths.values().copied().filter(|&width| width > 0.0));
        let em = usual.filter(|usual| font.has(b"FontMatrix") && !(0.2..1.5).contains(usual)).map_or(1.0, |w| w * 2.0);
        Self { code_length, bold, em, plain, widths, default_width, blocks: vec![OnceCell::new(); 65536 / BLOCK] }
    }

    pub fn glyph(&self, code: &[u8]) -> Letter {
        let code = code.iter().fold(0, |code, &byte| code << 8 | usize::from(byte));
        let block = self.blocks[code / BLOCK].get_or_init(|| self.look_up(code / BLOCK * BLOCK));
        let (text, standard) = block.get(code % BLOCK).cloned().unwrap_or_else(|| (legible(""), 0.5));
        (text, self.widths.get(&code).copied().or(self.default_width).unwrap_or(standard))
    }

    fn look_up(&self, first: usize) -> Vec<Letter> {
        let codes = match self.code_length {
            1 => hex::encode((0..=255).collect::<Vec<u8>>()),
            _ => (first..first + BLOCK).map(|code| format!("{code:04x}")).collect(),
        };
        // One odd font in a figure must not cost the whole paper: try again with less of it.
        let mut font = self.plain.clone();
        for doubtful in ["FontDescriptor", "ToUnicode", "Encoding"] {
            if let Ok(Some(glyphs)) = catch_unwind(AssertUnwindSafe(|| show(&font, &codes))) {
                return glyphs;
            }
            font.remove(doubtful.as_bytes());
            if !font.has(b"Encoding") {
                font.set("Encoding", dictionary! {});
            }
        }
        Vec::new()
    }
}

fn set_encoding(document: &Document, font: &Dictionary, descriptor: Option<&Dictionary>, plain: &mut Dictionary) {
    let known = |name: &&Object| matches!(name.as_name(), Ok(b"WinAnsiEncoding" | b"MacRomanEncoding"));
    let program = |key: &'static str| Some((key, entry(document, descriptor?, key.as_bytes())?.clone()));
    if let Some(stated) = dictionary(document, font, b"Encoding") {
        let mut encoding = Dictionary::new();
        let base = entry(document, stated, b"BaseEncoding").filter(known);
        for (key, value) in [("BaseEncoding", base), ("Differences", entry(document, stated, b"Differences"))] {
            if let Some(value) = value {
                encoding.set(key, value.clone());
            }
        }
        plain.set("Encoding", encoding);
    } else if let Some(name) = entry(document, font, b"Encoding").filter(known) {
        plain.set("Encoding", name.clone());
    } else if let Some((key, program)) = program("FontFile") {
        plain.set("FontDescriptor", dictionary! { key => program });
    } else if font.has(b"Widths") || plain.has(b"ToUnicode") {
        plain.set("Encoding", "WinAnsiEncoding");
        if let Some((key, program)) = program("FontFile3") {
            plain.set("FontDescriptor", dictionary! { key => program });
        }
    }
}

fn simple_widths(document: &Document, font: &Dictionary) -> HashMap<usize, f32> {
    let list = |key: &[u8]| numbers(document, entry(document, font, key)?);
    let first = entry(document, font, b"FirstChar").and_then(|first| first.as_float().ok()).unwrap_or(0.0) as usize;
    let unit = list(b"FontMatrix").and_then(|matrix| matrix.first().copied()).unwrap_or(0.001);
    (first..256).zip(list(b"Widths").unwrap_or_default()).map(|(code, width)| (code, width * unit)).collect()
}

/// The list has runs of two kinds: `first [width width ...]` and `first last width`.
fn composite_widths(document: &Document, font: &Dictionary) -> HashMap<usize, f32> {
    let mut widths = HashMap::new();
    let mut items = entry(document, font, b"W").and_then(|list| list.as_array().ok()).into_iter().flatten();
    while let Some(first) = items.next().and_then(|first| number(document, first))
        && let Some(Ok((_, second))) = items.next().map(|second| document.dereference(second))
    {
        let run = numbers(document, second).unwrap_or_else(|| {
            let count = second.as_float().map_or(0, |last| (last - first + 1.0).min(65536.0) as usize);
            vec![items.next().and_then(|width| number(document, width)).unwrap_or(0.0); count]
        });
        widths.extend((first as usize..65536).zip(run).map(|(code, width)| (code, width / 1000.0)));
    }
    widths
}

fn legible(text: &str) -> Rc<str> {
    match text {
        // A soft hyphen that is drawn is a hyphen.
        "\u{ad}" | "\u{2010}" | "\u{2011}" => "-".into(),
        _ if text.chars().all(|c| c.is_control() && c != '\t') => UNKNOWN.to_string().into(),
        _ => text.into(),
    }
}

/// What pdf-extract reads on a page that shows these codes, given in hexadecimal.
fn show(font: &Dictionary, codes: &str) -> Option<Vec<Letter>> {
    let mut document = Document::new();
    let content = document.add_object(Stream::new(dictionary! {}, format!("BT /F 1 Tf <{codes}> Tj ET").into_bytes()));
    let page = document.add_object(dictionary! {
        "Type" => "Page",
        "MediaBox" => vec![0.into(); 4],
        "Contents" => content,
        "Resources" => dictionary! { "Font" => dictionary! { "F" => font.clone() } },
    });
    let pages = document.add_object(dictionary! { "Type" => "Pages", "Kids" => vec![page.into()], "Count" => 1 });
    let catalog = document.add_object(dictionary! { "Pages" => pages });
    document.trailer.set("Root", catalog);
    let mut shown = Shown(Vec::new());
    pdf_extract::output_doc(&document, &mut shown).ok()?;
    Some(shown.0)
}

struct Shown(Vec<Letter>);

type Done = Result<(), OutputError>;

impl OutputDev for Shown {
    fn output_character(&mut self, _: &Transform, width: f64, _: f64, _: f64, text: &str) -> Done {
        // It has no widths for a font that is neither standard nor described.
        self.0.push((legible(text), if width > 0.0 { width as f32 } else { 0.5 }));
        Ok(())
    }
    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Done {
        Ok(())
    }
    fn end_page(&mut self) -> Done {
        Ok(())
    }
    fn begin_word(&mut self) -> Done {
        Ok(())
    }
    fn end_word(&mut self) -> Done {
        Ok(())
    }
    fn end_line(&mut self) -> Done {
        Ok(())
    }
}
