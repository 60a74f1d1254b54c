//! Makes the copy that annotators receive: no banners, metadata or comments, and all else in its place.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId, Stream, StringFormat};

use super::glyphs::{self, Glyph};
use super::pieces::{self, Page};
use super::{entry, margins, operations};
use crate::error::{Error, Result};
use crate::text::banners;

/// These go whole, since they name a venue in more ways than a rule could know. None is a part of a page.
const METADATA: [&str; 7] = ["Metadata", "PieceInfo", "PTEX.InfoDict", "PTEX.FileName", "Thumb", "AF", "EmbeddedFiles"];

/// For each page, the indices of the glyphs that give away the venue.
pub fn find(pages: &[Page]) -> Vec<BTreeSet<u32>> {
    let heads = margins::running_heads(pages).into_iter().map(|(number, at)| &pages[number].pieces[at]);
    let heads: HashMap<_, _> =
        heads.filter(|head| banners::names_venue(&head.text)).map(|head| (&head.text, head.size)).collect();
    let in_page = |page: &Page| {
        // The first page often has the same words in its footer. In large type they would be the title.
        let named =
            page.pieces.iter().filter(|piece| heads.get(&piece.text).is_some_and(|size| piece.size < 1.2 * size));
        named.flat_map(|piece| spanned(&piece.glyphs)).chain(banner_glyphs(page)).collect()
    };
    pages.iter().map(in_page).collect()
}

/// From the first of these glyphs to the last, with the spaces between them.
fn spanned(glyphs: &[u32]) -> Range<u32> {
    glyphs.first().zip(glyphs.last()).map_or(0..0, |(&first, &last)| first..last + 1)
}

fn banner_glyphs(page: &Page) -> BTreeSet<u32> {
    let (mut text, mut starts) = (String::new(), Vec::new());
    for (at, piece) in page.pieces.iter().enumerate() {
        // A line number may be drawn between the two lines of a banner.
        let beside = |other: Option<usize>| {
            other
                .and_then(|at| page.pieces.get(at))
                .is_some_and(|other| other.is_level_with(piece) && other.size > 1.1 * piece.size)
        };
        if piece.text.parse::<u16>().is_err() || !(beside(at.checked_sub(1)) || beside(Some(at + 1))) {
            starts.push((text.len(), at));
            text.extend([&piece.text, "\n"]);
        }
    }
    let edges = margins::edges(page);
    let mut found = BTreeSet::new();
    for banner in banners::find(&text) {
        let first = starts.partition_point(|&(start, _)| start <= banner.start) - 1;
        for &(start, at) in starts[first..].iter().take_while(|(start, _)| *start < banner.end) {
            let glyphs = &page.pieces[at].glyphs;
            // In a head or a footer, the rest of the line is the rest of the venue's name.
            let end = if banner.start <= start && edges.contains(&at) { glyphs.len() } else { banner.end - start };
            found.extend(spanned(&glyphs[banner.start.saturating_sub(start)..end.min(glyphs.len())]));
        }
    }
    found
}

/// The file without the glyphs that [`find`] gave. It is read again to make sure.
pub fn without(mut document: Document, pages: &[Page], banners: &[BTreeSet<u32>]) -> Result<Vec<u8>> {
    let mut cuts: BTreeMap<ObjectId, Cuts> = BTreeMap::new();
    for ((page, banner), number) in pages.iter().zip(banners).zip(1..) {
        for glyph in banner.iter().map(|&index| &page.drawing.glyphs[index as usize]) {
            if glyph.invisible && page.drawing.has_image {
                return Err(Error::invalid(format!(
                    "Page {number} is scanned, so its venue banner cannot be removed. Upload the original file."
                )));
            }
            let show = &page.drawing.shows[glyph.show as usize];
            let cuts = cuts.entry(show.owner).or_default();
            cuts.entry((show.place.start, show.place.end)).or_default().insert(glyph.bytes.start, glyph);
            cuts.extend(show.label.iter().map(|label| ((label.start, label.end), BTreeMap::new())));
        }
    }
    for (owner, cuts) in cuts {
        rewrite(&mut document, owner, &cuts)?;
    }
    remove_comments(&mut document);
    sweep(&mut document);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes)?;
    drop(document);

    let copy = pieces::pages(&super::open(&bytes)?)?;
    match copy.iter().position(|page| !banner_glyphs(page).is_empty()) {
        None => Ok(bytes),
        Some(at) => Err(Error::invalid(format!(
            "The venue banner on page {} could not be removed. Upload a copy without it.",
            at + 1
        ))),
    }
}

/// By the start and end of an operation, its glyphs to cut, by the start of their codes. A label has none.
type Cuts<'a> = BTreeMap<(usize, usize), BTreeMap<u32, &'a Glyph>>;

