//! Vectorised CPU kernels. They are a crate of their own so that test builds optimise them.
