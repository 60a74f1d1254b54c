//! Embeddings, cached by model and text.
