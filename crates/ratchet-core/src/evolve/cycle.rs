//! One cycle: observe, see to the fix on probation, target, propose, gate and apply.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::events::EvolveEvent;
use super::failures::{self, FailureGroup, FailureState};
use super::fix::{Fix, FixGate, FixResult, FixWait, GateVerdict};
use super::sources::Sources;
use super::target::{self, Signals, Target};
use super::workshop::Workshop;
use super::{ledger, observe, probation, prompt, reload, statistics};
use crate::driver::{Loop, Step};
use crate::host::{Cancel, crash_point};
use crate::types::LoopKind;
use crate::{Error, Project, Result, edit, memory, scores, text};

/// With this many fixes waiting for a person, no more are paid for.
const MOST_WAITING: usize = 10;
/// A failure with no place in the source becomes a task once it has been seen this often.
const PERSISTENT: u64 = 20;
/// While this many failures in the backlog still show, none joins them that no fix was tried for.
const MOST_TASKS: u32 = 20;
const INSTINCT_TOKENS: u32 = 500;

#[derive(Debug, Clone, Copy, Default)]
pub struct EvolveOptions {
    /// None runs until it is stopped.
    pub cycles: Option<u64>,
    /// None takes `evolve.interval`.
    pub interval: Option<Duration>,
}

/// What a run came to.
#[derive(Debug, Clone, Default, Serialize)]
pub struct EvolveReport {
    pub cycles: u64,
    /// Why the last cycle did no more.
    pub note: String,
    /// The fixes that were made or changed, as they are now.
    pub fixes: Vec<Fix>,
}

pub struct EvolveLoop {
    shop: Workshop,
    options: EvolveOptions,
    started: Timestamp,
    cycles: u64,
    note: String,
}

impl EvolveLoop {
    pub fn new(project: &Project, options: EvolveOptions) -> Result<Self> {
        Ok(Self { shop: open(project)?, options, started: project.now(), cycles: 0, note: String::new() })
    }

    pub fn report(&self) -> Result<EvolveReport> {
        let fixes = self.shop.project.store.read(|db| ledger::changed_since(db, self.started))?;
        Ok(EvolveReport { cycles: self.cycles, note: self.note.clone(), fixes })
    }
}

fn open(project: &Project) -> Result<Workshop> {
    let settings = &project.settings.evolve;
    if !settings.is_configured() {
        return Err(Error::invalid("evolve has no log to read")
            .with_hint("set `logs = [\"app.log\"]` or `dream` under [evolve] in ratchet.toml"));
    }
    let shop = Workshop::open(project)?;
    shop.repo.require_ready()?;
    if settings.model.is_some() {
        shop.model()?;
    }
    shop.reviewers()?;
    Ok(shop)
}

impl Loop for EvolveLoop {
    const KIND: LoopKind = LoopKind::Evolve;

    fn step(&mut self, _now: Timestamp, cancel: &Cancel) -> Result<Step> {
        self.note = self.shop.exclusively(cancel, |shop| shop.cycle(cancel))?;
        self.cycles += 1;
        if self.options.cycles.is_some_and(|wanted| self.cycles >= wanted) {
            return Ok(Step::Done);
        }
        let project = &self.shop.project;
        let when =
            project.host.clock.after(self.options.interval.unwrap_or(project.settings.evolve.interval.0));
        Ok(Step::WakeAt { when, why: self.note.clone() })
    }
}

/// Proposes and gates one fix for what the next cycle would read. Only the spend is stored.
pub fn dry_run(project: &Project, cancel: &Cancel) -> Result<EvolveReport> {
    let shop = open(project)?;
    let (mut open, cycle) = project.store.read(|db| Ok((failures::open(db)?, observe::cycles(db)? + 1)))?;
    let seen = observe::peek(project, cancel)?.failures;
    let mut api = project.store.read(|db| failures::recent_api_failures(db, project.now()))?;
    for failure in seen {
        api = (
            api.0 + u64::from(failure.kind == crate::logs::FailureKind::Api) * failure.count,
            api.1 + failure.count,
        );
        if project.store.read(|db| failures::find(db, &failure.fingerprint))?.is_none() {
            open.push(FailureGroup::unrecorded(failure, project.now()));
        }
    }
    shop.locate(&mut open)?;
    let mut report = EvolveReport { cycles: 1, note: idle_note(&open), fixes: Vec::new() };
    if let Some(target) = shop.choose(&open, cycle, api)? {
        report.note = format!("the target is {}: {}", target.file, target.why);
        let sources = shop.sources()?;
        if let Proposed::Fix(mut fix, ..) = shop.propose(&target, &sources, cancel)? {
            "dry-run".clone_into(&mut fix.id);
            shop.run_gates(&mut fix, &sources.tip, cancel)?;
            if fix.waits_for == Some(FixWait::Turn) {
                "it has passed its gates, and would be applied".clone_into(&mut fix.reason);
            }
            report.fixes.push(*fix);
        }
    }
    Ok(report)
}

