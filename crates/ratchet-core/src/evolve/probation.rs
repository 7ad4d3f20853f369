//! Watches the one fix that has just landed, and decides in code whether it stays.

use super::failures::{self, FailureState};
use super::fix::{Fix, FixResult, Probation};
use super::ledger;
use super::policy::Patch;
use super::runners::{self, Runner};
use super::statistics::{self, BASELINE, Comparison, LOOKS, Outcome};
use crate::git::Target;
use crate::logs::{Failure, FailureKind, Origin};
use crate::store::Tx;
use crate::{Project, Result, scores, text};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writer {
    /// It may be a process from before the fix.
    Service,
    /// It was started just now.
    Dream,
}

/// The state of things just before a fix lands.
pub(super) fn begin(project: &Project, fix: &Fix, patch: &Patch, target: &Target) -> Result<Probation> {
    let settings = &project.settings.evolve;
    let baseline = scores::latest(project, BASELINE)?;
    let logs: Vec<_> =
        settings.logs.iter().filter_map(|log| project.root.join(log).canonicalize().ok()).collect();
    let old_processes = runners::find(&project.root, &fix.failure, &logs);
    let logged_pid =
        project.store.read(|db| failures::find(db, &fix.failure.fingerprint))?.and_then(|group| group.pid);
    let lines = patch.lines();
    let only_old = lines
        .removed
        .iter()
        .map(|line| line.trim())
        .filter(|old| !patch.after.lines().any(|new| new.trim() == *old));
    Ok(Probation {
        started: project.now(),
        deadline: project.host.clock.after(settings.probation.0),
        branch: match target {
            Target::Branch(name) => Some(name.clone()),
            Target::Detached => None,
        },
        scores_after: baseline.last().map_or(0, |score| score.id),
        baseline,
        scores: Vec::new(),
        settled: false,
        old_pids: old_processes.iter().map(|runner| runner.pid).chain(logged_pid).collect(),
        old_processes,
        old_lines: only_old.map(|line| crate::redact::redact(line).into_owned()).collect(),
        new_lines: lines.added.iter().map(|(number, _)| *number).collect(),
        condemned: None,
    })
}

/// Starts the watch proper, once all that the old code logged has been read.
pub(super) fn settle(project: &Project, reloaded: bool) -> Result<()> {
    let newest = scores::latest(project, 1)?.pop().map_or(0, |score| score.id);
    project.store.write(|tx| {
        let Some(mut fix) = ledger::on_probation(tx)? else { return Ok(()) };
        if let Some(probation) = fix.probation.as_mut().filter(|probation| !probation.settled) {
            (probation.settled, probation.scores_after, probation.started) = (true, newest, tx.now);
            probation.old_processes.retain(Runner::is_alive);
            if reloaded {
                // A container's new process has the id of its old one.
                probation.old_pids = probation.old_processes.iter().map(|runner| runner.pid).collect();
            }
        }
        ledger::save(tx, &fix)
    })
}

impl Probation {
    fn is_from_old_code(&self, origin: &Origin) -> bool {
        origin.quoted.iter().any(|line| self.old_lines.contains(line))
            || origin.pid.map_or(!self.old_processes.is_empty(), |pid| self.old_pids.contains(&pid))
    }

    fn new_code_shows(&self, failure: &Failure, writer: Writer) -> bool {
        writer == Writer::Dream
            || self.settled && failure.origins.iter().any(|origin| !self.is_from_old_code(origin))
    }

    /// An old process that has ended can have written nothing after the reading that was just made.
    fn forget_ended(&mut self) {
        self.old_processes.retain(Runner::is_alive);
    }
}

