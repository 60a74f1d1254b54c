//! Each kernel against the plain formula in f64, on awkward shapes, with every instruction set of this processor.

use crate::similarity::{best_matches, soft_counts};
use crate::{Activation, Arithmetic, Attention, Cpu, Finish, Linear, Matrix, Packed, Relative, Sequence, Values, pool};

/// Numbers between -1 and 1, the same on every run.
fn numbers(seed: usize, count: usize) -> Vec<f32> {
    let mut state = seed as u64;
    let next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    std::iter::repeat_with(next).skip(2).take(count).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum()
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    let top = scores.iter().copied().fold(f64::MIN, f64::max);
    let sum: f64 = scores.iter().map(|score| (score - top).exp()).sum();
    scores.iter().map(|score| (score - top).exp() / sum).collect()
}

#[track_caller]
fn assert_near<T: Copy + Into<f64>>(cpu: Cpu, found: &[T], expected: impl IntoIterator<Item = f64>, most: f64) {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().map(|&found| found.into()).zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= most * expected.abs().max(1.0),
            "{cpu:?}, at {index}: {found} is not {expected}"
        );
    }
}

#[test]
fn products_of_any_shape_and_storage() {
    let shapes =
        [(0, 3, 2), (1, 1, 1), (1, 1100, 330), (2, 7, 48), (3, 64, 17), (4, 513, 65), (5, 30, 128), (263, 35, 99)];
    for (cpu, (rows, inputs, outputs)) in Cpu::all().flat_map(|cpu| shapes.map(|shape| (cpu, shape))) {
        let (wider, weights) = (numbers(1, rows * (inputs + 3)), numbers(2, outputs * inputs));
        let (bias, residual) = (numbers(3, outputs), numbers(4, rows * outputs));
        let input = Matrix::new(&wider, inputs + 3).part(0..rows, 2..inputs + 2);
        let bf16: Vec<u8> = weights.iter().flat_map(|&weight| half::bf16::from_f32(weight).to_le_bytes()).collect();
        let f16: Vec<u8> = weights.iter().flat_map(|&weight| half::f16::from_f32(weight).to_le_bytes()).collect();
        for stored in [Values::from(&weights[..]), Values::Bf16(&bf16), Values::F16(&f16)] {
            let (packed, widened) = (Packed::new(cpu, stored, inputs), stored.to_vec());
            assert_near(cpu, &widened, weights.iter().map(|&weight| weight.into()), 4e-3);
            let plain = |at: usize| dot(input.row(at / outputs), Matrix::new(&widened, inputs).row(at % outputs));
            assert_near(cpu, &packed.apply(input, Finish::default()), (0..rows * outputs).map(plain), 5e-5);

            let finish = Finish {
                bias: Some(&bias),
                residual: Some(Matrix::new(&residual, outputs)),
                activation: Some(Activation::Relu),
            };
            let added = |at: usize| f64::from(bias[at % outputs] + residual[at]);
            let alone = packed.apply(input, finish);
            assert_near(cpu, &alone, (0..rows * outputs).map(|at| (plain(at) + added(at)).max(0.0)), 5e-5);
            assert_eq!(pool::run(|| packed.apply(input, finish)), alone);
        }
    }
}

