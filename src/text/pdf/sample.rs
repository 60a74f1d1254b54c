//! Builds small PDFs for tests.

use lopdf::{Document, Object, Stream, dictionary};

/// Operations that write lines downwards from a point, in 10-point Times.
pub fn column(x: i32, y: i32, lines: &[&str]) -> String {
    (0..).zip(lines).map(|(at, line)| put("R 10", x, y - 12 * at, line)).collect()
}

/// `font` is "R" for regular or "B" for bold, and a size.
pub fn put(font: &str, x: i32, y: i32, text: &str) -> String {
    format!("BT /{font} Tf {x} {y} Td ({text}) Tj ET\n")
}

/// Pages with these operations. They can draw `form` as `/X Do`, and a picture as `/I Do`.
pub fn document(pages: &[String], form: &str) -> Document {
    let mut document = Document::with_version("1.5");
    let font = |name: &str| dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => name };
    let stream = |entries, content: &str| Stream::new(entries, content.into());
    let paper = || [0, 0, 612, 792].map(Object::from).to_vec();
    let form = document.add_object(stream(dictionary! { "Subtype" => "Form", "BBox" => paper() }, form));
    let image = document.add_object(stream(dictionary! { "Subtype" => "Image", "Width" => 1, "Height" => 1 }, "x"));
    let tree = document.new_object_id();
    let mut kids = Vec::new();
    for page in pages {
        let content = document.add_object(stream(dictionary! {}, page));
        kids.push(
            document.add_object(dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content }).into(),
        );
    }
    let resources = dictionary! {
        "Font" => dictionary! { "R" => font("Times-Roman"), "B" => font("Times-Bold"), "C" => composite(&mut document) },
        "XObject" => dictionary! { "X" => form, "I" => image },
    };
    let count = pages.len() as i64;
    let entries = dictionary! { "Type" => "Pages", "Kids" => kids, "Count" => count, "MediaBox" => paper(), "Resources" => resources };
    document.set_object(tree, entries);
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    document.trailer.set("Root", catalog);
    document.trailer.set("ID", vec![Object::string_literal("sample"); 2]);
    document
}

/// The font "C", as browsers write them: ASCII in two bytes, with one width for a range of codes.
fn composite(document: &mut Document) -> lopdf::Dictionary {
    let map = b"1 beginbfrange\n<0020> <007E> <0020>\nendbfrange\n";
    let descendant = dictionary! { "W" => [32, 126, 500].map(Object::from).to_vec() };
    dictionary! {
        "Subtype" => "Type0",
        "Encoding" => "Identity-H",
        "DescendantFonts" => vec![descendant.into()],
        "ToUnicode" => document.add_object(Stream::new(dictionary! {}, map.to_vec())),
    }
}

pub fn saved(mut document: Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}
