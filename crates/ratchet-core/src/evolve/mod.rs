//! The evolve loop: failures in from the logs, small proven fixes out, and back again if quality falls.

mod apply;
mod blacklist;
mod cycle;
mod draft;
mod events;
mod failures;
mod fix;
mod gates;
mod handover;
mod ledger;
mod observe;
mod operations;
mod policy;
mod probation;
mod prompt;
mod reload;
mod reproduce;
mod revert;
mod runners;
mod sources;
mod statistics;
mod syntax;
mod target;
mod workshop;

pub use blacklist::{Blacklisted, blacklist, lift};
pub use cycle::{EvolveLoop, EvolveOptions, EvolveReport, dry_run};
pub use failures::{FailureGroup, FailureState, HourCount, failures};
pub use fix::{Fix, FixDetail, FixGate, FixResult, FixWait, GateResult, GateVerdict, Probation};
use jiff::Timestamp;
pub use ledger::{FIX_PREFIX, history, latest, show, waiting};
pub use observe::{catch_up, missing_logs, read_logs, read_sources};
pub use operations::{EvolveStatus, FixSubmission, approve, status, submit, undo};
pub use sources::SourcePlace;
pub use target::{SuggestedTargets, suggest_targets};

use crate::types::Oid;
use crate::{Project, Result};

/// Forgets finished fixes, quiet failures and old scores. What was refused stays refused.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project.store.write(|tx| {
        ledger::prune(tx, before)?;
        failures::prune(tx, before)?;
        blacklist::prune(tx, before)
    })?;
    crate::scores::prune(project, before)?;
    ledger::write_log(project)
}

/// The commits of fixes that may yet land or be reverted, whose pins must outlive any pruning.
pub fn commits_in_use(project: &Project) -> Result<Vec<Oid>> {
    let mut commits = Vec::new();
    for result in [FixResult::Waiting, FixResult::Applied, FixResult::Kept] {
        let fixes = project.store.read(|db| ledger::with_result(db, result))?;
        commits.extend(fixes.into_iter().filter_map(|fix| fix.commit.or(fix.candidate.map(|it| it.commit))));
    }
    Ok(commits)
}
