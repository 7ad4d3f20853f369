//! Arithmetic on rows of floats, written so that the compiler vectorises it.

use std::f32::consts::{LN_2, LOG2_E};

const LANES: usize = 16;

/// Added to a small number, this rounds it to an integer and leaves that in the low bits.
pub const ROUNDER: f32 = (3 << 22) as f32;

/// Within a hundred-thousandth of `f32::exp`, which is a call and so cannot be vectorised.
#[inline(always)]
pub fn exp(power: f32) -> f32 {
    // Far enough from the smallest float that products with the result do not turn subnormal and slow.
    let power = power.clamp(-60.0, 60.0);
    let rounded = power * LOG2_E + ROUNDER;
    let rest = power - (rounded - ROUNDER) * LN_2;
    let series =
        [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 120.0, |sum, term| sum * rest + term);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Combines `term` of each number, lane by lane and then across the lanes.
#[inline(always)]
fn reduce(numbers: &[f32], start: f32, term: impl Fn(f32) -> f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = numbers.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for (lane, &number) in lanes.iter_mut().zip(chunk) {
            *lane = combine(*lane, term(number));
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&number| term(number))).fold(start, combine)
}

#[inline(always)]
pub fn softmax(scores: &mut [f32]) {
    let top = reduce(scores, f32::MIN, |score| score, |top, score| if score > top { score } else { top });
    for score in scores.iter_mut() {
        *score = exp(*score - top);
    }
    let share = 1.0 / reduce(scores, 0.0, |score| score, |sum, score| sum + score);
    for score in scores {
        *score *= share;
    }
}

/// Scales each row to a root mean square of one, and then by `gains`.
pub fn rms_norm(rows: &[f32], gains: &[f32], epsilon: f32) -> Vec<f32> {
    let mut normed = Vec::with_capacity(rows.len());
    for row in rows.chunks(gains.len()) {
        let squares = reduce(row, 0.0, |number| number * number, |sum, square| sum + square);
        let factor = (squares / row.len() as f32 + epsilon).sqrt().recip();
        normed.extend(row.iter().zip(gains).map(|(number, gain)| number * factor * gain));
    }
    normed
}

/// Multiplies each value by the SiLU of its gate.
#[inline(always)]
pub fn gate(values: &mut [f32], gates: &[f32]) {
    for (value, gate) in values.iter_mut().zip(gates) {
        *value *= gate / (1.0 + exp(-gate));
    }
}

pub fn add(totals: &mut [f32], terms: &[f32]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for power in (-6000..=6000).map(|hundredths| hundredths as f32 / 100.0) {
            assert!((exp(power) / power.exp() - 1.0).abs() < 1e-5, "{power}");
        }
        assert!((0.0..1e-20).contains(&exp(f32::MIN)) && exp(f32::MAX).is_finite());
    }
}
