//! Tables and charts of results, made once and shown as a page, JSON, CSV, LaTeX or SVG.

pub mod chart;
mod figure;
mod table;

pub use figure::{Figure, dot, row_name};
pub use table::{Cell, Column, Format, Row, Table};

/// A path with a query whose values stay text.
pub fn link(path: &str, query: &[(&str, &str)]) -> String {
    let mut url = reqwest::Url::parse("x:/").expect("it is a URL");
    url.query_pairs_mut().extend_pairs(query);
    format!("{path}?{}", url.query().unwrap_or_default())
}
