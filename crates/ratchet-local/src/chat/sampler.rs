//! Choosing the next token.

/// Tokens less likely than this share of the likeliest are never drawn: a small model does not
/// recover from one wild token.
const MIN_SHARE: f32 = 0.05;

pub struct Sampler {
    temperature: f32,
    random: fastrand::Rng,
}

impl Sampler {
    pub fn new(temperature: f32, seed: u64) -> Self {
        Self { temperature, random: fastrand::Rng::with_seed(seed) }
    }

    pub fn pick(&mut self, logits: &[f32]) -> u32 {
        let tokens = || (0..).zip(logits.iter().copied());
        let (likeliest, top) =
            tokens().fold((0, f32::NEG_INFINITY), |best, token| if token.1 > best.1 { token } else { best });
        if self.temperature <= 0.0 {
            return likeliest;
        }
        let floor = top + self.temperature * MIN_SHARE.ln();
        let candidates: Vec<(u32, f32)> = tokens()
            .filter(|&(_, logit)| logit >= floor)
            .map(|(token, logit)| (token, ((logit - top) / self.temperature).exp()))
            .collect();
        let mut left = self.random.f32() * candidates.iter().map(|&(_, weight)| weight).sum::<f32>();
        for (token, weight) in candidates {
            left -= weight;
            if left < 0.0 {
                return token;
            }
        }
        likeliest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_tempered_distribution_without_its_tail() {
        let logits = [0.6f32, 0.01, 0.3].map(|share| 0.5 * share.ln());
        let mut sampler = Sampler::new(0.5, 7);
        let mut counts = [0; 3];
        (0..3000).for_each(|_| counts[sampler.pick(&logits) as usize] += 1);
        assert!((1900..2100).contains(&counts[0]) && counts[1] == 0, "{counts:?}");
    }

    #[test]
    fn a_temperature_that_is_not_positive_takes_the_likeliest() {
        for temperature in [0.0, -1.0, f32::NAN] {
            assert_eq!(Sampler::new(temperature, 1).pick(&[1.0, f32::NAN, 1.1, 1.0]), 2);
        }
    }
}
