//! Finds what stands around a paper's text: line numbers, notes in the margin, running heads and page numbers.

use std::collections::{HashMap, HashSet};

use super::pieces::{Page, Piece, body_size};

/// The indices of a page and of a piece on it.
pub type Place = (usize, usize);

pub fn clear(pages: &mut [Page]) {
    for find in [line_numbers, side_notes, running_heads] {
        let found: HashSet<_> = find(pages).into_iter().collect();
        for (number, page) in pages.iter_mut().enumerate() {
            let mut places = (0..).map(|at| (number, at));
            page.pieces.retain(|_| places.next().is_some_and(|place| !found.contains(&place)));
        }
    }
}

fn placed(pages: &[Page]) -> impl Iterator<Item = (Place, &Piece)> {
    let pages = pages.iter().enumerate();
    pages.flat_map(|(number, page)| page.pieces.iter().enumerate().map(move |(at, piece)| ((number, at), piece)))
}

/// Where the lines of prose start and end, each list in order.
struct Block {
    lefts: Vec<f32>,
    rights: Vec<f32>,
}

impl Block {
    /// Of the even and of the odd pages, whose margins may differ.
    fn both(pages: &[Page]) -> [Self; 2] {
        [0, 1].map(|side| {
            let prose =
                pages.iter().skip(side).step_by(2).flat_map(|page| &page.pieces).filter(|piece| piece.is_prose());
            let (mut lefts, mut rights): (Vec<_>, Vec<_>) = prose.map(|piece| (piece.left, piece.right)).unzip();
            lefts.sort_by(f32::total_cmp);
            rights.sort_by(f32::total_cmp);
            Self { lefts, rights }
        })
    }

    /// Whether hardly any prose passes above or below this piece, as in a margin or between columns.
    fn avoids(&self, piece: &Piece) -> bool {
        let middle = piece.left.midpoint(piece.right);
        let passed = |edges: &[f32]| edges.partition_point(|&edge| edge < middle);
        passed(&self.lefts).saturating_sub(passed(&self.rights)) * 8 < self.lefts.len()
    }

    /// Whether this is a narrow piece to the left or right of all but a few lines.
    fn is_beside(&self, piece: &Piece) -> bool {
        let count = self.lefts.len();
        if count < 8 {
            return false;
        }
        let (left, right) = (self.lefts[count / 20], self.rights[count - 1 - count / 20]);
        (piece.right < left || piece.left > right) && piece.right - piece.left < 0.3 * (right - left)
    }
}

/// Numbers that stand above one another, clear of the text, and count up.
fn line_numbers(pages: &[Page]) -> Vec<Place> {
    let blocks = Block::both(pages);
    let clear = placed(pages).filter(|(place, piece)| piece.text.len() <= 5 && blocks[place.0 % 2].avoids(piece));
    let mut numbers: Vec<_> =
        clear.filter_map(|(place, piece)| Some((place, piece, piece.text.parse::<i32>().ok()?))).collect();
    numbers.sort_by(|a, b| a.1.right.total_cmp(&b.1.right));
    let mut found = Vec::new();
    for column in numbers.chunk_by_mut(|a, b| b.1.right - a.1.right < a.1.size) {
        column.sort_by(|a, b| a.0.0.cmp(&b.0.0).then(a.1.baseline.total_cmp(&b.1.baseline)));
        let counts = |pair: &&[(Place, &Piece, i32)]| {
            let (above, below) = (pair[0], pair[1]);
            // The numbers of sections also count up, but far apart.
            let near = below.1.baseline - above.1.baseline < 6.0 * above.1.size * (below.2 - above.2) as f32;
            above.0.0 == below.0.0 && matches!(below.2 - above.2, 1 | 2 | 5 | 10) && near
        };
        if column.len() >= 3 && column.windows(2).filter(counts).count() * 2 > column.len() {
            found.extend(column.iter().map(|number| number.0));
        }
    }
    found
}

/// Comments typeset in the margin, stamps along the edge, and watermarks.
fn side_notes(pages: &[Page]) -> Vec<Place> {
    let (blocks, body) = (Block::both(pages), body_size(pages));
    let beside = |(place, piece): &(Place, &Piece)| blocks[place.0 % 2].is_beside(piece);
    let pieces: Vec<_> = placed(pages).collect();
    let mut found = Vec::new();
    for run in pieces.chunk_by(|a, b| a.0.0 == b.0.0 && beside(a) == beside(b)) {
        // A note is drawn line after line. A table that juts out is drawn row by row, and a heading is large or bold.
        let note = run.windows(2).any(|pair| !pair[0].1.is_level_with(pair[1].1))
            && run.iter().any(|(_, piece)| !piece.bold && piece.size < 1.05 * body);
        let aside = beside(&run[0]);
        let unwanted = |piece: &Piece| (aside && note) || (piece.slanted && (aside || piece.size > 1.8 * body));
        found.extend(run.iter().filter(|(_, piece)| unwanted(piece)).map(|(place, _)| *place));
    }
    found
}

