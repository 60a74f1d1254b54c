//! Cutting text into sentences, as an import would.

use std::io::{BufWriter, Read, Write};
use std::path::Path;

use serde_json::json;

use super::output::{Output, printable};
use crate::error::{Error, Result};
use crate::text::records::{Input, Records, take_text};
use crate::text::sentences;

const MOST_TEXT_BYTES: u64 = 64 << 20;

pub fn run(file: &Path, out: Output) -> Result<()> {
    let mut stdout = BufWriter::new(std::io::stdout());
    let mut print = |text: &str| {
        let sentences = sentences::split(text);
        let one_line = |sentence: &&str| printable(&sentence.split_whitespace().collect::<Vec<_>>().join(" ")) + "\n";
        writeln!(
            stdout,
            "{}",
            if out.json {
                json!({ "sentences": sentences }).to_string()
            } else {
                sentences.iter().map(one_line).collect()
            }
        )
    };
    let name = file.display().to_string();
    let mut text = String::new();
    let read = Input::file(file)?.text()?.take(MOST_TEXT_BYTES + 1).read_to_string(&mut text);
    if read.map_err(|error| Error::invalid(error.to_string()).at(&name))? as u64 > MOST_TEXT_BYTES {
        return Err(Error::TooLarge(format!("the text is over {} MiB.", MOST_TEXT_BYTES >> 20)).at(&name));
    }
    let first_record = Records::new(Input::upload(&name, text.clone()))?.next();
    if matches!(first_record, Some(Ok(_))) || text.trim_start().starts_with("{\"") {
        let mut records = Records::new(Input::upload(name, text))?;
        while let Some(mut record) = records.next().transpose()? {
            let text = take_text(&mut record.object, "text")
                .and_then(|text| text.ok_or_else(|| Error::invalid("there is no \"text\".")));
            print(&text.map_err(|error| error.at(records.place(record.line)))?)?;
        }
    } else {
        print(&text)?;
    }
    Ok(stdout.flush()?)
}
