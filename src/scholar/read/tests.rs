use proptest::prelude::*;
use serde_json::json;

use super::*;

fn read(text: impl Into<Vec<u8>>) -> Result<Vec<Entry>> {
    bibliography(Input::upload("f", text.into()), 100)
}

/// Each entry's key, and its problem or else its reference.
fn summary(text: impl Into<Vec<u8>>) -> Vec<String> {
    let line = |entry: Entry| format!("{}: {}", entry.key, entry.problem.unwrap_or(entry.reference.to_string()));
    read(text).unwrap().into_iter().map(line).collect()
}

#[test]
fn every_format_gives_the_same_reference() {
    let openalex = json!({
        "id": "k", "title": "On tides", "publication_year": 2020, "doi": "https://doi.org/10.1000/ab",
        "authorships": [{"author": {"display_name": "Ada König"}}, {"raw_author_name": "Bo Li", "author": null}],
        "primary_location": {"source": {"display_name": "Oceans"}}, "biblio": {"volume": "7", "first_page": "253", "last_page": "261"}
    });
    let object = json!({"id": "k", "title": "On tides", "authors": "Ada König, Bo Li", "year": 2020, "journal": "Oceans", "volume": 7, "pages": "253-61", "doi": "10.1000/ab"});
    let texts = [
        "@String{o = \"Oce\"}\n% @misc{old,\nBy a@b.org\n@Article(k, Author = {Ada K{\\\"o}nig and\n Bo Li}, title = \"On {t}ides\",\n% x\njournal = O # {ans}, date = {2020-05}, month = may, volume = 7, pages = {253--261}, doi = {10.1000/ab})".into(),
        "Export of 2021\nKey;Title;Author;Publication Title;Publication Year;Volume;Pages;DOI\nk;On tides;\"Ada König; Bo Li\";Oceans;2020;7;253-261;10.1000/ab".into(),
        "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<!DOCTYPE dblp SYSTEM \"dblp.dtd\">\n<dblp><www key=\"h\"><author>Bo Li</author><title>Home Page</title></www><article key=\"k\"><author>Ada K&ouml;nig</author><title>On <i>tides</i>.</title><author>Bo Li 0002</author><year>2020</year><journal>Oceans</journal><volume>7</volume><pages>253-261</pages><ee>https://doi.org/10.1000/ab</ee></article></dblp>".into(),
        "References\n[k] Ada König and Bo Li. On tides. Oceans, 7(2):253–\n261, 2020. doi: 10.1000/ab.".into(),
        openalex.to_string(),
        format!("```json\n{:#}\n```", json!({"References": [object]})),
        json!(["[k] Ada König, Bo Li (2020). On tides. Oceans 7, 253–261. doi:10.1000/ab"]).to_string(),
    ];
    let expected = ["k: Ada König, Bo Li (2020). On tides. Oceans 7, 253–261. doi:10.1000/ab"];
    for text in &texts {
        assert_eq!(summary(text.clone()), expected, "{text}");
        assert_eq!(summary(format!("\u{feff}{}", text.replace('\n', "\r\n"))), expected, "{text}");
    }
    for text in &texts[..4] {
        assert_eq!(summary(encoding_rs::WINDOWS_1252.encode(text).0), expected, "{text}");
    }
}

#[test]
fn a_broken_entry_spoils_no_other() {
    let bibtex = "@misc{a, title = {Open {brace}}\n@misc{b, title = {Fine}} @misc{c, title = {Shut}},\n year = 2020}\n\
                  @misc{d,\n title = {No comma}\n year = 2020}\n@misc{e, year = 2020}\n@misc{b, title = {Same key}}";
    let expected = [
        "a: Its braces do not balance.",
        "b: Fine.",
        "c: Its braces do not balance.",
        "d: It is not valid BibTeX: expected comma near line 6.",
        "e: It has no title.",
        "b: Same key.",
    ];
    assert_eq!(summary(bibtex), expected);
    let growing = "@string{a = {xx}}\n".to_owned() + &"@string{a = a # a}\n".repeat(40);
    assert!(summary(growing)[0].contains("abbreviations are too long"));
    let lines = summary("{\"title\": \"Open\"\n{\"title\": \"Fine\"}\nwhat\n");
    assert!(lines[0].contains("not valid JSON") && lines[1] == "2: Fine." && lines[2].contains("not valid JSON"));
    let lines =
        summary("King, A. (2020). On tides. Oceans, 7, 1-9.\n\nsee also my notes\nLi, B. (2021). On waves. Seas.");
    assert!(lines.len() == 3 && lines[1].contains("does not read as a citation"), "{lines:?}");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    for (text, cause) in [
        ("", "no references"),
        ("%PDF-1.7", "a PDF"),
        ("TY  - JOUR", "RIS"),
        ("<html>", "not DBLP's"),
        ("<dblp><article key=\"k\"><title>Cut", "cut off"),
        ("[{\"title\": \"Cut\"},", "cut off"),
        (&"@misc{k, title = {T}}\n".repeat(101), "more than 100 references"),
    ] {
        assert!(read(text).unwrap_err().to_string().contains(cause), "{text}");
    }
}

