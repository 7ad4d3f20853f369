//! Weight matrices, held in 8 bits because writing a token is bound by the speed of memory.

use rayon::prelude::*;

use super::cpu::Cpu;
use super::kernel::{self, BLOCK, Block, LANES, Tile};

/// Vectors that share one pass over a strip, as far as the registers allow.
const WIDE_GROUP: usize = 8;
const NARROW_GROUP: usize = 4;
/// Less work than this is not worth handing to another thread.
const MIN_STRIPS_PER_JOB: usize = 4;

pub struct Matrix {
    cpu: Cpu,
    rows: usize,
    columns: usize,
    /// Strips of `LANES` rows, one after another. The last is padded with zeros.
    tiles: Vec<Tile>,
}

impl Matrix {
    /// Quantises the rows that `read_row` supplies. `columns` is a multiple of `BLOCK`.
    pub fn new(cpu: Cpu, rows: usize, columns: usize, read_row: impl Fn(usize, &mut [f32]) + Sync) -> Self {
        let mut tiles = vec![Tile::default(); rows.div_ceil(LANES) * columns / BLOCK];
        tiles.par_chunks_mut(columns / BLOCK).enumerate().for_each(|(index, strip)| {
            let mut numbers = vec![0.0; columns];
            for (lane, row) in (index * LANES..rows).take(LANES).enumerate() {
                read_row(row, &mut numbers);
                for (tile, block) in strip.iter_mut().zip(quantise(cpu, &numbers)) {
                    tile.scales[lane] = block.scale;
                    tile.quads.iter_mut().zip(block.quads).for_each(|(quads, quad)| quads[lane] = quad);
                }
            }
        });
        Self { cpu, rows, columns, tiles }
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        let (length, lane) = (self.columns / BLOCK, row % LANES);
        self.tiles[row / LANES * length..][..length].iter().flat_map(move |tile| {
            tile.quads
                .iter()
                .flat_map(move |quads| quads[lane].map(|level| f32::from(level) * tile.scales[lane]))
        })
    }

    /// Multiplies each of the vectors that lie end to end in `vectors`, and lays out the results alike.
    pub fn apply(&self, vectors: &[f32]) -> Vec<f32> {
        let (count, length) = (vectors.len() / self.columns, self.columns / BLOCK);
        let blocks = quantise(self.cpu, vectors);
        let mut rest = blocks.as_slice();
        let wide = interleave::<WIDE_GROUP>(&mut rest, length);
        let narrow = interleave::<NARROW_GROUP>(&mut rest, length);
        let single = interleave::<1>(&mut rest, length);

        let mut by_strip = vec![[0.0; LANES]; self.rows.div_ceil(LANES) * count];
        let jobs = by_strip.par_chunks_mut(count).zip(self.tiles.par_chunks(length));
        jobs.with_min_len(MIN_STRIPS_PER_JOB).for_each(|(products, strip)| {
            let products = self.fill(products, strip, &wide);
            let products = self.fill(products, strip, &narrow);
            self.fill(products, strip, &single);
        });

        let mut results = Vec::with_capacity(count * self.rows + LANES);
        for vector in 0..count {
            by_strip[vector..].iter().step_by(count).for_each(|lanes| results.extend_from_slice(lanes));
            results.truncate((vector + 1) * self.rows);
        }
        results
    }

    /// Writes the strip's product with each group to the start of `products`, and returns the rest.
    fn fill<'a, const N: usize>(
        &self,
        products: &'a mut [[f32; LANES]],
        strip: &[Tile],
        groups: &[[Block; N]],
    ) -> &'a mut [[f32; LANES]] {
        let (filled, rest) = products.split_at_mut(groups.len() / strip.len() * N);
        for (products, group) in filled.as_chunks_mut().0.iter_mut().zip(groups.chunks(strip.len())) {
            *products = kernel::multiply(self.cpu, strip, group);
        }
        rest
    }
}

fn quantise(cpu: Cpu, numbers: &[f32]) -> Vec<Block> {
    let mut blocks = Vec::with_capacity(numbers.len() / BLOCK);
    cpu.run(
        #[inline(always)]
        || {
            for numbers in numbers.as_chunks().0 {
                blocks.push(Block::quantise(numbers));
            }
        },
    );
    blocks
}

/// Takes as many whole groups of `N` vectors as there are, and interleaves each group's blocks.
fn interleave<const N: usize>(vectors: &mut &[Block], length: usize) -> Vec<[Block; N]> {
    let groups = vectors.chunks_exact(N * length);
    *vectors = groups.remainder();
    groups
        .flat_map(|group| {
            (0..length).map(move |block| std::array::from_fn(|vector| group[vector * length + block]))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: usize = 37;
    const COLUMNS: usize = 96;

    fn matrix(cpu: Cpu, weights: &[f32]) -> Matrix {
        Matrix::new(cpu, ROWS, COLUMNS, |row, numbers| {
            numbers.copy_from_slice(&weights[row * COLUMNS..][..COLUMNS])
        })
    }

    fn random_rows(count: usize, seed: u64) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut numbers: Vec<f32> = (0..count * COLUMNS).map(|_| random.f32() * 2.0 - 1.0).collect();
        // The extremes, where a narrow sum would saturate or a scale divide by zero.
        for (block, extreme) in numbers.chunks_mut(BLOCK).zip([1.0, -1.0, 0.0]) {
            block.fill(extreme);
        }
        numbers
    }

    #[test]
    fn products_are_close_to_those_in_floats() {
        let (weights, vectors) = (random_rows(ROWS, 1), random_rows(15, 2));
        let products = matrix(Cpu::best(), &weights).apply(&vectors);
        assert_eq!(products.len(), 15 * ROWS);
        for (vector, products) in vectors.chunks(COLUMNS).zip(products.chunks(ROWS)) {
            for (row, product) in weights.chunks(COLUMNS).zip(products) {
                let exact: f32 = row.iter().zip(vector).map(|(weight, number)| weight * number).sum();
                assert!((product - exact).abs() < 0.08, "{product} for {exact}");
            }
        }
    }

    #[test]
    fn every_instruction_set_and_batch_size_gives_the_same_bits() {
        let (weights, vectors) = (random_rows(ROWS, 3), random_rows(21, 4));
        let portable = matrix(Cpu::all().next().unwrap(), &weights);
        let expected: Vec<f32> = vectors.chunks(COLUMNS).flat_map(|vector| portable.apply(vector)).collect();
        for cpu in Cpu::all() {
            for count in 1..=21 {
                assert_eq!(
                    matrix(cpu, &weights).apply(&vectors[..count * COLUMNS]),
                    expected[..count * ROWS],
                    "{cpu:?}"
                );
            }
        }
    }
}
