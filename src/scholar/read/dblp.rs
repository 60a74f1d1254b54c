//! DBLP's XML dump.

use std::io::{BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};
use serde_json::{Map, Value, json};

use super::Entry;
use crate::error::{Error, Result};
use crate::scholar::Reference;
use crate::text::records::Input;

pub struct Works {
    name: String,
    reader: Reader<BufReader<Box<dyn Read + Send>>>,
    /// 1 between works, 2 in one, and 3 or more in a field.
    depth: usize,
}

impl Works {
    pub fn new(input: Input, head: &str) -> Self {
        let declaration = head.split("?>").next().unwrap_or_default();
        let latin = declaration.to_lowercase().contains("iso-8859-1").then_some(encoding_rs::WINDOWS_1252);
        let text: Box<dyn Read + Send> = Box::new(DecodeReaderBytesBuilder::new().encoding(latin).build(input.content));
        Self { name: input.name, reader: Reader::from_reader(BufReader::with_capacity(1 << 16, text)), depth: 0 }
    }

    fn next_work(&mut self) -> anyhow::Result<Option<Entry>> {
        let (mut key, mut fields, mut text, mut buffer) = (String::new(), Map::new(), String::new(), Vec::new());
        loop {
            buffer.clear();
            match self.reader.read_event_into(&mut buffer)? {
                Event::Start(element) => {
                    self.depth += 1;
                    if self.depth == 2 {
                        let value =
                            element.try_get_attribute("key")?.map(|key| key.normalized_value(XmlVersion::Implicit1_0));
                        key = value.transpose()?.unwrap_or_default().into();
                    }
                }
                Event::Text(piece) if self.depth > 2 => text += &piece,
                Event::CData(piece) if self.depth > 2 => text += &piece,
                // The entities of DBLP's DTD are HTML's, which cleaning a reference resolves.
                Event::GeneralRef(entity) if self.depth > 2 => text.extend(["&", &entity, ";"]),
                Event::End(element) => {
                    self.depth -= 1;
                    match (self.depth, element.name().0) {
                        (2, name) => add(&mut fields, name, std::mem::take(&mut text)),
                        // A person's page.
                        (1, "www") => fields.clear(),
                        (1, _) => {
                            let has_global_key = !key.is_empty();
                            return Ok(Some(Entry {
                                has_global_key,
                                ..Entry::new(key, None, Reference::from_json(&fields.into()))
                            }));
                        }
                        _ => {}
                    }
                }
                Event::Eof if self.depth > 0 => anyhow::bail!("it ends before its closing tag, and may be cut off"),
                Event::Eof => return Ok(None),
                _ => {}
            }
        }
    }
}

/// Authors and links repeat.
fn add(fields: &mut Map<String, Value>, name: &str, text: String) {
    let (name, value) = match name {
        "author" => (name, json!({"name": text})),
        "ee" if text.contains("doi.org/") => ("doi", text.into()),
        _ => (name, text.into()),
    };
    if let Value::Array(values) = fields.entry(name).or_insert(json!([])) {
        values.push(value);
    }
}

impl Iterator for Works {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        let work = self.next_work();
        let place = || format!("{}, byte {}", self.name, self.reader.buffer_position());
        work.map_err(|error| Error::invalid(format!("the XML cannot be read: {error}.")).at(place())).transpose()
    }
}