/// The pieces at the top and at the foot of a page that a gap sets apart from the rest.
pub fn edges(page: &Page) -> Vec<usize> {
    let mut pieces: Vec<_> = page.pieces.iter().enumerate().filter(|(_, piece)| !piece.slanted).collect();
    pieces.sort_by(|a, b| a.1.baseline.total_cmp(&b.1.baseline));
    let apart = |a: &Piece, b: &Piece| b.baseline - a.baseline > 1.6 * a.size.min(b.size);
    let groups: Vec<_> = pieces.chunk_by(|a, b| !apart(a.1, b.1)).collect();
    let margin = 0.2 * (page.bottom - page.top);
    let outer = |piece: &Piece| piece.baseline < page.top + margin || piece.baseline > page.bottom - margin;
    let ends = groups.first().into_iter().chain(groups.last().filter(|_| groups.len() > 1));
    let thin =
        ends.filter(|group| group.iter().all(|(_, piece)| piece.baseline - group[0].1.baseline < 3.0 * piece.size));
    thin.flat_map(|group| *group).filter(|(_, piece)| outer(piece)).map(|(at, _)| *at).collect()
}

/// The edges that lie at a height where most pages repeat themselves, but for their numbers.
pub fn running_heads(pages: &[Page]) -> Vec<Place> {
    let height = |piece: &Piece| piece.baseline.round() as i32;
    let wording = |piece: &Piece| (height(piece), piece.text.replace(|c: char| c.is_ascii_digit() || c == ' ', ""));
    let body = body_size(pages);
    let edges: Vec<_> = (pages.iter().enumerate())
        .flat_map(|(number, page)| edges(page).into_iter().map(move |at| ((number, at), &page.pieces[at])))
        .filter(|(_, piece)| piece.size < 1.25 * body)
        .collect();
    let mut worded: HashMap<_, HashSet<_>> = HashMap::new();
    // "2 Method" at the top of the second page is a heading.
    let numbers_heading = |(number, at): Place| {
        let [piece, next, ..] = &pages[number].pieces[at..] else { return false };
        let close = piece.is_level_with(next) && (0.0..2.0 * piece.size).contains(&(next.left - piece.right));
        close && !piece.text.contains(char::is_alphabetic)
    };
    for (place, piece) in edges.iter().filter(|(place, _)| !numbers_heading(*place)) {
        worded.entry(wording(piece)).or_default().insert(place.0);
    }
    let (mut repeating, mut used) = (HashMap::<_, HashSet<_>>::new(), HashMap::<_, HashSet<_>>::new());
    for ((height, _), numbers) in worded.into_iter().filter(|(_, numbers)| numbers.len() > 1) {
        repeating.entry(height).or_default().extend(numbers);
    }
    for (place, piece) in placed(pages) {
        used.entry(height(piece)).or_default().insert(place.0);
    }
    // The head of a table may open several pages, but where the others have their text.
    let outer: HashSet<_> = edges.iter().map(|(place, _)| *place).collect();
    let mut spans = vec![(i32::MAX, i32::MIN); pages.len()];
    for ((number, _), piece) in placed(pages).filter(|(place, piece)| piece.is_prose() && !outer.contains(place)) {
        let (top, bottom) = spans[number];
        spans[number] = (top.min(height(piece).saturating_sub(piece.size as i32)), bottom.max(height(piece)));
    }
    let running = |height| {
        let count = repeating.get(&height).map_or(0, HashSet::len);
        let covered = spans.iter().filter(|&&(top, bottom)| (top..=bottom).contains(&height)).count();
        count * 2 > used[&height].len() && count > covered * 2 && count * 4 >= pages.len()
    };
    let numbers_page = |place: &Place, piece: &Piece| {
        let alone = used[&height(piece)].len() * 2 <= pages.len() + 1;
        alone && piece.text.parse() == Ok(place.0 + 1) && !numbers_heading(*place)
    };
    let heads = edges.iter().filter(|(place, piece)| running(height(piece)) || numbers_page(place, piece));
    heads.map(|(place, _)| *place).collect()
}
