//! A model's files, from a folder or from the Hugging Face hub through the cache that Python's libraries use.

mod cache;
mod download;

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use self::cache::Cached;
pub use self::cache::downloaded;
use crate::error::{Error, Result};

pub struct Repo {
    name: String,
    id: String,
    place: Place,
}

enum Place {
    Folder(PathBuf),
    Hub(Cached),
}

impl Repo {
    /// `model` is a folder, or a name such as `FacebookAI/roberta-base`. A cached model keeps its revision.
    pub fn open(model: &str) -> Result<Self> {
        Self::holding(model, "config.json")
    }

    /// As `open`. The hub is asked for `file`, to learn the revision.
    pub fn holding(model: &str, file: &str) -> Result<Self> {
        let name = model.trim().trim_start_matches("https://huggingface.co/");
        if Path::new(name).is_dir() {
            let id = stamp(Path::new(name)).map_err(|error| Error::invalid(error.to_string()).at(name))?;
            return Ok(Self { name: name.into(), id, place: Place::Folder(name.into()) });
        }
        let name = name.trim_end_matches('/');
        // The cache writes the slash as two hyphens.
        if !is_plain_path(name) || !is_plain_path(file) || name.matches('/').count() > 1 || name.contains("--") {
            return Err(Error::invalid(format!("{model:?} is neither a folder nor a model name like owner/model.")));
        }
        let cached = Cached::open(name, file).map_err(|error| match name.contains('/') {
            true => error.at(format!("Model {name}")),
            false => {
                error.at(format!("Model {name} (most names start with an owner, as in sentence-transformers/{name})"))
            }
        })?;
        Ok(Self { name: name.into(), id: format!("{name}@{}", cached.commit), place: Place::Hub(cached) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Changes when the files do: the name with the revision, or with a stamp of the folder.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// A fault of this model, for the person who chose it.
    pub fn fault(&self, message: impl std::fmt::Display) -> Error {
        Error::invalid(format!("Model {}: {message}", self.name))
    }

    /// Where the file is, after downloading it if need be. None if the model has no such file.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        if !is_plain_path(file) {
            return Err(self.fault(format!("{file:?} cannot be the name of one of its files.")));
        }
        match &self.place {
            Place::Folder(folder) => Ok(Some(folder.join(file)).filter(|path| path.is_file())),
            Place::Hub(cached) => cached.find(file).map_err(|error| error.at(format!("Model {}", self.name))),
        }
    }

    pub fn file(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.fault(format!("it has no {file}.")))
    }

    /// Null if the model has no such file.
    pub fn json(&self, file: &str) -> Result<Value> {
        let Some(path) = self.find(file)? else { return Ok(Value::Null) };
        let unreadable = |error: &dyn std::fmt::Display| self.fault(format!("{file} cannot be read: {error}."));
        let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        // Python writes "no limit" as a whole number of 31 digits, which one parser takes, and NaN, which the other does.
        serde_json::from_slice(bytes)
            .or_else(|_| crate::text::records::parse(bytes, 1, &mut 0))
            .map_err(|error| unreadable(&error.to_string().trim_end_matches('.')))
    }
}

/// Whether it stays inside any folder or address that it is appended to.
fn is_plain_path(path: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
    };
    path.len() <= 200 && path.split('/').all(is_plain)
}

/// The folder's name, and a hash of the names, sizes and times of the files in it and one level down.
fn stamp(folder: &Path) -> std::io::Result<String> {
    let list = |folder: &Path| {
        let paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
        paths.map(|paths| {
            paths.into_iter().filter(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] != b'.'))
        })
    };
    let folder = folder.canonicalize()?;
    let mut paths = Vec::new();
    for path in list(&folder)? {
        paths.extend(list(&path).into_iter().flatten());
        paths.push(path);
    }
    paths.sort();
    let mut hash = Sha256::new();
    for path in paths.iter().filter(|path| path.is_file()) {
        let about = path.metadata()?;
        hash.update(format!("{path:?} {} {:?}\n", about.len(), about.modified()?));
    }
    Ok(format!("{}@{}", folder.file_name().unwrap_or_default().display(), hex::encode(&hash.finalize()[..12])))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_cannot_leave_the_cache() {
        for name in ["", "../no-such", "a/../b", "/no/such", "a/b/c", "a--b/c", "a/b?x=1", "a\\b", "a/.b", "a/b\0"] {
            let refusal = super::Repo::open(name).err().unwrap().to_string();
            assert!(refusal.contains("neither a folder nor a model name"), "{name}: {refusal}");
        }
    }
}
