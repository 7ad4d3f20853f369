//! What paired runs have shown about an instinct or a style, and the state that follows from it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Key;
use crate::stats::{MOST_PAIRS, Pair, Tally, Verdict};
use crate::{Error, Result, word_enum};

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
    /// A proof lapses once later pairs undo it. Retirement is for good.
    #[must_use]
    pub fn after(self, pairs: &Tally) -> Self {
        match (self, pairs.verdict()) {
            (Self::Retired, _) | (_, Verdict::DoesNotHelp) => Self::Retired,
            (_, Verdict::Helps) => Self::Proven,
            (Self::Proven, Verdict::Undecided) if pairs.upholds_proof() => Self::Proven,
            (_, Verdict::Undecided) => Self::Trial,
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
    /// Refuses what no testing could have gathered.
    pub(super) fn check(&self) -> Result<()> {
        let Self { pairs, cases } = self;
        if pairs.pairs() > MOST_PAIRS
            || cases.len() > MOST_PAIRS as usize
            || pairs.weak_failures > pairs.both_failed
        {
            return Err(Error::invalid(format!(
                "its evidence does not add up to at most {MOST_PAIRS} pairs"
            )));
        }
        Ok(())
    }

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
