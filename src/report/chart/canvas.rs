//! The marks that charts are made of. An `x` is in per cent of the width, and a `y` in pixels.

/// Layouts must work from this width up to `WIDE`.
pub const NARROW: f64 = 320.0;
pub const WIDE: f64 = 680.0;
/// A generous width of a character, and the height of a line.
pub const LETTER: f64 = 6.6;
pub const LINE: f64 = 14.0;

/// Okabe and Ito's, which colour-blind readers can tell apart. Shapes differ too, for print.
const COLOURS: [&str; 7] = ["#0f7cbf", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c"];
const SHAPES: [&str; 4] = [
    "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z",
    "M-4-4h8v8h-8z",
    "M0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
    "M0-5.5l5.2 9.5h-10.4z",
];
const SQUARE: &str = SHAPES[1];

#[derive(Clone, Copy)]
pub struct Ink {
    pub colour: &'static str,
    shape: &'static str,
}

impl Ink {
    pub const MUTED: Self = Self { colour: COLOURS[6], shape: SHAPES[2] };

    pub fn of(series: usize) -> Self {
        Self { colour: COLOURS[series % COLOURS.len()], shape: SHAPES[series % SHAPES.len()] }
    }

    pub fn bar(series: usize) -> Self {
        Self { shape: SQUARE, ..Self::of(series) }
    }
}

pub const START: &str = "";
pub const MIDDLE: &str = r#" text-anchor="middle""#;
pub const END: &str = r#" text-anchor="end""#;
pub const FAINT: &str = r#" fill-opacity=".75""#;

#[derive(Default)]
pub struct Canvas(String);

impl Canvas {
    /// `y` is the middle of the line.
    pub fn text(&mut self, x: f64, y: f64, looks: &[&str], text: &str) {
        self.0 += &format!(r#"<text x="{x:.2}%" y="{:.1}"{}>{}</text>"#, y + 4.0, looks.concat(), escaped(text));
    }

    /// Lines about the middle `y`, with the whole name on hovering.
    pub fn name(&mut self, x: f64, y: f64, looks: &[&str], lines: &[String], whole: &str) {
        self.told(whole, |canvas| {
            for (at, line) in lines.iter().enumerate() {
                canvas.text(x, y + LINE * (at as f64 - (lines.len() - 1) as f64 / 2.0), looks, line);
            }
        });
    }

    /// What `draw` draws has its origin at this place, and lengths in pixels.
    pub fn at(&mut self, x: f64, y: f64, transform: &str, draw: impl FnOnce(&mut Self)) {
        self.0 += &format!(r#"<svg x="{x:.2}%" y="{y:.1}" overflow="visible"><g transform="{transform}">"#);
        draw(self);
        self.0 += "</g></svg>";
    }

    /// What `draw` draws says `tip` on hovering.
    pub fn told(&mut self, tip: &str, draw: impl FnOnce(&mut Self)) {
        self.0 += &format!("<g><title>{}</title>", escaped(tip));
        draw(self);
        self.0 += "</g>";
    }

    pub fn line(&mut self, from: [f64; 2], to: [f64; 2], ink: Ink) {
        self.stroke(from, to, &format!(r#"stroke="{}" stroke-width="2" stroke-linecap="round""#, ink.colour));
    }

    pub fn rule(&mut self, from: [f64; 2], to: [f64; 2], opacity: f64) {
        self.stroke(from, to, &format!(r#"stroke="currentColor" stroke-opacity="{opacity}""#));
    }

    fn stroke(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], looks: &str) {
        self.0 += &format!(r#"<line x1="{x1:.2}%" y1="{y1:.1}" x2="{x2:.2}%" y2="{y2:.1}" {looks}/>"#);
    }

    pub fn block(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str, opacity: f64) {
        let (x, y, width, height) = (x1.min(x2), y1.min(y2), (x2 - x1).abs(), (y2 - y1).abs());
        self.0 += &format!(
            r#"<rect x="{x:.2}%" y="{y:.1}" width="{width:.2}%" height="{height:.1}" fill="{colour}" fill-opacity="{opacity:.2}"/>"#
        );
    }

    pub fn mark(&mut self, x: f64, y: f64, Ink { colour, shape }: Ink) {
        self.0 +=
            &format!(r#"<svg x="{x:.2}%" y="{y:.1}" overflow="visible"><path d="{shape}" fill="{colour}"/></svg>"#);
    }

    /// Names the series at the top, unless there is one without a name. Gives the height that it took.
    pub fn legend(&mut self, names: &[String], ink: fn(usize) -> Ink) -> f64 {
        if names.iter().all(String::is_empty) {
            return 0.0;
        }
        let (mut x, mut y) = (0.0, 9.0);
        for (at, name) in names.iter().enumerate() {
            let short = shortened(name, 42);
            let room = percent(width(&short) + 24.0);
            if x > 0.0 && x + room > 102.0 {
                (x, y) = (0.0, y + 18.0);
            }
            self.at(x, y, "translate(6)", |canvas| canvas.mark(0.0, 0.0, ink(at)));
            self.at(x, y, "translate(16)", |canvas| canvas.name(0.0, 0.0, &[START], &[short], name));
            x += room;
        }
        y + 17.0
    }

    /// A chart that needs more than `NARROW` says how much in `least`, and a page scrolls it.
    pub fn finish(self, title: &str, least: f64, height: f64) -> String {
        let (title, body) = (escaped(title), self.0);
        let (class, width) = if least > NARROW { ("rigid", least.max(WIDE)) } else { ("fluid", WIDE) };
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="{class}" width="{width:.0}" height="{height:.0}" role="img" aria-label="{title}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="currentColor">{body}</svg>"#
        )
    }
}

/// Of the narrowest chart.
pub fn percent(pixels: f64) -> f64 {
    100.0 * pixels / NARROW
}

fn letters(c: char) -> usize {
    // From here on, scripts are mostly square.
    if c >= '\u{2e80}' { 2 } else { 1 }
}

fn length(text: &str) -> usize {
    text.chars().map(letters).sum()
}

pub fn width(text: &str) -> f64 {
    length(text) as f64 * LETTER
}

pub fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| width(text)).fold(0.0, f64::max)
}

fn first(chars: impl Iterator<Item = char>, most: usize) -> Vec<char> {
    let fitting = chars.scan(0, |used, c| {
        *used += letters(c);
        (*used <= most).then_some(c)
    });
    fitting.collect()
}

/// Without its middle, since long names mostly differ at one end.
pub fn shortened(text: &str, most: usize) -> String {
    if length(text) <= most {
        return text.into();
    }
    let end = first(text.chars().rev(), (most - 1) / 2);
    first(text.chars(), most / 2).into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}

/// One to three lines of at most `most` characters.
pub fn wrapped(text: &str, most: usize) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), text.trim());
    while length(rest) > most && lines.len() < 2 {
        let line: String = first(rest.chars(), most).into_iter().collect();
        let gap = line.rfind([' ', '-', '/', '_']).filter(|_| !rest[line.len()..].starts_with(' '));
        let (line, after) = rest.split_at(gap.map_or(line.len(), |gap| gap + 1));
        lines.push(line.trim_end().to_owned());
        rest = after.trim_start();
    }
    lines.push(shortened(rest, most));
    lines
}

fn escaped(text: &str) -> String {
    // XML has no way to write these.
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    quick_xml::escape::escape(text).into_owned()
}