fn idle_note(open: &[FailureGroup]) -> String {
    match open.len() {
        0 => "no failure to mend".to_owned(),
        count => {
            format!("{} with no place in the source that a fix may change", text::count(count, "failure"))
        }
    }
}

enum Proposed {
    /// With its prompt and the reply.
    Fix(Box<Fix>, String, String),
    /// The model sees no small fix.
    Nothing(String),
}

impl Workshop {
    /// Returns why it did no more.
    fn cycle(&self, cancel: &Cancel) -> Result<String> {
        let (project, store) = (&self.project, &self.project.store);
        let cycle = store.write(observe::count_cycle)?;
        // The logs come last, so that an old process which ends during a long dream is still known for old.
        observe::dream(project, cancel)?;
        observe::catch_up(project, cancel)?;
        if let Some(mut fix) = probation::review(project)? {
            let Some(why) = fix.probation.as_ref().and_then(|probation| probation.condemned.clone()) else {
                return Ok(format!("{} is {}", fix.id, fix.reason));
            };
            self.revert(&mut fix, &why, cancel)?;
            return Ok(format!("{} is {}: {}", fix.id, fix.result, fix.reason));
        }
        if reload::is_due(project)? {
            return Err(Error::invalid("evolve.reload keeps failing, so no fix could be put to work")
                .with_hint("see `ratchet log` for what it said, and mend it in ratchet.toml"));
        }
        let waiting = store.read(|db| ledger::with_result(db, FixResult::Waiting))?;
        let crowded = waiting.len() >= MOST_WAITING;
        for mut fix in waiting.into_iter().filter(|fix| fix.waits_for != Some(FixWait::Person)) {
            self.advance(&mut fix, cancel)?;
            if fix.result == FixResult::Applied {
                return Ok(format!("{} is on probation", fix.id));
            }
        }
        if crowded { Ok(format!("{MOST_WAITING} fixes are waiting")) } else { self.mend(cycle, cancel) }
    }

    fn mend(&self, cycle: u64, cancel: &Cancel) -> Result<String> {
        let store = &self.project.store;
        let mut open = store.read(failures::open)?;
        if open.is_empty() {
            let missing = observe::missing_logs(&self.project, &self.project.settings.evolve.logs)?;
            let doubt = missing.first().map(|log| format!("no file matches {log}"));
            let doubt = doubt.or(observe::blind_spot(&self.project)?).map(|doubt| format!(", but {doubt}"));
            return Ok(idle_note(&open) + &doubt.unwrap_or_default());
        }
        if self.locate(&mut open)? {
            store.write(|tx| open.iter().try_for_each(|group| failures::set_places(tx, group)))?;
        }
        let api = store.read(|db| failures::recent_api_failures(db, self.project.now()))?;
        let Some(target) = self.choose(&open, cycle, api)? else {
            return self.give_up_on_unmendable(&open, cancel);
        };
        let (group, fingerprint) = (target.group, &target.group.failure.fingerprint);
        store.emit(&EvolveEvent::TargetChosen {
            file: target.file.clone(),
            fingerprint: fingerprint.clone(),
            why: target.why.clone(),
        })?;
        let settings = &self.project.settings.evolve;
        let (mut rejections, mut tried) = (group.rejections, 0);
        while rejections < settings.max_attempts.get() {
            if tried == settings.candidates.get() {
                return Ok(format!("{} for {} rejected", text::count(tried, "candidate"), target.file));
            }
            let (mut fix, question, reply) = match self.propose(&target, &self.sources()?, cancel)? {
                Proposed::Fix(fix, question, reply) => (*fix, question, reply),
                Proposed::Nothing(why) => {
                    return self.give_up(group, &format!("the model sees no small fix: {why}"), cancel);
                }
            };
            self.enter(&mut fix, &question, &reply, cancel)?;
            if fix.result != FixResult::Rejected {
                return Ok(format!("{} is {}", fix.id, fix.result));
            }
            (rejections, tried) = (rejections + 1, tried + 1);
        }
        self.give_up(group, &format!("{rejections} small fixes did not mend it"), cancel)
    }

    fn give_up(&self, group: &FailureGroup, why: &str, cancel: &Cancel) -> Result<String> {
        self.hand_over(group, why, cancel)?;
        Ok("a failure went to the backlog".to_owned())
    }