/// Holds one reading's failures against the fix on probation, and against those that were kept.
pub(super) fn weigh(tx: &Tx<'_>, seen: &[Failure], writer: Writer) -> Result<()> {
    for failure in seen {
        if failures::find(tx, &failure.fingerprint)?.is_some_and(|group| group.state == FailureState::Mended)
        {
            let kept =
                ledger::for_failure(tx, &failure.fingerprint)?.into_iter().find_map(|fix| fix.probation);
            let is_back = kept.is_none_or(|mut probation| {
                probation.forget_ended();
                probation.new_code_shows(failure, writer)
            });
            if is_back {
                failures::set_state(tx, &failure.fingerprint, FailureState::Open)?;
            }
        }
    }
    let Some(mut fix) = ledger::on_probation(tx)? else { return Ok(()) };
    let Some(probation) = &mut fix.probation else { return Ok(()) };
    let in_new_lines = |failure: &Failure| {
        let site = failure.site().filter(|site| fix.file.rsplit('/').next() == Some(site.file_name()));
        failure.kind == FailureKind::Crash
            && site.is_some_and(|site| probation.new_lines.contains(&site.line))
    };
    let mut charge = None;
    for failure in seen.iter().filter(|failure| probation.new_code_shows(failure, writer)) {
        if failure.fingerprint == fix.failure.fingerprint {
            charge = Some(format!("the same failure goes on in the new code: {}", failure.headline));
        } else if in_new_lines(failure)
            && failures::find(tx, &failure.fingerprint)?
                .is_some_and(|group| group.first_seen >= probation.started)
        {
            charge = charge.or(Some(format!("its own lines now crash: {}", failure.headline)));
        }
    }
    probation.condemned = probation.condemned.take().or(charge);
    ledger::save(tx, &fix)
}

/// Takes in the new scores and keeps the fix if it has earned that. Returns it if it is still on probation.
pub(super) fn review(project: &Project) -> Result<Option<Fix>> {
    let Some(after) =
        project.store.read(ledger::on_probation)?.and_then(|fix| Some(fix.probation?.scores_after))
    else {
        return Ok(None);
    };
    let since = scores::since(project, after, LOOKS[LOOKS.len() - 1] as u32)?;
    project.store.write(|tx| {
        let Some(mut fix) = ledger::on_probation(tx)? else { return Ok(None) };
        let Some(probation) = &mut fix.probation else { return Ok(None) };
        probation.forget_ended();
        probation.scores = since;
        let patience = project.settings.evolve.probation.0;
        if let Some(last) = probation.scores.last().filter(|_| !probation.baseline.is_empty()) {
            probation.deadline = probation.deadline.max(last.at.saturating_add(patience).unwrap_or(last.at));
        }
        let overdue = tx.now >= probation.deadline;
        let (baseline, since) = statistics::on_one_scale(&probation.baseline, &probation.scores);
        let outcome = match statistics::judge(&baseline, &since) {
            Outcome::Watch if overdue => statistics::judge_finally(&baseline, &since),
            outcome => outcome,
        };
        let told = |seen: Comparison| {
            format!("from {:.2} to {:.2} over {}", seen.before, seen.after, text::count(seen.count, "score"))
        };
        let unrestarted = !probation.old_processes.is_empty();
        match outcome {
            _ if probation.condemned.is_some() => {}
            Outcome::Revert(seen) => {
                probation.condemned = Some(format!("the mean score fell {}", told(seen)))
            }
            // Scores that the old code earned cannot clear the new.
            Outcome::Keep(_) | Outcome::Watch if unrestarted && !overdue => {
                fix.reason =
                    "on probation; a process that runs the old code has not been restarted".to_owned();
            }
            Outcome::Keep(seen) if !unrestarted => {
                fix.set(FixResult::Kept, format!("the mean score went {}", told(seen)))
            }
            _ if unrestarted => {
                fix.set(FixResult::Kept, "on its gates alone: the old process was never restarted")
            }
            _ if overdue => {
                fix.set(FixResult::Kept, "the log did not show the failure again by the deadline")
            }
            _ => fix.reason = format!("on probation, with {} so far", text::count(since.len(), "score")),
        }
        ledger::save(tx, &fix)?;
        Ok((fix.result == FixResult::Applied).then_some(fix))
    })
}
