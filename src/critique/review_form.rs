//! Reading a review that a model wrote.
