//! The `[learn]` settings.

use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::Span;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LearnSettings {
    /// The suite to run. When absent, the built-in one.
    pub suite: Option<PathBuf>,
    /// The instruction for cases that have none of their own, such as a table's.
    pub system: Option<String>,
    /// The model under test: a name under `[models]`, an agent CLI, or `local`.
    /// When absent, the only entry under `[models]`, or the one named `main`.
    pub model: Option<String>,
    /// Your own program under test, in place of `model`: the prompt on standard input, the answer on standard output.
    pub command: Option<String>,
    /// The model that explains failures. When absent, `model`.
    pub reflector: Option<String>,
    /// The model that grades `llm-rubric` assertions. When absent, `reflector`.
    pub grader: Option<String>,
    /// The time from the start of one cycle to the start of the next.
    pub interval: Span,
    /// How many cases run at once. When absent, as many as the model allows, or 4 for `command`.
    pub jobs: Option<NonZeroU32>,
    /// The most tokens in an answer. When absent, 2048, or 256 for the embedded model.
    pub max_tokens: Option<NonZeroU32>,
    /// How long `command`, or a command that judges an answer, may run.
    pub timeout: Span,
    /// The tokens that instincts may take up in one prompt.
    pub recall_tokens: u32,
    /// The percentage of cases that are held out, in a suite of 40 or more that marks none itself.
    #[serde(deserialize_with = "percent")]
    pub held_out_percent: u8,
    /// The most cases that one cycle runs. The cases of a larger suite take turns.
    pub cases_per_cycle: NonZeroU32,
    /// The most failed cases that one cycle explains. The others have their turn in later cycles.
    pub reflections_per_cycle: u32,
    /// The most extra runs that one cycle spends on testing instincts.
    pub trials_per_cycle: u32,
    /// The most US dollars that the learn loop may spend in one day (UTC), within `budget.day_usd`.
    #[serde(deserialize_with = "super::budget::amount")]
    pub day_usd: f64,
    /// The sentence model that finds examples where it measures better than words: a Hugging Face name or a
    /// folder. It is downloaded once a suite has 24 examples. Empty for none.
    pub sentence_model: String,
    /// The seed of the built-in suite's variants. When absent, each run draws its own.
    pub seed: Option<u64>,
}

fn percent<'de, D: Deserializer<'de>>(from: D) -> Result<u8, D::Error> {
    match u8::deserialize(from)? {
        percent @ ..100 => Ok(percent),
        percent => Err(D::Error::custom(format!("holding out {percent}% leaves nothing to learn from"))),
    }
}

impl Default for LearnSettings {
    fn default() -> Self {
        Self {
            suite: None,
            system: None,
            model: None,
            command: None,
            reflector: None,
            grader: None,
            interval: Span::minutes(10),
            jobs: None,
            max_tokens: None,
            timeout: Span::minutes(2),
            recall_tokens: 1000,
            held_out_percent: 15,
            cases_per_cycle: NonZeroU32::new(500).expect("not zero"),
            reflections_per_cycle: 24,
            trials_per_cycle: 64,
            day_usd: 5.0,
            sentence_model: "sentence-transformers/all-MiniLM-L6-v2".to_owned(),
            seed: None,
        }
    }
}
