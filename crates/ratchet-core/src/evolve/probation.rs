//! Watches the one fix that has just landed, and decides in code whether it stays.

use jiff::{SignedDuration, Timestamp};

use super::failures::{self, FailureState};
use super::fix::{Fix, FixResult, Probation};
use super::policy::Patch;
use super::runners::{self, Runner};
use super::statistics::{self, BASELINE, Comparison, LOOKS, Outcome};
use super::{ledger, observe};
use crate::config::evolve::EvolveSettings;
use crate::git::Target;
use crate::logs::{Failure, FailureKind, Frame, Origin};
use crate::store::{self, Tx};
use crate::{Project, Result, scores, text};

const LAST_LOOK: &str = "evolve.last_look";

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
    let baseline = scores::baseline(project, BASELINE)?;
    let old_processes = runners::find(&project.root, &fix.failure, &observe::log_files(project)?);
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
        scores_after: scores::latest(project, 1)?.pop().map_or(0, |score| score.id),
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
pub(super) fn settle(tx: &Tx<'_>, settings: &EvolveSettings) -> Result<()> {
    let Some(mut fix) = ledger::on_probation(tx)? else { return Ok(()) };
    if let Some(probation) = fix.probation.as_mut().filter(|probation| !probation.settled) {
        probation.settled = true;
        probation.start_counting(tx, settings)?;
        probation.forget_ended();
        if settings.reload.is_some() {
            // A container's new process has the id of its old one.
            probation.old_pids = probation.old_processes.iter().map(|runner| runner.pid).collect();
        }
    }
    ledger::save(tx, &fix)
}

fn later(time: Timestamp, by: impl Into<jiff::TimestampArithmetic>) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

impl Probation {
    /// Only the scores and the time from here on are the new code's.
    fn start_counting(&mut self, tx: &Tx<'_>, settings: &EvolveSettings) -> Result<()> {
        (self.scores_after, self.scores) = (scores::newest_id(tx)?, Vec::new());
        self.deadline = later(tx.now, settings.probation.0);
        tx.set_state(LAST_LOOK, &tx.now)
    }

    /// Moves the deadline by the time since the last look that nobody watched: the clock jumped, or the machine was off.
    fn skip_unwatched(&mut self, tx: &Tx<'_>, settings: &EvolveSettings) -> Result<()> {
        let gap = tx.now.duration_since(store::state(tx, LAST_LOOK)?.unwrap_or(tx.now));
        let longest = settings.interval.0.saturating_mul(2).max(settings.probation.0 / 4);
        let watched = gap.clamp(SignedDuration::ZERO, longest.try_into().unwrap_or(SignedDuration::MAX));
        self.deadline = later(self.deadline, gap - watched);
        tx.set_state(LAST_LOOK, &tx.now)
    }

    fn is_from_old_code(&self, origin: &Origin) -> bool {
        origin.quoted.iter().any(|line| self.old_lines.contains(line))
            || origin.pid.map_or(!self.old_processes.is_empty(), |pid| self.old_pids.contains(&pid))
    }

    fn new_code_shows(&self, failure: &Failure, writer: Writer) -> bool {
        writer == Writer::Dream || failure.origins.iter().any(|origin| !self.is_from_old_code(origin))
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
        let is_new = |frame: &Frame| {
            !frame.is_library()
                && fix.file.rsplit('/').next() == Some(frame.file_name())
                && probation.new_lines.contains(&frame.line)
        };
        failure.kind == FailureKind::Crash && failure.frames.iter().any(is_new)
    };
    let mut charge = None;
    // Until the reload has ended the old failure is expected, and a new one may be the service failing to start.
    let reloading = !probation.settled && writer == Writer::Service;
    for failure in seen.iter().filter(|failure| reloading || probation.new_code_shows(failure, writer)) {
        if failure.fingerprint == fix.failure.fingerprint {
            if !reloading {
                charge = Some(format!("the same failure goes on in the new code: {}", failure.headline));
            }
        } else if in_new_lines(failure)
            && failures::find(tx, &failure.fingerprint)?
                .is_some_and(|group| group.first_seen >= probation.started.min(tx.now))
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
    let (settings, blind_spot) = (&project.settings.evolve, observe::blind_spot(project)?);
    project.store.write(|tx| {
        let Some(mut fix) = ledger::on_probation(tx)? else { return Ok(None) };
        let Some(probation) = &mut fix.probation else { return Ok(None) };
        if !probation.settled {
            probation.condemned.get_or_insert_with(|| "evolve.reload failed twice after it".to_owned());
        }
        probation.skip_unwatched(tx, settings)?;
        if let Some(last) = since.last()
            && since.len() > probation.scores.len()
            && !probation.baseline.is_empty()
        {
            probation.deadline = probation.deadline.max(later(last.at.min(tx.now), settings.probation.0));
        }
        probation.scores = since;
        let old_code_ran = !probation.old_processes.is_empty();
        probation.forget_ended();
        if old_code_ran && probation.old_processes.is_empty() {
            probation.start_counting(tx, settings)?;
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
            _ if overdue => match &blind_spot {
                Some(why) => fix.reason = format!("on probation until its log can be read: {why}"),
                None => fix.set(FixResult::Kept, "the log did not show the failure again by the deadline"),
            },
            _ => fix.reason = format!("on probation, with {} so far", text::count(since.len(), "score")),
        }
        ledger::save(tx, &fix)?;
        Ok((fix.result == FixResult::Applied).then_some(fix))
    })
}
