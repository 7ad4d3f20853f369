//! Rotary positions, and attention over the keys and values of earlier tokens.

use super::math::softmax;

/// Numbers summed side by side: enough independent vectors to keep a core busy.
const SPAN: usize = 64;
type Span = [f32; SPAN];

/// The rotation that marks one position.
pub struct Rotation(Vec<(f32, f32)>);

impl Rotation {
    pub fn new(position: usize, head_size: usize, theta: f32) -> Self {
        let angle = |pair| position as f32 / theta.powf(2.0 * pair as f32 / head_size as f32);
        Self((0..head_size / 2).map(|pair| angle(pair).sin_cos()).collect())
    }

    /// Turns each of the heads that lie end to end, pairing a head's first half with its second.
    pub fn apply(&self, heads: &mut [f32]) {
        for head in heads.chunks_mut(2 * self.0.len()) {
            let (firsts, seconds) = head.split_at_mut(self.0.len());
            for ((first, second), (sin, cos)) in firsts.iter_mut().zip(seconds).zip(&self.0) {
                (*first, *second) = (*first * cos - *second * sin, *second * cos + *first * sin);
            }
        }
    }
}

/// The keys and values of one head in one layer, laid out so that both uses are weighted sums of spans.
#[derive(Clone, Default)]
pub struct HeadMemory {
    /// For each run of `SPAN` positions, a span per dimension.
    keys: Vec<Span>,
    /// For each run of `SPAN` dimensions, a span per position.
    values: Vec<Vec<Span>>,
}

impl HeadMemory {
    /// Remembers a position, and forgets any later ones.
    pub fn write(&mut self, position: usize, key: &[f32], value: &[f32]) {
        let run_start = position / SPAN * key.len();
        self.keys.resize(run_start + key.len(), [0.0; SPAN]);
        for (span, &number) in self.keys[run_start..].iter_mut().zip(key) {
            span[position % SPAN] = number;
        }
        self.values.resize(value.len().div_ceil(SPAN), Vec::new());
        for (spans, numbers) in self.values.iter_mut().zip(value.chunks(SPAN)) {
            spans.resize(position + 1, [0.0; SPAN]);
            spans[position][..numbers.len()].copy_from_slice(numbers);
        }
    }

    /// Replaces a query with its mix of the values up to and including `position`.
    #[inline(always)]
    pub fn attend(&self, position: usize, query: &mut [f32], scores: &mut Vec<f32>) {
        let scale = (query.len() as f32).sqrt().recip();
        query.iter_mut().for_each(|number| *number *= scale);
        scores.clear();
        for run in self.keys.chunks(query.len()).take(position / SPAN + 1) {
            scores.extend_from_slice(&weighted_sum(query, run));
        }
        scores.truncate(position + 1);
        softmax(scores);
        for (mix, spans) in query.chunks_mut(SPAN).zip(&self.values) {
            mix.copy_from_slice(&weighted_sum(scores, spans)[..mix.len()]);
        }
    }
}

#[inline(always)]
fn weighted_sum(weights: &[f32], spans: &[Span]) -> Span {
    let mut sums = [0.0; SPAN];
    for (weight, span) in weights.iter().zip(spans) {
        for (sum, number) in sums.iter_mut().zip(span) {
            *sum += weight * number;
        }
    }
    sums
}
