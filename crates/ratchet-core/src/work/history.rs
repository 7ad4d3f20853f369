//! What this project's recorded outcomes say about the next attempt.

use std::collections::BTreeMap;

use rusqlite::Connection;
use serde::Serialize;
use utoipa::ToSchema;

use super::attempts::Failure;
use crate::Result;
use crate::types::Proof;

/// Older attempts say little about today's agent, and leaving them out keeps the cost constant.
const RECENT: u32 = 200;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Tally {
    pub landed: u32,
    pub decided: u32,
}

impl Tally {
    /// The chance that the next one lands, by Laplace's rule: one half when nothing is known.
    pub fn chance(self) -> f64 {
        f64::from(self.landed + 1) / f64::from(self.decided + 2)
    }

    fn add(&mut self, landed: bool) {
        self.landed += u32::from(landed);
        self.decided += 1;
    }
}

/// The patterns in the most recent attempts that had a result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
pub struct History {
    pub first_attempts: Tally,
    pub retries: Tally,
    pub by_agent: BTreeMap<String, Tally>,
    pub failures: BTreeMap<Failure, u32>,
    pub proofs: BTreeMap<Proof, u32>,
    pub mean_seconds: Option<f64>,
    /// Over the attempts whose cost is known.
    pub mean_cost_usd: Option<f64>,
}

impl History {
    pub fn read(db: &Connection) -> Result<Self> {
        let mut query = db.prepare_cached(
            "SELECT state = 'landed', number, agent, failure, proof,
                iif(worker IS NULL, NULL, ended - started), details ->> 'cost_usd'
             FROM attempts WHERE +state IN ('landed', 'failed', 'undone') ORDER BY id DESC LIMIT ?",
        )?;
        let (mut history, mut seconds, mut costs) = (Self::default(), Vec::new(), Vec::new());
        let mut rows = query.query([RECENT])?;
        while let Some(row) = rows.next()? {
            let landed: bool = row.get(0)?;
            if row.get::<_, u32>(1)? == 1 { &mut history.first_attempts } else { &mut history.retries }
                .add(landed);
            history.by_agent.entry(row.get(2)?).or_default().add(landed);
            match (row.get(3)?, row.get(4)?) {
                (Some(failure), _) => *history.failures.entry(failure).or_default() += 1,
                (None, Some(proof)) if landed => *history.proofs.entry(proof).or_default() += 1,
                _ => {}
            }
            seconds.extend(row.get::<_, Option<f64>>(5)?.map(|millis| millis.max(0.0) / 1000.0));
            costs.extend(row.get::<_, Option<f64>>(6)?);
        }
        let mean =
            |values: &[f64]| (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64);
        Ok(Self { mean_seconds: mean(&seconds), mean_cost_usd: mean(&costs), ..history })
    }

    /// How many attempts a task takes on average, landed or parked.
    pub fn attempts_per_task(&self, most: u32) -> f64 {
        let second = 1.0 - self.first_attempts.chance();
        let later =
            std::iter::successors(Some(second), |reached| Some(reached * (1.0 - self.retries.chance())));
        1.0 + later.take(most.min(100) as usize - 1).sum::<f64>()
    }
}
