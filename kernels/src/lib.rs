//! Vectorised CPU kernels. They are a crate of their own so that test builds optimise them.
//!
//! Arithmetic is f32, except in `fixed` and `decoder`. Each kernel in f32 is written once for any vector width, and `Cpu`
//! picks the instructions at run time. A row's result depends neither on the rows beside it nor on the number of threads.

#[macro_use]
mod cpu;

mod attention;
mod buffer;
pub mod decoder;
#[cfg(target_arch = "x86_64")]
mod fixed;
mod linear;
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
pub use linear::{Arithmetic, Linear};
pub use math::{Activation, all_finite};
pub use matrix::{Matrix, Values};
pub use packed::Packed;
pub use product::Finish;
