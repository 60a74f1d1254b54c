//! Cases and properties of reading JSON and of removing thinking.