#[test]
fn fixed_point_products_are_near_and_never_overflow() {
    let cpu = Cpu::best();
    for (rows, inputs, outputs) in [(0, 16, 64), (4, 16, 64), (5, 384, 192), (8, 1040, 64), (263, 48, 128)] {
        let (mut input, mut weights) = (numbers(1, rows * inputs), numbers(2, outputs * inputs));
        // The largest sums: rows that equal a row of weights, a lone outlier, zeros, and numbers whose squares vanish.
        weights[inputs + 3] = 900.0;
        weights[2 * inputs..][..inputs].fill(-0.7);
        weights[3 * inputs..][..inputs].fill(0.0);
        weights[4 * inputs..][..inputs].fill(1e-25);
        let copied = rows.min(5) * inputs;
        input[..copied].copy_from_slice(&weights[..copied]);
        let (linear, input) =
            (Linear::new(cpu, weights[..].into(), inputs, Arithmetic::Fastest), Matrix::new(&input, inputs));
        let (bias, residual) = (numbers(3, outputs), numbers(4, rows * outputs));
        let residual = Matrix::new(&residual, outputs);
        let finish = Finish { bias: Some(&bias), residual: Some(residual), activation: Some(Activation::Relu) };
        let found = linear.apply(input, finish);
        assert_eq!(found.len(), rows * outputs);
        for (at, &found) in found.iter().enumerate() {
            let (row, output) = (at / outputs, at % outputs);
            let (a, b) = (input.row(row), Matrix::new(&weights, inputs).row(output));
            let expected = (dot(a, b) + f64::from(bias[output] + residual.row(row)[output])).max(0.0);
            // Equal numbers are all rounded the same way, so their errors add up.
            let most = 1e-6 + if row == 2 || output == 2 { 3.5e-4 } else { 5e-5 } * (dot(a, a) * dot(b, b)).sqrt();
            assert!((f64::from(found) - expected).abs() < most, "{inputs} inputs, at {at}: {found} is not {expected}");
        }
        assert_eq!(pool::run(|| linear.apply(input, finish)), found);
        let alone = (0..rows).flat_map(|row| linear.apply(input.part_rows(row..row + 1), Finish::default()));
        assert_eq!(alone.collect::<Vec<_>>(), linear.apply(input, Finish::default()));
    }
    let linear = Linear::new(cpu, [1f32; 16 * 64][..].into(), 16, Arithmetic::Fastest);
    for damaged in [f32::NAN, f32::INFINITY] {
        let input = [&[damaged][..], &[1.0; 15]].concat();
        assert!(linear.apply(Matrix::new(&input, 16), Finish::default()).iter().all(|result| !result.is_finite()));
    }
}

#[test]
fn activations_over_the_whole_range() {
    // Simpson's rule on the normal density.
    fn normal(x: f64) -> f64 {
        let step = x.clamp(-9.0, 9.0) / 400.0;
        let density = |at: i32| (-(step * f64::from(at)).powi(2) / 2.0).exp() / std::f64::consts::TAU.sqrt();
        0.5 + (0..400).step_by(2).map(|at| density(at) + 4.0 * density(at + 1) + density(at + 2)).sum::<f64>() * step
            / 3.0
    }
    let formula = |activation, x: f64| match activation {
        Activation::Gelu => x * normal(x),
        Activation::GeluTanh => x / 2.0 * (1.0 + (0.797_884_560_8 * (x + 0.044_715 * x.powi(3))).tanh()),
        Activation::Relu => x.max(0.0),
        Activation::Silu => x / (1.0 + (-x).exp()),
        Activation::Tanh => x.tanh(),
    };
    let inputs: Vec<f32> = (-800..=800).map(|x| x as f32 / 80.0).chain([-1e9, -200.0, 200.0, 1e9]).collect();
    for cpu in Cpu::all() {
        for activation in [Activation::Gelu, Activation::GeluTanh, Activation::Relu, Activation::Silu, Activation::Tanh]
        {
            let mut found = inputs.clone();
            cpu.activate(activation, &mut found);
            assert_near(cpu, &found, inputs.iter().map(|&x| formula(activation, x.into())), 5e-7);
        }
    }
}

#[test]
fn functions_of_a_row() {
    for (cpu, width) in Cpu::all().flat_map(|cpu| [1, 5, 16, 83, 384].map(|width| (cpu, width))) {
        let (row, weight, bias) = (numbers(1, width), numbers(2, width), numbers(3, width));
        for scale in [0.3, 900.0] {
            let mut found = row.clone();
            cpu.softmax(&mut found, scale);
            let scaled: Vec<f64> = row.iter().map(|&x| f64::from(x) * f64::from(scale)).collect();
            assert_near(cpu, &found, softmax(&scaled), 1e-6);
        }

        let mut found = row.clone();
        cpu.layer_norm(&mut found, &weight, &bias, 1e-5);
        let mean = dot(&row, &vec![1.0; width]) / width as f64;
        let spread = (dot(&row, &row) / width as f64 - mean * mean + 1e-5).sqrt();
        let normed = |at: usize| (f64::from(row[at]) - mean) / spread * f64::from(weight[at]) + f64::from(bias[at]);
        assert_near(cpu, &found, (0..width).map(normed), 2e-6);

        let mut found = [row.clone(), vec![0.0; width]].concat();
        cpu.normalise(&mut found, width);
        let unit = row.iter().map(|&x| f64::from(x) / dot(&row, &row).sqrt());
        assert_near(cpu, &found, unit.chain(vec![0.0; width]), 1e-6);
    }
}

