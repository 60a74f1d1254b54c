//! Transformer encoders on candle.
