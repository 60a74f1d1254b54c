//! Groups a page's glyphs into pieces: runs of words on one line with no wide gap, in the order of drawing.

use std::collections::{BTreeMap, BTreeSet};

use lopdf::Document;
use unicode_normalization::UnicodeNormalization;

use super::fonts::UNKNOWN;
use super::glyphs::{Drawing, Glyph, Reader};
use super::median;
use crate::error::Result;
use crate::text::mending::mend_characters;

/// Gaps, as shares of the type size: the least between words, and the least between columns.
const WORD_GAP: f32 = 0.14;
const WIDE_GAP: f32 = 0.9;

/// Places are in points, rightwards and downwards once the page is turned so that most of its text is upright.
pub struct Piece {
    pub text: String,
    /// For each byte of the text, the index of its glyph.
    pub glyphs: Vec<u32>,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    pub bold: bool,
    /// Written in another direction than the page.
    pub slanted: bool,
}

impl Piece {
    /// Whether it is long enough to be a line of a paragraph, rather than a cell, a label or a note in the margin.
    pub fn is_prose(&self) -> bool {
        !self.slanted && self.text.chars().filter(|c| c.is_alphabetic()).nth(22).is_some()
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < 0.7 * self.size.max(other.size)
    }
}

pub struct Page {
    pub drawing: Drawing,
    pub pieces: Vec<Piece>,
    pub top: f32,
    pub bottom: f32,
}

pub fn pages(document: &Document) -> Result<Vec<Page>> {
    let mut reader = Reader::new(document);
    let page = |(id, number)| reader.page(id).map(Page::new).map_err(|error| error.at(format_args!("Page {number}")));
    document.page_iter().zip(1..).map(page).collect()
}

/// The type size of most of the text.
pub fn body_size(pages: &[Page]) -> f32 {
    let pieces = || pages.iter().flat_map(|page| &page.pieces);
    let prose = median(pieces().filter(|piece| piece.is_prose()).map(|piece| piece.size));
    prose.or_else(|| median(pieces().map(|piece| piece.size))).unwrap_or(10.0)
}

impl Page {
    fn new(drawing: Drawing) -> Self {
        let mut page = Self { drawing, pieces: Vec::new(), top: 0.0, bottom: 0.0 };
        page.group(|_, _| true);
        page
    }

    /// Leaves these glyphs out of the pieces, and those that cannot be seen.
    pub fn remove(&mut self, unwanted: &BTreeSet<u32>) {
        self.group(|index, glyph| !glyph.cropped && !unwanted.contains(&index));
    }

    fn group(&mut self, wanted: impl Fn(u32, &Glyph) -> bool) {
        let mut angles = BTreeMap::new();
        for glyph in &self.drawing.glyphs {
            *angles.entry(glyph.angle).or_insert(0) += 1;
        }
        let upright = angles.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(angle, _)| angle);
        let [one, other] = self.drawing.corners.map(|corner| turned(corner, upright).1);
        (self.top, self.bottom) = (one.min(other), one.max(other));

        let (mut placed, mut spaced) = (Vec::new(), false);
        for (index, glyph) in (0..).zip(&self.drawing.glyphs).filter(|(index, glyph)| wanted(*index, glyph)) {
            let blank = !glyph.text.is_empty() && glyph.text.trim().is_empty();
            if !blank {
                let (x, y) = turned(glyph.origin, glyph.angle);
                placed.push(Placed { glyph, index, x, y, spaced });
            }
            spaced = blank;
        }
        let pieces = placed.chunk_by(Placed::runs_into).map(|run| piece(run, upright));
        self.pieces = pieces.filter(|piece| !piece.text.is_empty()).collect();
    }
}

fn turned((x, y): (f32, f32), angle: i16) -> (f32, f32) {
    let (sin, cos) = f32::from(angle).to_radians().sin_cos();
    (x * cos + y * sin, x * sin - y * cos)
}

/// A glyph, and its place along and across its own direction of writing.
struct Placed<'a> {
    glyph: &'a Glyph,
    index: u32,
    x: f32,
    y: f32,
    /// Whether a space was drawn before it.
    spaced: bool,
}

