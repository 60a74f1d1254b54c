//! The choice between the two matrix products.

use crate::{Cpu, Finish, Matrix, Packed, Values};

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    F32,
    /// 16-bit fixed point where the processor has it, and otherwise f32.
    Fastest,
}

/// The weights of an encoder's linear layer.
pub struct Linear(Form);

enum Form {
    #[cfg(target_arch = "x86_64")]
    Fixed(crate::fixed::Fixed),
    Float(Packed),
}

impl Linear {
    /// As `Packed::new`.
    pub fn new(cpu: Cpu, weights: Values, inputs: usize, arithmetic: Arithmetic) -> Self {
        if arithmetic == Arithmetic::Fastest {
            #[cfg(target_arch = "x86_64")]
            if let Some(fixed) = crate::fixed::Fixed::new(cpu, weights, inputs) {
                return Self(Form::Fixed(fixed));
            }
        }
        Self(Form::Float(Packed::new(cpu, weights, inputs)))
    }

    /// As `Packed::apply`.
    pub fn apply(&self, input: Matrix, finish: Finish) -> Vec<f32> {
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Form::Fixed(weights) => weights.apply(input, finish),
            Form::Float(weights) => weights.apply(input, finish),
        }
    }
}
