//! Analysis of variance.