const STYLES: [&str; 11] = [
    "King, A. B., de Vries, C., & Li, B. (2020). Do tides turn? A study of E. coli at sea. Ocean Letters, 12(3), 253–261. https://doi.org/10.1000/ab",
    "King AB, de Vries C, Li B. Do tides turn? A study of E. coli at sea. Ocean Letters. 2020 May 3;12(3):253-61.",
    "A. B. King, C. de Vries, and B. Li, “Do tides turn? A study of E. coli at sea,” Ocean Letters, vol. 12, no. 3, pp. 253–261, May 2020.",
    "Ada B. King, Cor de Vries, and Bo Li. 2020. Do tides turn? A study of E. coli at sea. In Ocean Letters, volume 12, pages 253–261, Online. Association for Marine Science.",
    "King, Ada B., Cor de Vries, and Bo Li. \"Do tides turn? A study of E. coli at sea.\" Ocean Letters 12, no. 3 (2020): 253–61.",
    "King, Ada B., Cor de Vries, and Bo Li. 2020. “Do tides turn? A study of E. coli at sea.” Ocean Letters 12 (3): 253–61.",
    "King AB, de Vries C, Li B. 2020. Do tides turn? A study of E. coli at sea. Ocean Letters 12:253–61",
    "King, A. B., de Vries, C. & Li, B. Do tides turn? A study of E. coli at sea. Ocean Letters 12, 253–261 (2020).",
    "King, A.B., de Vries, C. and Li, B. (2020) 'Do tides turn? A study of E. coli at sea', Ocean Letters, 12(3), pp. 253-261.",
    "Ada B King, Cor de Vries, and Bo Li. Do tides turn? A study of E. coli at sea. *Ocean Letters*, 12(3):253–261, 2020.",
    "A.B. King, C. de Vries, B. Li, Do tides turn? A study of E. coli at sea, Ocean Letters 12 (2020) 253–261.",
];

#[test]
fn a_list_copied_from_a_submission_loses_its_line_numbers() {
    let copied = "References309\nPeter J. Murray and Herv´e Li. Frailty Models for310\nRecurrent Events. Rev. Microbiol., 8:3–7, 2008.311\n\
                  Bo Li. Deep nets. arXiv preprint arXiv:2004.10628, 312\n2020. 313\nOpenAI. 2023. Our model explained. In CVPR. IEEE.314";
    let expected = [
        "1: Peter J. Murray, Hervé Li (2008). Frailty Models for Recurrent Events. Rev. Microbiol. 8, 3–7.",
        "2: Bo Li (2020). Deep nets. arXiv preprint arXiv:2004.10628.",
        "3: OpenAI (2023). Our model explained. CVPR.",
    ];
    assert_eq!(summary(copied), expected);
}

fn wrapped(text: &str, width: usize) -> String {
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => line.extend([word, " "]),
            None => lines.push(format!("{word} ")),
        }
    }
    lines.join("\n")
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn citations_are_read_however_they_are_wrapped(style in 0..STYLES.len(), width in 35..200usize, layout in 0..4usize) {
        let label = |number| ["".into(), "\n".into(), format!("[{number}] "), format!("{number}. ")][layout].clone();
        let text: String = (1..=3).map(|number| label(number) + &wrapped(STYLES[style], width) + "\n").collect();
        let entries = read(text.clone()).unwrap();
        prop_assert_eq!(entries.len(), 3, "{}", text);
        for Entry { reference, .. } in entries {
            prop_assert_eq!(reference.authors.len(), 3, "{}", text);
            prop_assert!(reference.authors[1].contains("de Vries"));
            let rest = Reference { authors: Vec::new(), doi: None, ..reference }.to_string();
            prop_assert_eq!(rest, "(2020). Do tides turn? A study of E. coli at sea. Ocean Letters 12, 253–261.", "{}", text);
        }
    }

    #[test]
    fn any_text_is_read_or_refused(text in r#"(@misc\{|[{}(),.?"“=#\n \\-]|\[1\]|Å|é|King|A\.|and|2020|title|12:3|10\.1000/){0,30}"#) {
        for entry in read(text).unwrap_or_default() {
            prop_assert!(entry.problem.is_some() || entry.reference.names_a_work());
            crate::scholar::check_against(&entry.reference, std::slice::from_ref(&entry.reference));
        }
    }
}
