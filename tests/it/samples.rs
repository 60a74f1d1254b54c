//! Invented papers and files.

use std::io::{Cursor, Read, Write};

use lopdf::{Document, Object, Stream, dictionary};
use parquet::file::reader::FileReader;
use serde_json::{Value, json};

use crate::site::{Person, Project, Work};

const BODY: &str = "# 1 Introduction\n\nUnder review as a conference paper at ICLR 2031\n\nWe prune attention heads by their entropy.\n\n\
    # 2 Results\n\nTable 1: The ablation removes each pruning step in turn.\n\nWe compare with three strong baselines on five corpora.";

/// Its gold finds fault with the sentence about the ablation.
pub fn review(topic: &str, explanation: &str) -> Value {
    let fine = |text: String| json!({"segment_text": text, "topic_class_1": "summary", "reliability": "Yes"});
    json!({"score": {"Rating": "5"}, "review": [
        fine("Summary:".into()),
        fine(format!("The paper prunes heads, says {topic}.")),
        {"segment_text": "There is no ablation of the pruning steps.", "reliability": "No", "error_type": "neglect ", "explanation": explanation},
        fine("The baselines are weak. Add more.".into()),
    ]})
}

pub fn paper(title: &str) -> Value {
    json!({"title": title, "decision": "accepted", "body_text": BODY, "review#1": review(title, "Table 1 is that ablation.")})
}

/// With a generated review too.
pub fn paper_with_model(title: &str, model: &str) -> Value {
    let mut paper = paper(title);
    paper[model] = review(&format!("another reader of {title}"), "See Table 1.");
    paper
}

pub fn file(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// The human bundle of a new paper, with its two annotators.
pub async fn labelling(project: &Project<'_>, title: &str) -> (String, Work, Work) {
    project.import(&[paper(title)], false).await;
    let bundle = project.bundle(title, false).await;
    let annotator =
        async |name: &str| -> Person { project.member(&format!("{name}-of-{title}"), &["annotator"]).await };
    let (first, second) = (annotator("ada").await, annotator("ben").await);
    (bundle.clone(), project.assign(&bundle, &first).await, project.assign(&bundle, &second).await)
}

/// One page, under a venue's banner.
pub fn pdf(words: &str) -> Vec<u8> {
    let mut lines =
        vec!["Under review as a conference paper at ICLR 2031".to_owned(), String::new(), String::new(), String::new()];
    lines.extend(
        (0..12).map(|_| format!("This page is about {words}, which it describes at some length for its readers.")),
    );
    let content: String =
        (0..).zip(lines).map(|(at, line)| format!("BT /F 10 Tf 72 {} Td ({line}) Tj ET\n", 760 - 12 * at)).collect();
    let mut document = Document::with_version("1.5");
    let (tree, content) = (document.new_object_id(), document.add_object(Stream::new(dictionary! {}, content.into())));
    let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Times-Roman" };
    let page = document.add_object(dictionary! {
        "Type" => "Page", "Parent" => tree, "Contents" => content, "MediaBox" => [0, 0, 612, 792].map(Object::from).to_vec(),
        "Resources" => dictionary! { "Font" => dictionary! { "F" => font } },
    });
    document.set_object(tree, dictionary! { "Type" => "Pages", "Kids" => vec![page.into()], "Count" => 1 });
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    document.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn unzip(bytes: &[u8]) -> std::collections::BTreeMap<String, Vec<u8>> {
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let entry = |index| {
        let (mut file, mut content) = (zip.by_index(index).unwrap(), Vec::new());
        file.read_to_end(&mut content).unwrap();
        (String::from_utf8_lossy(file.name_raw()).into(), content)
    };
    (0..zip::ZipArchive::new(Cursor::new(bytes)).unwrap().len()).map(entry).collect()
}

/// All the text in a download, unpacked if it is a zip, a workbook or Parquet.
pub fn readable(bytes: &[u8]) -> String {
    if bytes.starts_with(b"PK") {
        return unzip(bytes).values().map(|part| readable(part)).collect();
    }
    if bytes.starts_with(b"PAR1") {
        let reader =
            parquet::file::reader::SerializedFileReader::new(axum::body::Bytes::copy_from_slice(bytes)).unwrap();
        return reader.get_row_iter(None).unwrap().map(|row| format!("{}\n", row.unwrap())).collect();
    }
    String::from_utf8_lossy(bytes).into()
}
