//! The sandbox gate: the failure must show before the fix, and not after it.

use super::failures::{self, FailureState};
use super::fix::{Fix, FixGate, GateResult, GateVerdict};
use super::policy::language_of;
use super::prompt;
use super::workshop::Workshop;
use crate::edit::Language;
use crate::host::Cancel;
use crate::logs::{Failure, JOURNALD, Positions, Scanner};
use crate::process::{Ending, Finished, Flow, Job, Profile};
use crate::redact::redact;
use crate::slot::Slot;
use crate::types::Candidate;
use crate::{Result, text};

const LONGEST_SCRIPT: usize = 16 << 10;

/// A way to make the failure show.
#[derive(Clone, Copy)]
pub(super) struct Way<'a> {
    pub name: &'static str,
    pub command: &'a str,
    pub script: &'a str,
}

pub(super) struct Run {
    pub finished: Finished,
    failures: Vec<Failure>,
}

impl Run {
    pub fn shows(&self, failure: &Failure) -> bool {
        self.failures.iter().any(|seen| seen.shows(failure))
    }
}

/// What runs a reproduction from standard input, and the toolchain that it may call.
fn runner(file: &str) -> (&'static str, &'static str) {
    match language_of(file) {
        Ok(Language::Python) | Err(_) => ("python3 -", "python3"),
        Ok(Language::JavaScript | Language::TypeScript | Language::Tsx) => ("node -", "node"),
        Ok(Language::Rust) => ("sh -s", "cargo"),
        Ok(Language::Go) => ("sh -s", "go"),
    }
}

impl Workshop {
    /// Tries `replay`, then the project's tests, then a script from whoever proposed the fix.
    pub(super) fn check_in_sandbox(
        &self,
        slot: &mut Slot,
        fix: &mut Fix,
        candidate: &Candidate,
        cancel: &Cancel,
    ) -> Result<GateResult> {
        let check = self.gate.checks(&candidate.base)?.check.map(|choice| choice.command);
        let mut tried = Vec::new();
        for (name, command) in [("replay", &self.project.settings.evolve.replay), ("the check", &check)] {
            let Some(command) = command else { continue };
            match self.compare(slot, Way { name, command, script: "" }, fix, candidate, cancel)? {
                Ok(result) => return Ok(result),
                Err(miss) => tried.push(miss),
            }
        }
        let command = runner(&fix.file).0;
        if fix.reproduction.is_none() && !fix.approved {
            fix.reproduction = self.ask_for_reproduction(fix, candidate, command, cancel)?;
        }
        if let Some(script) = &fix.reproduction {
            match self.compare(
                slot,
                Way { name: "the reproduction", command, script },
                fix,
                candidate,
                cancel,
            )? {
                Ok(result) => return Ok(result),
                Err(miss) => tried.push(miss),
            }
        }
        let tried = if tried.is_empty() { "evolve.replay is not set".to_owned() } else { tried.join("; ") };
        Ok(FixGate::Sandbox
            .gives(GateVerdict::Undecided, format!("the failure cannot be reproduced offline ({tried})")))
    }

    fn ask_for_reproduction(
        &self,
        fix: &Fix,
        candidate: &Candidate,
        runner: &str,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        let Some(model) =
            self.model().ok().filter(|model| !model.is_embedded() && model.name() == fix.author)
        else {
            return Ok(None);
        };
        let request =
            prompt::for_reproduction(&fix.failure, &fix.file, &self.patch(fix, candidate)?.before, runner);
        let reply = model.ask(&request, &self.meter_for(fix), cancel)?;
        Ok(prompt::code_block(&reply.text)
            .filter(|script| script.len() <= LONGEST_SCRIPT)
            .map(|script| redact(&script).into_owned()))
    }

    /// The verdict, or why this way does not show the failure in the first place.
    fn compare(
        &self,
        slot: &mut Slot,
        way: Way<'_>,
        fix: &Fix,
        candidate: &Candidate,
        cancel: &Cancel,
    ) -> Result<Result<GateResult, String>> {
        let name = way.name;
        let Candidate { base, commit } = candidate;
        self.prepare(slot, base, cancel)?;
        let before = self.run_way(slot, way, &fix.file, cancel)?;
        if !before.shows(&fix.failure) {
            return Ok(Err(format!("{name} does not show it, and {}", before.finished.summary())));
        }
        slot.switch_to(commit)?;
        let after = self.run_way(slot, way, &fix.file, cancel)?;
        // A second bug that the logs know already may stand behind the first.
        let mut fresh = None;
        for failure in after.failures.iter().filter(|failure| !before.shows(failure)) {
            let known = self.project.store.read(|db| failures::find(db, &failure.fingerprint))?;
            if known.is_none_or(|group| matches!(group.state, FailureState::Mended | FailureState::Gone)) {
                fresh = fresh.or(Some(failure));
            }
        }
        let ending = after.finished.ending;
        let ends_badly = match ending {
            Ending::Exited(0) => false,
            Ending::Exited(_) => after.failures.is_empty() || before.finished.success(),
            _ => true,
        };
        let fault = match fresh {
            _ if after.shows(&fix.failure) => format!("{name} still shows the failure"),
            Some(Failure { test: Some(test), headline, .. }) => format!("{test} now fails: {headline}"),
            Some(failure) => format!("{name} now shows another failure: {}", failure.headline),
            None if ends_badly => format!("with the fix, {name} {ending}"),
            None => {
                let proof = format!("{name} shows the failure before the fix and not after it");
                return Ok(Ok(FixGate::Sandbox.gives(GateVerdict::Passed, proof)));
            }
        };
        Ok(Ok(FixGate::Sandbox.gives(
            GateVerdict::Failed,
            format!("{fault}\n{}", text::clip(&redact(&after.finished.output), 2000)),
        )))
    }

    /// Runs it in the slot, and reads both what it prints and what it writes to the project's logs.
    pub(super) fn run_way(&self, slot: &mut Slot, way: Way<'_>, file: &str, cancel: &Cancel) -> Result<Run> {
        let settings = &self.project.settings;
        let logs = self.logs_in_slot();
        let mut positions = Positions::default();
        positions.read_new(slot.dir(), &logs, &mut Scanner::new(None), cancel)?;
        let commands = [&settings.evolve.replay, &settings.check].into_iter().flatten().map(String::as_str);
        let job = Job::shell(way.command, slot.dir())
            .stdin(way.script)
            .timeout(settings.evolve.timeout.0.max(self.gate.check_duration().unwrap_or_default() * 2))
            .only_programs(commands.chain([way.command, runner(file).1]));
        let mut scanner = Scanner::new(None);
        let finished = slot.stream(job, Profile::Strict, cancel, |line| {
            [line.text, "\n"].iter().for_each(|text| scanner.feed(text.as_bytes()));
            Flow::Continue
        })?;
        scanner.end_source();
        positions.read_new(slot.dir(), &logs, &mut scanner, cancel)?;
        Ok(Run { finished, failures: scanner.finish().failures })
    }

    /// The logs that lie inside the project, and so inside a slot too.
    pub(super) fn logs_in_slot(&self) -> Vec<&str> {
        let logs = self.project.settings.evolve.logs.iter().map(String::as_str);
        logs.filter(|log| {
            !log.starts_with(['/', '~']) && !log.starts_with("..") && !log.starts_with(JOURNALD)
        })
        .collect()
    }
}
