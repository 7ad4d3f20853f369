//! What paired runs have shown about an instinct or a style, and the state that follows from it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Key;
use crate::stats::{MOST_PAIRS, Pair, Tally, Verdict};
use crate::word_enum;

word_enum! {
    #[derive(Default)]
    pub enum State {
        /// In use, and labelled unproven.
        #[default]
        Trial = "trial",
        /// The sequential test found that it helps.
        Proven = "proven",
        /// The sequential test found harm, or no gain. It is no longer used.
        Retired = "retired",
    }
}

impl State {
    #[must_use]
    pub fn after(self, verdict: Verdict) -> Self {
        match (self, verdict) {
            (Self::Retired, _) | (_, Verdict::DoesNotHelp) => Self::Retired,
            (_, Verdict::Helps) => Self::Proven,
            (_, Verdict::Undecided) => self,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Evidence {
    pub pairs: Tally,
    /// The cases behind `pairs`. Lists leave them out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Key>,
}

impl Evidence {
    /// A case counts once: running it again would pass off one fact as many.
    pub fn wants(&self, case: Key) -> bool {
        self.pairs.pairs() < MOST_PAIRS && !self.cases.contains(&case)
    }

    /// Returns whether the pair counted.
    pub fn count(&mut self, case: Key, pair: Pair) -> bool {
        let wanted = self.wants(case);
        if wanted {
            self.cases.push(case);
            self.pairs.add(pair);
        }
        wanted
    }
}
