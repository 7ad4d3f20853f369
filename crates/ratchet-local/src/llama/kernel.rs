//! The inner loop of a matrix product in 8-bit integers, where nearly all the time goes.
//!
//! Sums within a block are exact, and blocks are added in order, so every version gives the same
//! bits, however many inputs it takes at once. Candle's 8-bit product is not used: in a plain build
//! it has no AVX2 version, and where it is fast it holds the weights twice.

use std::array::from_fn;

use super::cpu::Cpu;
use super::math::ROUNDER;

/// Neighbouring numbers that share a scale.
pub const BLOCK: usize = 32;
/// Matrix rows that are multiplied together, one in each vector lane.
pub const LANES: usize = 16;
/// Runs of four numbers in a block. A lane multiplies a run at a time.
const QUADS: usize = BLOCK / 4;

/// One block of each of `LANES` matrix rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Tile {
    pub quads: [[[i8; 4]; LANES]; QUADS],
    pub scales: [f32; LANES],
}

/// One block of a vector.
#[derive(Clone, Copy)]
pub struct Block {
    /// From -127 to 127.
    pub quads: [[i8; 4]; QUADS],
    pub scale: f32,
    pub sum: i32,
}

impl Block {
    #[inline(always)]
    pub fn quantise(numbers: &[f32; BLOCK]) -> Self {
        // Magnitudes are ordered like their bits, and an integer maximum vectorises.
        let largest =
            f32::from_bits(numbers.iter().fold(0, |largest, number| number.abs().to_bits().max(largest)));
        let factor = 127.0 / largest.max(1e-30);
        let mut block = Self { quads: [[0; 4]; QUADS], scale: largest / 127.0, sum: 0 };
        for (level, number) in block.quads.as_flattened_mut().iter_mut().zip(numbers) {
            *level = (number * factor + ROUNDER).to_bits() as i8;
            block.sum += i32::from(*level);
        }
        block
    }
}

/// The products of `LANES` rows with `N` vectors, whose blocks are interleaved.
pub fn multiply<const N: usize>(cpu: Cpu, rows: &[Tile], vectors: &[[Block; N]]) -> [[f32; LANES]; N] {
    #[cfg(target_arch = "x86_64")]
    if cpu.has_avx512_vnni() {
        // SAFETY: the processor has the feature.
        return unsafe { x86::multiply_avx512(rows, vectors) };
    } else if cpu.has_avx2() {
        // SAFETY: the processor has the feature.
        return unsafe { x86::multiply_avx2(rows, vectors) };
    }
    cpu.run(|| multiply_portably(rows, vectors))
}

/// Works in floats, which hold these sums exactly and which compilers vectorise on any target.
fn multiply_portably<const N: usize>(rows: &[Tile], vectors: &[[Block; N]]) -> [[f32; LANES]; N] {
    let mut totals = [[0.0; LANES]; N];
    let mut columns = [[0.0; LANES]; BLOCK];
    for (tile, blocks) in rows.iter().zip(vectors) {
        for (quads, four_columns) in tile.quads.iter().zip(columns.as_chunks_mut::<4>().0) {
            for (place, column) in four_columns.iter_mut().enumerate() {
                *column = from_fn(|lane| (word(quads[lane]) << (24 - 8 * place) >> 24) as f32);
            }
        }
        for (total, block) in totals.iter_mut().zip(blocks) {
            let mut sums = [0.0; LANES];
            for (column, &level) in columns.iter().zip(block.quads.as_flattened()) {
                sums = from_fn(|lane| sums[lane] + column[lane] * f32::from(level));
            }
            *total = from_fn(|lane| total[lane] + sums[lane] * (tile.scales[lane] * block.scale));
        }
    }
    totals
}

#[inline(always)]
fn word(quad: [i8; 4]) -> i32 {
    i32::from_le_bytes(quad.map(i8::cast_unsigned))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Block, LANES, Tile, word};

    #[target_feature(enable = "avx512vnni")]
    pub fn multiply_avx512<const N: usize>(rows: &[Tile], vectors: &[[Block; N]]) -> [[f32; LANES]; N] {
        let mut totals = [_mm512_setzero_ps(); N];
        for (tile, blocks) in rows.iter().zip(vectors) {
            // SAFETY: both are plain numbers of the same size, for which any bits are valid.
            let Wide { quads, scales } = unsafe { transmute::<Tile, Wide<__m512i, __m512>>(*tile) };
            // The instruction wants unsigned weights, so 128 is added to each and taken off here.
            let mut sums = [_mm512_setzero_si512(); N];
            for (sum, block) in sums.iter_mut().zip(blocks) {
                *sum = _mm512_set1_epi32(-128 * block.sum);
            }
            for (quad, weights) in quads.into_iter().enumerate() {
                let unsigned = _mm512_xor_si512(weights, _mm512_set1_epi8(i8::MIN));
                for (sum, block) in sums.iter_mut().zip(blocks) {
                    *sum = _mm512_dpbusd_epi32(*sum, unsigned, _mm512_set1_epi32(word(block.quads[quad])));
                }
            }
            for ((total, sum), block) in totals.iter_mut().zip(sums).zip(blocks) {
                let scales = _mm512_mul_ps(scales, _mm512_set1_ps(block.scale));
                *total = _mm512_add_ps(*total, _mm512_mul_ps(_mm512_cvtepi32_ps(sum), scales));
            }
        }
        // SAFETY: both are sixteen floats.
        totals.map(|total| unsafe { transmute::<__m512, [f32; LANES]>(total) })
    }

    #[target_feature(enable = "avx2")]
    pub fn multiply_avx2<const N: usize>(rows: &[Tile], vectors: &[[Block; N]]) -> [[f32; LANES]; N] {
        let mut totals = [[_mm256_setzero_ps(); 2]; N];
        for (tile, blocks) in rows.iter().zip(vectors) {
            // SAFETY: both are plain numbers of the same size, for which any bits are valid.
            let Wide { quads, scales } = unsafe { transmute::<Tile, Wide<[__m256i; 2], [__m256; 2]>>(*tile) };
            for half in 0..2 {
                let mut sums = [_mm256_setzero_si256(); N];
                for (quad, weights) in quads.iter().enumerate() {
                    // The weights' signs move to the input, so that no 16-bit pair sum can saturate.
                    let magnitudes = _mm256_abs_epi8(weights[half]);
                    for (sum, block) in sums.iter_mut().zip(blocks) {
                        let signed =
                            _mm256_sign_epi8(_mm256_set1_epi32(word(block.quads[quad])), weights[half]);
                        let pairs = _mm256_maddubs_epi16(magnitudes, signed);
                        *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                    }
                }
                for ((total, sum), block) in totals.iter_mut().zip(sums).zip(blocks) {
                    let scales = _mm256_mul_ps(scales[half], _mm256_set1_ps(block.scale));
                    total[half] = _mm256_add_ps(total[half], _mm256_mul_ps(_mm256_cvtepi32_ps(sum), scales));
                }
            }
        }
        // SAFETY: both are sixteen floats.
        totals.map(|total| unsafe { transmute::<[__m256; 2], [f32; LANES]>(total) })
    }

    /// A `Tile` as vector registers.
    #[repr(C)]
    struct Wide<Integers, Floats> {
        quads: [Integers; super::QUADS],
        scales: Floats,
    }
}
