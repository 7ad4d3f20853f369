//! The `[budget]` settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    /// The most US dollars that one run may spend. `--max-cost` overrides it.
    #[serde(deserialize_with = "amount")]
    pub run_usd: f64,
    /// The most US dollars that all of the project's loops may spend in one day (UTC).
    #[serde(deserialize_with = "amount")]
    pub day_usd: f64,
    /// The most tokens that one run may spend on models with no known price.
    pub run_tokens: u64,
    /// The most tokens that may be spent in one day on models with no known price.
    pub day_tokens: u64,
    /// Whether a subscription's notional dollars count towards `run_usd` and `day_usd`.
    pub count_notional: bool,
    /// The share of a subscription's weekly quota that is left for you, from 0 to 1.
    #[serde(deserialize_with = "share")]
    pub weekly_reserve: f64,
    /// Whether a subscription may go on into paid overage once its quota is used up.
    pub allow_overage: bool,
    /// Prices by the provider's name for a model. They override the shipped ones.
    pub prices: BTreeMap<String, Price>,
}

impl Default for BudgetSettings {
    fn default() -> Self {
        Self {
            run_usd: 25.0,
            day_usd: 50.0,
            run_tokens: 25_000_000,
            day_tokens: 50_000_000,
            count_notional: true,
            weekly_reserve: 0.2,
            allow_overage: false,
            prices: BTreeMap::new(),
        }
    }
}

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Fresh input.
    #[serde(deserialize_with = "amount")]
    pub input: f64,
    /// Output, reasoning included.
    #[serde(deserialize_with = "amount")]
    pub output: f64,
    /// Input that is read from the prompt cache. When absent, the price of `input`.
    #[serde(default, deserialize_with = "some_amount")]
    pub cache_read: Option<f64>,
    /// Input that is written to the prompt cache. When absent, the price of `input`.
    #[serde(default, deserialize_with = "some_amount")]
    pub cache_write: Option<f64>,
}

fn up_to<'de, D: Deserializer<'de>>(from: D, most: f64, wanted: &str) -> Result<f64, D::Error> {
    let number = f64::deserialize(from)?;
    if (0.0..=most).contains(&number) {
        Ok(number)
    } else {
        Err(D::Error::custom(format!("{number} is not {wanted}")))
    }
}

pub(super) fn amount<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    up_to(from, 1e9, "an amount of dollars from 0 to a billion")
}

fn some_amount<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    amount(from).map(Some)
}

fn share<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    up_to(from, 1.0, "a share from 0 to 1, such as 0.2")
}