fn rewrite(document: &mut Document, owner: ObjectId, cuts: &Cuts) -> Result<()> {
    let old = operations::content(document, owner)?;
    let (mut new, mut at) = (Vec::new(), 0);
    for (&(start, end), glyphs) in cuts {
        let operations = replacement(&old[start..end], glyphs);
        let encoded = Content { operations }.encode().map_err(anyhow::Error::from)?;
        new.extend([&old[at..start], b" ", &encoded, b" "].concat());
        at = end;
    }
    new.extend(&old[at..]);
    // A form is its own stream. A page gets a new one, as it may share its old ones with other pages.
    let mut id = owner;
    if document.get_dictionary(owner).is_ok() {
        id = document.add_object(Stream::new(Dictionary::new(), Vec::new()));
        document.get_dictionary_mut(owner).map_err(anyhow::Error::from)?.set("Contents", id);
    }
    let stream = document.get_object_mut(id).and_then(Object::as_stream_mut).map_err(anyhow::Error::from)?;
    stream.set_plain_content(new);
    Ok(stream.compress().map_err(anyhow::Error::from)?)
}

/// Operations that do what this one does, but move past the glyphs instead of drawing them.
fn replacement(operation: &[u8], glyphs: &BTreeMap<u32, &Glyph>) -> Vec<Operation> {
    if glyphs.is_empty() {
        return vec![Operation::new("BMC", vec!["Span".into()])];
    }
    let operands = operations::operands(operation);
    let mut items = Vec::new();
    // Shifts are summed, so that their sizes do not spell the words.
    let shift = |items: &mut Vec<Object>, by: f32| match items.last_mut() {
        Some(Object::Real(sum)) => *sum += by,
        _ => items.push(Object::Real(by)),
    };
    let (mut at, mut cut_until) = (0, 0);
    for item in glyphs::shown(&operands) {
        if let Ok(by) = item.as_float() {
            shift(&mut items, by);
        }
        for &byte in item.as_str().unwrap_or_default() {
            if let Some(glyph) = glyphs.get(&at) {
                shift(&mut items, glyph.shift);
                cut_until = glyph.bytes.end;
            }
            match items.last_mut() {
                _ if at < cut_until => {}
                Some(Object::String(kept, _)) => kept.push(byte),
                _ => items.push(Object::String(vec![byte], StringFormat::Hexadecimal)),
            }
            at += 1;
        }
    }
    let mut operations = Vec::new();
    if let ([word, letter, _], Some(b'"')) = (&operands[..], operation.last()) {
        operations.extend([Operation::new("Tw", vec![word.clone()]), Operation::new("Tc", vec![letter.clone()])]);
    }
    if matches!(operation.last(), Some(b'\'' | b'"')) {
        operations.push(Operation::new("T*", Vec::new()));
    }
    operations.push(Operation::new("TJ", vec![items.into()]));
    operations
}

fn remove_comments(document: &mut Document) {
    for id in document.page_iter().collect::<Vec<_>>() {
        let listed =
            document.get_dictionary(id).ok().and_then(|page| entry(document, page, b"Annots")?.as_array().ok());
        let Some(listed) = listed else { continue };
        let (links, comments): (Vec<_>, Vec<_>) = listed.iter().cloned().partition(|annotation| {
            let annotation = document.dereference(annotation).and_then(|(_, found)| found.as_dict());
            annotation.ok().and_then(|found| entry(document, found, b"Subtype")?.as_name().ok()) == Some(b"Link")
        });
        // The structure tree may refer to them as well.
        for comment in comments.iter().filter_map(|comment| comment.as_reference().ok()) {
            document.objects.insert(comment, Object::Null);
        }
        if let Ok(page) = document.get_dictionary_mut(id) {
            page.set("Annots", links);
        }
    }
    if let Ok(catalog) = document.catalog_mut() {
        catalog.remove(b"AcroForm");
    }
}

/// Removes the metadata, and then every object that is no longer used. lopdf's own pruning takes quadratic time.
fn sweep(document: &mut Document) {
    document.trailer.as_hashmap_mut().retain(|key, _| key == b"Root");
    let mut unvisited = std::mem::take(&mut document.objects);
    let mut wanted: Vec<_> = document.trailer.get(b"Root").and_then(Object::as_reference).into_iter().collect();
    while let Some(id) = wanted.pop() {
        if let Some(mut object) = unvisited.remove(&id) {
            clean(&mut object, &mut wanted);
            document.objects.insert(id, object);
        }
    }
    document.max_id = document.objects.keys().next_back().map_or(0, |id| id.0);
}

fn clean(object: &mut Object, wanted: &mut Vec<ObjectId>) {
    match object {
        Object::Reference(id) => wanted.push(*id),
        Object::Array(items) => items.iter_mut().for_each(|item| clean(item, wanted)),
        Object::Dictionary(entries) | Object::Stream(Stream { dict: entries, .. }) => {
            entries.as_hashmap_mut().retain(|key, _| !METADATA.iter().any(|name| name.as_bytes() == key));
            entries.iter_mut().for_each(|(_, value)| clean(value, wanted));
        }
        // Bookmarks, and descriptions for screen readers.
        Object::String(..) => {
            if let Ok(text) = lopdf::decode_text_string(object)
                && banners::find(&text).next().is_some()
            {
                *object = lopdf::text_string(&banners::conceal(&text));
            }
        }
        _ => {}
    }
}
