//! Checks against real public data, which is not part of this repository. `cargo test -- --ignored` runs them.

mod agreement;
mod analysis;
mod encoders;
mod literature;
mod models;
mod openreview;
mod pdfs;
mod references;
mod reviewcritique;
mod sentences;
mod tables;

use std::path::{Path, PathBuf};

use serde_json::Value;

/// A file of the `shared` folder beside the checkout.
fn shared(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

fn expected(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(shared(&format!("expected/{name}.json"))).unwrap()).unwrap()
}

/// Every number of `expected` is in `found`, to 1e-6.
#[track_caller]
fn assert_close(found: &Value, expected: &Value) {
    assert_within(found, expected, 1e-6);
}

#[track_caller]
fn assert_within(found: &Value, expected: &Value, most: f64) {
    match expected {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_within(&found[name], value, most)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| assert_within(&found[at], item, most)),
        _ => assert!(
            found.as_f64().is_some_and(|found| (found - expected.as_f64().unwrap()).abs() <= most),
            "{found} is not {expected}"
        ),
    }
}
