//! The `metric` commands on pairs of texts, and the models behind them.

use serde::Serialize;
use serde_json::{Value, json};

use crate::site::{lines, run};

pub const COMPARED: [&str; 2] = ["candidate", "reference"];
pub const INFERRED: [&str; 2] = ["premise", "hypothesis"];

/// The list of the lines that `metric` prints.
pub async fn metric(arguments: &[&str], columns: [&str; 2], pairs: &[(impl Serialize, impl Serialize)]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pairs.jsonl");
    let rows: String = pairs.iter().map(|(a, b)| format!("{}\n", json!({columns[0]: a, columns[1]: b}))).collect();
    std::fs::write(&file, rows).unwrap();
    let found = lines(
        &run(folder.path(), &[&["metric"], arguments, &[file.to_str().unwrap(), "--json"]].concat()).await.text(),
    );
    assert_eq!(found.len(), pairs.len());
    found.into()
}
