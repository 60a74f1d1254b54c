//! Kernels that only decoders need.
