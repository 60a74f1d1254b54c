//! Follows a page's operations, and notes where each glyph lands and which bytes drew it.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use lopdf::{Dictionary, Document, Object, ObjectId};

use super::fonts::Font;
use super::{broken, dictionary, entry, numbers, operations};
use crate::error::{Error, Result};

const MOST_GLYPHS: usize = 3_000_000;
const DEEPEST_FORM: usize = 32;

pub struct Glyph {
    pub text: Rc<str>,
    /// In points, rightwards and upwards.
    pub origin: (f32, f32),
    pub width: f32,
    pub size: f32,
    /// The direction of writing, in degrees.
    pub angle: i16,
    pub bold: bool,
    /// Drawn without ink, as recognised text is over a scan.
    pub invisible: bool,
    /// Outside the page, or the part of a figure that is shown.
    pub cropped: bool,
    /// An index into [`Drawing::shows`].
    pub show: u32,
    /// Its code's place in the strings of that operation, taken together.
    pub bytes: Range<u32>,
    /// The number in a `TJ` array that moves as far as this glyph does.
    pub shift: f32,
}

/// An operation that shows text.
pub struct Show {
    /// The page or form in whose content it is.
    pub owner: ObjectId,
    pub place: Range<usize>,
    /// The place of an operation around it that spells out its text once more.
    pub label: Option<Range<usize>>,
}

#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    pub shows: Vec<Show>,
    pub has_image: bool,
    /// Two opposite corners of the page.
    pub corners: [(f32, f32); 2],
}

#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Matrix {
    const IDENTITY: Self = Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);

    fn apply(self, x: f32, y: f32) -> (f32, f32) {
        let [a, b, c, d, e, f] = self.0;
        (a * x + c * y + e, b * x + d * y + f)
    }

    fn then(self, outer: Self) -> Self {
        let ([a, b, c, d, e, f], [p, q, r, s, ..]) = (self.0, outer.0);
        let (e, f) = outer.apply(e, f);
        Self([a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, e, f])
    }

    fn moved(self, x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y]).then(self)
    }
}

/// The part of the graphics state that places text.
#[derive(Clone)]
struct State {
    matrix: Matrix,
    /// Left, bottom, right and top.
    crop: [f32; 4],
    font: Option<Rc<Font>>,
    size: f32,
    letter_spacing: f32,
    word_spacing: f32,
    stretch: f32,
    leading: f32,
    rise: f32,
    invisible: bool,
}

impl State {
    fn crop_to(&mut self, rectangle: Option<Vec<f32>>) {
        let Some(&[left, bottom, right, top]) = rectangle.as_deref() else { return };
        let corners =
            [(left, bottom), (left, top), (right, bottom), (right, top)].map(|(x, y)| self.matrix.apply(x, y));
        let around = |[l, b, r, t]: [f32; 4], (x, y): (f32, f32)| [l.min(x), b.min(y), r.max(x), t.max(y)];
        let [l, b, r, t] = corners.into_iter().fold([f32::MAX, f32::MAX, f32::MIN, f32::MIN], around);
        self.crop = [self.crop[0].max(l), self.crop[1].max(b), self.crop[2].min(r), self.crop[3].min(t)];
    }
}

/// An open span of marked content that gives the text of its glyphs.
struct Label {
    place: Range<usize>,
    text: String,
    first_glyph: usize,
}

pub struct Reader<'a> {
    document: &'a Document,
    /// By address, since a font need not be an object of its own.
    fonts: HashMap<*const Dictionary, Rc<Font>>,
    bytes_read: usize,
    glyphs_read: usize,
    /// The page and the forms that are being drawn.
    open: Vec<ObjectId>,
    drawing: Drawing,
}

impl<'a> Reader<'a> {
    pub fn new(document: &'a Document) -> Self {
        let (fonts, open, drawing) = Default::default();
        Self { document, fonts, bytes_read: 0, glyphs_read: 0, open, drawing }
    }

