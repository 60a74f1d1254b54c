//! Puts a page's pieces in reading order.
//!
//! Typesetters draw in that order, and know best how a formula or a table runs. So the order of drawing stands
//! unless the prose shows that it is wrong, as when two columns are drawn row by row.

use super::pieces::{Page, Piece};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Both,
    Left,
    Right,
}

pub fn sort(page: &mut Page) {
    let pieces = &page.pieces;
    let prose = || pieces.iter().filter(|piece| piece.is_prose());
    let left = prose().map(|piece| piece.left).fold(f32::MAX, f32::min);
    // With ragged lines, the middle of the text lies a little to the left of the gutter.
    let middle = left.midpoint(prose().map(|piece| piece.right).fold(f32::MIN, f32::max));
    let gutter = prose().map(|piece| piece.left).filter(|&left| left > middle).reduce(f32::min).unwrap_or(middle) - 1.0;
    let side = |piece: &Piece| match (piece.left < gutter, piece.right > gutter) {
        (true, true) => Side::Both,
        (true, false) => Side::Left,
        (false, _) => Side::Right,
    };

    // Rows that span both columns cut the page into bands. Each band is read down the left, then down the right.
    let mut downwards: Vec<_> = (0..pieces.len()).collect();
    downwards.sort_by(|&a, &b| pieces[a].baseline.total_cmp(&pieces[b].baseline));
    let level = |&a: &usize, &b: &usize| pieces[b].baseline - pieces[a].baseline < 0.3 * pieces[a].size;
    let (mut keys, mut band) = (vec![(0, Side::Both, 0, 0); pieces.len()], 0);
    for (number, row) in downwards.chunk_by(level).enumerate() {
        let spans = row.iter().any(|&at| side(&pieces[at]) == Side::Both);
        band += usize::from(spans);
        for &at in row {
            keys[at] = (band, if spans { Side::Both } else { side(&pieces[at]) }, number, pieces[at].left as i32);
        }
    }

    downwards.retain(|&at| pieces[at].is_prose());
    let clashes = downwards.windows(2).map(|pair| (&pieces[pair[0]], &pieces[pair[1]])).filter(|(a, b)| {
        a.is_level_with(b) && (a.left - b.left).abs() > 5.0 * a.size && [side(a), side(b)].contains(&Side::Both)
    });
    // Three columns, or text around a figure, are beyond this picture of a page.
    let understood = clashes.count() * 10 <= downwards.len();
    let in_order = longest_rise(keys.iter().zip(pieces).filter(|(_, piece)| piece.is_prose()).map(|(key, _)| key));
    if understood && in_order * 4 < downwards.len() * 3 {
        let mut keyed: Vec<_> = keys.into_iter().zip(std::mem::take(&mut page.pieces)).collect();
        keyed.sort_by_key(|(key, _)| *key);
        page.pieces = keyed.into_iter().map(|(_, piece)| piece).collect();
    }
}

/// How many of the keys can stay, if those that stay must be in order.
fn longest_rise<T: Ord>(keys: impl Iterator<Item = T>) -> usize {
    let mut ends = Vec::new();
    for key in keys {
        match ends.partition_point(|end| *end <= key) {
            at if at == ends.len() => ends.push(key),
            at => ends[at] = key,
        }
    }
    ends.len()
}
