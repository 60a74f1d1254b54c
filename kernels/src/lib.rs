//! Vectorised CPU kernels. They are a crate of their own so that test builds optimise them.
//!
//! All arithmetic is f32. Each kernel is written once for any vector width, and `Cpu` picks the instructions at run
//! time. A row's result depends neither on the rows beside it nor on the number of threads.

#[macro_use]
mod cpu;

mod attention;
mod buffer;
pub mod decoder;
mod math;
mod matrix;
mod packed;
pub mod pool;
mod product;
pub mod similarity;
#[cfg(test)]
mod tests;

pub use attention::{Attention, Relative, Sequence};
pub use cpu::Cpu;
pub use math::{Activation, all_finite};
pub use matrix::{Matrix, Values};
pub use packed::Packed;
pub use product::Finish;