    /// One a cycle and few at a time, so that a noisy log cannot flood the backlog.
    fn give_up_on_unmendable(&self, open: &[FailureGroup], cancel: &Cancel) -> Result<String> {
        use crate::logs::FailureKind::{Crash, Error, Test};
        if self.project.store.read(|db| failures::lately_in_backlog(db, self.project.now()))? >= MOST_TASKS {
            return Ok(idle_note(open));
        }
        for group in open.iter().filter(|group| group.state == FailureState::Open) {
            if let Some((place, Err(refusal))) =
                group.places().first().map(|place| (place, self.paths.check(&place.file)))
            {
                let mut fix = Fix::draft(
                    &group.failure,
                    "ratchet",
                    "it is the file that the failure implicates",
                    self.project.now(),
                );
                (fix.file, fix.description) =
                    (place.file.clone(), format!("Mend {}", group.failure.headline));
                fix.note(FixGate::Policy.gives(GateVerdict::Failed, &refusal.why));
                self.project.store.write(|tx| ledger::add(tx, &mut fix, "", ""))?;
                return self.give_up(group, &refusal.why, cancel);
            }
            if group.failure.count >= PERSISTENT && matches!(group.failure.kind, Crash | Error | Test) {
                return self.give_up(group, "it could not be traced to a file", cancel);
            }
        }
        Ok(idle_note(open))
    }

    /// Finds the places of those that have none yet. Returns whether there were any such.
    fn locate(&self, open: &mut [FailureGroup]) -> Result<bool> {
        let mut new: Vec<_> = open.iter_mut().filter(|group| group.places.is_none()).collect();
        if !new.is_empty() {
            let places =
                self.sources()?.locate(&new.iter().map(|group| &group.failure).collect::<Vec<_>>())?;
            new.iter_mut().zip(places).for_each(|(group, places)| group.places = Some(places));
        }
        Ok(!new.is_empty())
    }

    fn choose<'a>(
        &self,
        open: &'a [FailureGroup],
        cycle: u64,
        api_failures: (u64, u64),
    ) -> Result<Option<Target<'a>>> {
        let settings = &self.project.settings.evolve;
        let recent = scores::baseline(&self.project, statistics::BASELINE + statistics::LOOKS[0] as u32)?;
        let falling = statistics::downward_trend(&recent);
        let files = |globs: &[String], needed: bool| -> Result<Vec<String>> {
            let mut files =
                if needed && !globs.is_empty() { self.sources()?.matching(globs)? } else { Vec::new() };
            files.retain(|file| self.paths.check(file).is_ok());
            Ok(files)
        };
        let signals = Signals {
            cycle,
            main_loop: files(&settings.main_loop, falling.is_some())?,
            router: files(&settings.router, target::api_failures_are_high(api_failures))?,
            falling,
            api_failures,
        };
        Ok(target::choose(open, &signals, &self.paths))
    }

    fn propose(&self, target: &Target<'_>, sources: &Sources, cancel: &Cancel) -> Result<Proposed> {
        let (model, Target { group, file, why }) = (self.model()?, target);
        // Without a sandbox nothing could be proven, so nothing is paid for.
        self.sandbox()?;
        let mut refused =
            self.project.store.read(|db| ledger::for_failure(db, &group.failure.fingerprint))?;
        refused.retain(|fix| matches!(fix.result, FixResult::Rejected | FixResult::Reverted));
        let mut fix = Fix::draft(&group.failure, model.name(), why, self.project.now());
        let short = if model.is_embedded() {
            prompt::for_small_model(group, file, sources, refused.len())?
        } else {
            None
        };
        let request = match short {
            Some(request) => request,
            None => {
                let recalled = memory::recall(
                    &self.project,
                    &format!("{} {file}", group.failure.headline),
                    INSTINCT_TOKENS,
                )?;
                fix.instincts = recalled.ids();
                prompt::for_fix(group, file, sources, &refused, &recalled.render())?
            }
        };
        let reply = model.ask(&request, &self.meter, cancel)?.text;
        if let Some(why) = prompt::gave_up(&reply) {
            return Ok(Proposed::Nothing(why));
        }
        self.draft(&mut fix, edit::parse(&reply), &prompt::shown(group, file), sources)?;
        Ok(Proposed::Fix(Box::new(fix), format!("{}\n\n{}", request.system, request.turns[0].text), reply))
    }

    /// Records a drafted fix, so that a kill from here on loses nothing, and takes it as far as it can go.
    pub(super) fn enter(&self, fix: &mut Fix, prompt: &str, reply: &str, cancel: &Cancel) -> Result<()> {
        self.project.store.write(|tx| ledger::add(tx, fix, prompt, reply))?;
        crash_point("evolve.proposed");
        self.advance(fix, cancel)
    }
}