    pub fn page(&mut self, id: ObjectId) -> Result<Drawing> {
        let document = self.document;
        let inherited = |key: &[u8]| {
            let parent = |node: &&'a Dictionary| dictionary(document, node, b"Parent");
            std::iter::successors(document.get_dictionary(id).ok(), parent)
                .take(64)
                .find_map(|node| entry(document, node, key))
        };
        let mut state = State {
            matrix: Matrix::IDENTITY,
            crop: [f32::MIN, f32::MIN, f32::MAX, f32::MAX],
            font: None,
            size: 0.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
            rise: 0.0,
            invisible: false,
        };
        let paper = inherited(b"MediaBox").and_then(|paper| numbers(document, paper)).filter(|paper| paper.len() == 4);
        state.crop_to(paper.or(Some(vec![0.0, 0.0, 612.0, 842.0])));
        self.drawing.corners = [(state.crop[0], state.crop[1]), (state.crop[2], state.crop[3])];
        self.draw(id, inherited(b"Resources").and_then(|resources| resources.as_dict().ok()), state)?;
        Ok(std::mem::take(&mut self.drawing))
    }

    fn draw(&mut self, owner: ObjectId, resources: Option<&'a Dictionary>, mut state: State) -> Result<()> {
        let content = operations::content(self.document, owner)?;
        // Even an empty form takes time to draw.
        self.bytes_read += content.len() + 100;
        if self.bytes_read > operations::MOST_BYTES {
            return Err(operations::too_much());
        }
        self.open.push(owner);
        let (mut saved, mut labels) = (Vec::new(), Vec::new());
        let (mut line, mut pen) = (Matrix::IDENTITY, Matrix::IDENTITY);
        for (operator, place) in operations::split(&content) {
            let wanted = matches!(operator, [b'T' | b'\'' | b'"', ..] | b"cm" | b"Do" | b"BDC");
            let operands = if wanted { operations::operands(&content[place.clone()]) } else { Vec::new() };
            let values: Vec<_> = operands.iter().filter_map(|operand| operand.as_float().ok()).collect();
            match (operator, &values[..]) {
                (b"q", _) => saved.push(state.clone()),
                (b"Q", _) => state = saved.pop().unwrap_or(state),
                (b"cm", &[a, b, c, d, e, f]) => state.matrix = Matrix([a, b, c, d, e, f]).then(state.matrix),
                (b"Tf", &[size]) => (state.font, state.size) = (self.font(resources, &operands[0]), size),
                (b"Tc", &[spacing]) => state.letter_spacing = spacing,
                (b"Tw", &[spacing]) => state.word_spacing = spacing,
                (b"\"", &[word, letter]) => (state.word_spacing, state.letter_spacing) = (word, letter),
                (b"Tz", &[percent]) => state.stretch = percent / 100.0,
                (b"TL", &[leading]) => state.leading = leading,
                (b"TD", &[_, y]) => state.leading = -y,
                (b"Ts", &[rise]) => state.rise = rise,
                (b"Tr", &[mode]) => state.invisible = mode == 3.0,
                (b"BMC" | b"BDC", _) => labels.push(self.label(&operands, &place)),
                (b"EMC", _) => self.spell_out(labels.pop().flatten()),
                (b"ID", _) => self.drawing.has_image = true,
                (b"Do", _) => self.draw_object(resources, &operands, &state)?,
                _ => {}
            }
            let new_line = match (operator, &values[..]) {
                (b"BT", _) => Some(Matrix::IDENTITY),
                (b"Tm", &[a, b, c, d, e, f]) => Some(Matrix([a, b, c, d, e, f])),
                (b"Td" | b"TD", &[x, y]) => Some(line.moved(x, y)),
                (b"T*" | b"'" | b"\"", _) => Some(line.moved(0.0, -state.leading)),
                _ => None,
            };
            (line, pen) = new_line.map_or((line, pen), |start| (start, start));
            if matches!(operator, b"Tj" | b"TJ" | b"'" | b"\"") {
                self.show(shown(&operands), &state, &mut pen)?;
                let label = labels.iter().rev().take(8).flatten().next().map(|label| label.place.clone());
                self.drawing.shows.push(Show { owner, place, label });
            }
        }
        self.open.pop();
        Ok(())
    }

    fn font(&mut self, resources: Option<&'a Dictionary>, name: &Object) -> Option<Rc<Font>> {
        let document = self.document;
        let font = dictionary(document, dictionary(document, resources?, b"Font")?, name.as_name().ok()?)?;
        Some(self.fonts.entry(font).or_insert_with(|| Rc::new(Font::new(document, font))).clone())
    }

