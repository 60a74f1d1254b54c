//! Each instruction set against plain arithmetic.

use half::bf16;

use super::{Memory, Pairs};
use crate::{Cpu, Matrix, pool};

/// Numbers within ±1 that bf16 holds exactly.
fn numbers(count: usize, seed: u32) -> Vec<f32> {
    let states = std::iter::successors(Some(seed), |x| Some(x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)));
    states.skip(3).take(count).map(|state| bf16::from_f32(state as i32 as f32 / 2f32.powi(31)).to_f32()).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>() as f32
}

fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * b.abs().max(1.0), "{a} is not {b} at {index}");
    }
}

#[test]
fn linear_maps_equal_plain_products() {
    for (rows, inputs, outputs) in [(1, 2, 64), (5, 70, 128), (9, 2100, 64), (130, 32, 192), (256, 34, 64)] {
        let [input, up, gate, residual, bias] =
            [(rows * inputs, 1), (outputs * inputs, 2), (outputs * inputs, 3), (rows * outputs, 4), (outputs, 5)]
                .map(|(count, seed)| numbers(count, seed));
        let product = |weights: &[f32]| -> Vec<f32> {
            input.chunks(inputs).flat_map(|row| weights.chunks(inputs).map(|own| dot(row, own))).collect()
        };
        let added: Vec<_> = product(&up).iter().enumerate().map(|(i, x)| x + bias[i % outputs] + residual[i]).collect();
        let gated: Vec<_> = product(&up).iter().zip(product(&gate)).map(|(x, g)| x * g / (1.0 + (-g).exp())).collect();
        for cpu in Cpu::all() {
            let [up, gate] = [&up, &gate].map(|weights| Pairs::new(cpu, weights[..].into(), inputs).unwrap());
            let (input, residual) = (Matrix::new(&input, inputs), Matrix::new(&residual, outputs));
            assert_near(&pool::run(|| up.apply(input, Some(&bias), Some(residual))), &added, 1e-4);
            assert_near(&pool::run(|| up.apply_gated(&gate, input)), &gated, 2e-3);
        }
    }
}

#[test]
fn weights_are_never_rounded() {
    let mut weights = numbers(128, 1);
    weights[127] = 0.1;
    assert!(Pairs::new(Cpu::best(), weights[..].into(), 2).is_none());
}

#[test]
fn attention_equals_a_plain_softmax_however_the_positions_arrive() {
    for (length, heads, group, size) in [(1, 1, 1, 2), (70, 2, 7, 80), (1100, 2, 3, 16)] {
        let (narrow, wide) = (heads * size, heads * group * size);
        let [queries, keys, values] = [(wide, 1), (narrow, 2), (narrow, 3)].map(|(n, seed)| numbers(length * n, seed));
        let queries: Vec<_> = queries.iter().map(|number| number * 8.0).collect();
        let mut expected = Vec::new();
        for (index, query) in queries.chunks(size).enumerate() {
            let (position, head) = (index / (heads * group), index / group % heads);
            let seen = || (0..=position).map(|earlier| earlier * narrow + head * size);
            let weights: Vec<_> = seen().map(|at| (dot(query, &keys[at..]) / (size as f32).sqrt()).exp()).collect();
            let mix = |number| seen().zip(&weights).map(|(at, weight)| weight * values[at + number]).sum::<f32>();
            expected.extend((0..size).map(|number| mix(number) / weights.iter().sum::<f32>()));
        }
        let (queries, keys, values) =
            (Matrix::new(&queries, wide), Matrix::new(&keys, narrow), Matrix::new(&values, narrow));
        for cpu in Cpu::all() {
            // Each pass writes over the one before.
            let mut memory = Memory::new(cpu, heads, size);
            let passes = [length, 1, 101].map(|step| {
                let parts = (0..length).step_by(step).map(|start| start..length.min(start + step));
                let attend = |part: std::ops::Range<usize>| {
                    memory.write(part.start, keys.part_rows(part.clone()), values.part_rows(part.clone()));
                    memory.attend(queries.part_rows(part))
                };
                pool::run(|| parts.flat_map(attend).collect::<Vec<_>>())
            });
            assert_near(&passes[0], &expected, 4e-3);
            assert!(passes[0] == passes[1] && passes[0] == passes[2]);
        }
    }
}
