//! What tokens cost.

use crate::config::budget::{BudgetSettings, Price};
use crate::types::Tokens;

/// When the shipped prices were taken.
pub const PRICES_DATED: &str = "2027-01-02";

/// Dollars per million tokens of input, output, cache reads and five-minute cache writes: the vendors'
/// standard list prices, as collected in LiteLLM 1.115.1 (MIT licence).
const SHIPPED: &[(&str, [f64; 4])] = &[
    ("claude-fable-5", [10.0, 50.0, 1.0, 12.5]),
    ("claude-fable-5-1", [10.0, 50.0, 0.25, 12.5]),
    ("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0]),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125]),
    ("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0]),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5]),
    ("deepseek-chat", [0.28, 0.42, 0.028, 0.28]),
    ("deepseek-flash", [0.3, 1.2, 0.006, 0.3]),
    ("deepseek-reasoner", [0.28, 0.42, 0.028, 0.28]),
    ("deepseek-v4-flash", [0.3, 1.2, 0.006, 0.3]),
    ("deepseek-v4-pro", [1.32, 3.96, 0.044, 1.32]),
    ("gemini-2.5-flash", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-2.5-flash-lite", [0.1, 0.4, 0.01, 0.1]),
    ("gemini-2.5-pro", [1.25, 10.0, 0.125, 1.25]),
    ("gemini-3-flash-preview", [0.5, 3.0, 0.05, 0.5]),
    ("gemini-3.1-flash-lite", [0.25, 1.5, 0.025, 0.25]),
    ("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.5-flash", [1.5, 9.0, 0.15, 1.5]),
    ("gemini-3.5-flash-lite", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-3.6-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.7-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-4-argon", [4.0, 20.0, 0.2, 4.0]),
    ("gemini-4-carbon", [4.0, 20.0, 0.2, 4.0]),
    ("gemini-4-hydrogen", [1.5, 7.5, 0.075, 1.5]),
    ("gemini-4-neon", [3.0, 15.0, 0.15, 3.0]),
    ("gpt-4.1", [2.0, 8.0, 0.5, 2.0]),
    ("gpt-4.1-mini", [0.4, 1.6, 0.1, 0.4]),
    ("gpt-4.1-nano", [0.1, 0.4, 0.025, 0.1]),
    ("gpt-4o", [2.5, 10.0, 1.25, 2.5]),
    ("gpt-4o-mini", [0.15, 0.6, 0.075, 0.15]),
    ("gpt-5", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5-codex", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5-mini", [0.25, 2.0, 0.025, 0.25]),
    ("gpt-5-nano", [0.05, 0.4, 0.005, 0.05]),
    ("gpt-5.1", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.2", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.2-codex", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.3-codex", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.4", [2.5, 15.0, 0.25, 2.5]),
    ("gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75]),
    ("gpt-5.4-nano", [0.2, 1.25, 0.02, 0.2]),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0]),
    ("gpt-5.6", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02, 0.25]),
    ("gpt-5.6-sol", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5]),
    ("gpt-6-astra", [10.0, 50.0, 1.0, 12.5]),
    ("gpt-6-luna", [0.1, 0.5, 0.01, 0.125]),
    ("gpt-6-sol", [2.0, 10.0, 0.2, 2.5]),
    ("gpt-6.1-sol", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25]),
    ("gpt-6.2-astra", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.3-astra", [8.0, 40.0, 0.4, 10.0]),
    ("o3", [2.0, 8.0, 0.5, 2.0]),
    ("o4-mini", [1.1, 4.4, 0.275, 1.1]),
];

impl Price {
    pub const FREE: Self = Self { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

    pub fn cost(&self, tokens: Tokens) -> f64 {
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write, self.cache_write.unwrap_or(self.input)),
        ];
        parts.into_iter().map(|(count, price)| count as f64 * price).sum::<f64>() / 1e6
    }
}

/// The price in the settings, else the shipped one. A model with only a similar name has none.
pub fn price_of(settings: &BudgetSettings, model: &str) -> Option<Price> {
    let family = family(model);
    let set = settings.prices.get(model).or_else(|| settings.prices.get(family));
    set.copied().or_else(|| last_shipped(|name| name == family))
}

/// The shipped price of the newest model whose name starts with `line`.
pub fn latest_price(line: &str) -> Option<Price> {
    last_shipped(|name| name.starts_with(line))
}

fn last_shipped(is_wanted: impl Fn(&str) -> bool) -> Option<Price> {
    let &(_, [input, output, read, write]) = SHIPPED.iter().rfind(|(name, _)| is_wanted(name))?;
    Some(Price { input, output, cache_read: Some(read), cache_write: Some(write) })
}

/// The name without a router's prefix, a context size or a snapshot's date.
fn family(model: &str) -> &str {
    let name = model.rsplit('/').next().unwrap_or(model).trim_end_matches("[1m]");
    let without_date = |length| {
        let (family, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        (date.starts_with("-20") && date.bytes().all(|b| b.is_ascii_digit() || b == b'-')).then_some(family)
    };
    without_date("-20250101".len()).or_else(|| without_date("-2025-01-01".len())).unwrap_or(name)
}