    fn draw_object(&mut self, resources: Option<&'a Dictionary>, operands: &[Object], state: &State) -> Result<()> {
        let document = self.document;
        let find = || {
            let named = dictionary(document, resources?, b"XObject")?.get(operands.first()?.as_name().ok()?).ok()?;
            let (id, object) = document.dereference(named).ok()?;
            Some((id?, &object.as_stream().ok()?.dict))
        };
        let Some((id, form)) = find().filter(|(id, _)| !self.open.contains(id)) else { return Ok(()) };
        if entry(document, form, b"Subtype").and_then(|kind| kind.as_name().ok()) != Some(b"Form") {
            self.drawing.has_image = true;
            return Ok(());
        }
        if self.open.len() > DEEPEST_FORM {
            return Err(Error::TooLarge(format!("This PDF nests its figures more than {DEEPEST_FORM} deep.")));
        }
        let list = |key: &[u8]| numbers(document, entry(document, form, key)?);
        let mut state = state.clone();
        if let Some(Ok(matrix)) = list(b"Matrix").map(TryInto::try_into) {
            state.matrix = Matrix(matrix).then(state.matrix);
        }
        state.crop_to(list(b"BBox"));
        self.draw(id, dictionary(document, form, b"Resources").or(resources), state)
    }

    fn label(&self, operands: &[Object], place: &Range<usize>) -> Option<Label> {
        let text = lopdf::decode_text_string(operands.last()?.as_dict().ok()?.get(b"ActualText").ok()?).ok()?;
        Some(Label { place: place.clone(), text, first_glyph: self.drawing.glyphs.len() })
    }

    /// A label says what a ligature or a cluster stands for. Longer spans keep their glyphs' own letters and places.
    fn spell_out(&mut self, label: Option<Label>) {
        let Some(label) = label else { return };
        if let [first, rest @ ..] = &mut self.drawing.glyphs[label.first_glyph..]
            && rest.len() < 4
        {
            first.text = label.text.into();
            rest.iter_mut().for_each(|glyph| glyph.text = "".into());
        }
    }

    fn show(&mut self, items: &[Object], state: &State, pen: &mut Matrix) -> Result<()> {
        let mut at = 0;
        for item in items {
            let Ok(string) = item.as_str() else {
                *pen = pen.moved(-item.as_float().unwrap_or(0.0) / 1000.0 * state.size * state.stretch, 0.0);
                continue;
            };
            let font = state.font.as_ref().ok_or_else(|| broken("a font is missing"))?;
            self.glyphs_read += string.len() / font.code_length;
            if self.glyphs_read > MOST_GLYPHS {
                return Err(Error::TooLarge(format!(
                    "This PDF has more than {} million characters.",
                    MOST_GLYPHS / 1_000_000
                )));
            }
            for code in string.chunks(font.code_length) {
                let (text, width) = font.glyph(code);
                let advance =
                    width * state.size + state.letter_spacing + if code == b" " { state.word_spacing } else { 0.0 };
                let matrix = pen.then(state.matrix);
                let ([a, b, c, d, ..], (x, y)) = (matrix.0, matrix.apply(0.0, state.rise));
                let [left, bottom, right, top] = state.crop;
                let (scale, size) = (state.size * state.stretch, (c.hypot(d) * state.size * font.em).abs());
                self.drawing.glyphs.push(Glyph {
                    text,
                    origin: (x, y),
                    width: (width * scale * a.hypot(b)).abs(),
                    size,
                    angle: ((b * scale).atan2(a * scale).to_degrees().round() as i16).rem_euclid(360),
                    bold: font.bold,
                    invisible: state.invisible,
                    cropped: !((left - size..right + size).contains(&x) && (bottom - size..top + size).contains(&y)),
                    show: self.drawing.shows.len() as u32,
                    bytes: at..at + code.len() as u32,
                    shift: if state.size == 0.0 { 0.0 } else { -advance * 1000.0 / state.size },
                });
                at += code.len() as u32;
                *pen = pen.moved(advance * state.stretch, 0.0);
            }
        }
        Ok(())
    }
}

/// The strings, and the shifts between them, of an operation that shows text.
pub fn shown(operands: &[Object]) -> &[Object] {
    match operands.last() {
        Some(Object::Array(items)) => items,
        Some(string) => std::slice::from_ref(string),
        None => &[],
    }
}