#[test]
fn attention_plain_causal_and_relative() {
    let mut sequences: Vec<Sequence> = Vec::new();
    for (queries, keys) in [(1, 1), (7, 7), (1, 30), (101, 101), (5, 70), (16, 16)] {
        let (query, key) = sequences.last().map_or((0, 0), |last| (last.queries.end, last.keys.end));
        sequences.push(Sequence { queries: query..query + queries, keys: key..key + keys });
    }
    let buckets: Vec<u32> = (-100..=100).map(|distance: i32| (distance * 9 / 10 + 75).clamp(0, 149) as u32).collect();
    for (cpu, heads, size) in Cpu::all().flat_map(|cpu| [(cpu, 3, 5), (cpu, 2, 32), (cpu, 1, 72)]) {
        let width = heads * size;
        let all = [(1, 131), (2, 225), (3, 225), (4, 150), (5, 150)].map(|(seed, rows)| numbers(seed, rows * width));
        let [queries, keys, values, far_keys, far_queries] = all.each_ref().map(|all| Matrix::new(all, width));
        let relative = Relative::new(cpu, heads, far_keys, far_queries, buckets.clone());
        for (causal, relative) in [(false, None), (true, None), (false, Some(&relative))] {
            let mut expected = Vec::new();
            for (own, row) in sequences.iter().flat_map(|own| (0..own.queries.len()).map(move |row| (own, row))) {
                for head in 0..heads {
                    let of = |all: Matrix, row: usize| all.row(row)[head * size..][..size].to_vec();
                    let query = of(queries, own.queries.start + row);
                    let score = |at: usize| {
                        let (key, bucket) = (of(keys, own.keys.start + at), buckets[100 + row - at] as usize);
                        let far = dot(&query, &of(far_keys, bucket)) + dot(&key, &of(far_queries, bucket));
                        0.5 * (dot(&query, &key) + relative.map_or(0.0, |_| far))
                    };
                    let unseen = if causal { own.queries.len() - row - 1 } else { 0 };
                    let weights = softmax(&(0..own.keys.len() - unseen).map(score).collect::<Vec<_>>());
                    expected.extend((head * size..(head + 1) * size).map(|column| {
                        own.keys
                            .clone()
                            .zip(&weights)
                            .map(|(key, weight)| weight * f64::from(values.row(key)[column]))
                            .sum::<f64>()
                    }));
                }
            }
            let attention = Attention { cpu, heads, scale: 0.5, causal, relative };
            assert_near(cpu, &pool::run(|| attention.apply(queries, keys, values, &sequences)), expected, 1e-5);
        }
    }
}

#[test]
fn matches_and_counts_across_blocks() {
    for cpu in Cpu::all() {
        let mut all = numbers(1, 800 * 9);
        cpu.normalise(&mut all, 9);
        let all = Matrix::new(&all, 9);
        let cosines =
            |row: usize, others: std::ops::Range<usize>| others.map(move |other| dot(all.row(row), all.row(other)));
        let best = |row, others| cosines(row, others).fold(f64::MIN, f64::max);
        let [of_a, of_b] = best_matches(cpu, all.part_rows(0..251), all.part_rows(251..800));
        assert_near(cpu, &of_a, (0..251).map(|row| best(row, 251..800)), 1e-6);
        assert_near(cpu, &of_b, (251..800).map(|row| best(row, 0..251)), 1e-6);

        let (groups, thresholds) = ([0..1, 1..230, 230..260, 260..800], [0.0, 0.55]);
        let found = soft_counts(cpu, all, &groups.clone().map(|group| group.end), 200..277, &thresholds);
        for (found, threshold) in found.iter().zip(thresholds) {
            let reaches = |cosine: &f64| *cosine >= threshold.into();
            let own = |row: usize| groups.iter().find(|group| group.contains(&row)).unwrap().clone();
            assert_near(cpu, &found.within, (200..277).map(|row| cosines(row, own(row)).filter(reaches).sum()), 1e-6);
            let across = |row| groups.iter().map(|group| best(row, group.clone())).filter(reaches).sum();
            assert_near(cpu, &found.across, (200..277).map(across), 1e-6);
        }
    }
}

#[test]
fn the_pool_keeps_the_order_and_yields_to_other_threads() {
    let items: Vec<usize> = (0..100).collect();
    assert_eq!(pool::map(&items, |&item| pool::map(&[item], |&inner| inner)[0]), items);
    #[cfg(target_os = "linux")]
    {
        // SAFETY: it takes no pointer.
        let niceness = || unsafe { libc::nice(0) };
        assert_eq!(pool::run(niceness), (niceness() + 10).min(19));
    }
}
