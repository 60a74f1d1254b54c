//! ITF-IDF.