impl Placed<'_> {
    fn gap_to(&self, next: &Self) -> f32 {
        next.x - self.x - self.glyph.width
    }

    fn runs_into(&self, next: &Self) -> bool {
        let (small, large) = (self.glyph.size.min(next.glyph.size), self.glyph.size.max(next.glyph.size));
        // Accents and stacked indices step back a little.
        self.glyph.angle == next.glyph.angle
            && (self.y - next.y).abs() < 0.7 * large
            && (-1.5 * large..WIDE_GAP * small).contains(&self.gap_to(next))
    }

    /// TeX draws "é" as an accent, and then a letter in the same place.
    fn accent_on(&self, letter: &Self) -> Option<char> {
        let accent = self.glyph.text.parse::<char>().ok().filter(|_| self.gap_to(letter) < -0.5 * self.glyph.width)?;
        let marks = "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}";
        let mark = "`´ˆ˜¯˘˙¨˚˝ˇ¸".chars().zip(marks.chars()).find(|pair| pair.0 == accent)?.1;
        letter.glyph.text.starts_with(char::is_alphabetic).then_some(mark)
    }
}

/// `run` is not empty.
fn piece(run: &[Placed], upright: i16) -> Piece {
    let sizes = run.iter().map(|placed| placed.glyph.size);
    // Small capitals are as large as their initials say.
    let capitals = !run.iter().any(|placed| placed.glyph.text.contains(char::is_lowercase));
    let size = if capitals { sizes.reduce(f32::max) } else { median(sizes) }.unwrap_or(0.0);
    let full_size = run.iter().filter(|placed| placed.glyph.size >= 0.95 * size);
    let mut baseline = median(full_size.map(|placed| placed.y)).unwrap_or(run[0].y);
    let (text, glyphs) = spell(run, size, baseline);
    let mut left = run[0].x;
    let mut right = run.iter().map(|placed| placed.x + placed.glyph.width).fold(left, f32::max);
    let slanted = run[0].glyph.angle != upright;
    if slanted {
        (left, baseline) = turned(run[0].glyph.origin, upright);
        right = left;
    }
    let bold = run.iter().filter(|placed| placed.glyph.bold).count() * 10 >= run.len() * 9;
    Piece { text, glyphs, left, right, baseline, size, bold, slanted }
}

fn spell(run: &[Placed], size: f32, baseline: f32) -> (String, Vec<u32>) {
    let (mut text, mut glyphs, mut accent) = (String::new(), Vec::new(), None);
    // Letters that are all spread out are still one word. A few digits so spread are numbers of their own.
    let gaps = run.windows(2).filter(|pair| pair[0].glyph.text.starts_with(char::is_alphabetic));
    let tracking = median(gaps.map(|pair| pair[0].gap_to(&pair[1]))).filter(|&gap| run.len() > 5 && gap < 0.2 * size);
    for (at, placed) in run.iter().enumerate() {
        let gap = at.checked_sub(1).map_or(0.0, |before| run[before].gap_to(placed)) - tracking.unwrap_or(0.0).max(0.0);
        if (placed.spaced || gap > WORD_GAP * size) && !text.is_empty() && !text.ends_with(' ') {
            text.push(' ');
        }
        let letters = &*placed.glyph.text;
        // "10⁵" must not become "105", nor a footnote's mark a part of its word.
        let raised = placed.glyph.size < 0.85 * size && baseline - placed.y > 0.25 * size;
        if let Some(mark) = accent.take() {
            text.extend(letters.replace('ı', "i").chars().chain([mark]).nfc());
        } else if let Some(mark) = run.get(at + 1).and_then(|next| placed.accent_on(next)) {
            accent = Some(mark);
        } else if raised && let Some(raised) = superscript(letters) {
            text.push(raised);
        } else if letters.bytes().all(|byte| byte.is_ascii_graphic()) {
            text.push_str(letters);
        } else {
            text.push_str(&mend_characters(&letters.replace([UNKNOWN, '\n', '\r', '\u{c}'], "")));
        }
        glyphs.resize(text.len(), placed.index);
    }
    text.truncate(text.trim_end().len());
    glyphs.truncate(text.len());
    (text, glyphs)
}

fn superscript(text: &str) -> Option<char> {
    let plain = text.parse::<char>().ok()?;
    "0123456789−-".chars().zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻".chars()).find(|pair| pair.0 == plain).map(|pair| pair.1)
}
