//! Reading what a model says of numbered segments.
