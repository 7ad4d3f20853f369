//! Runs cases side by side.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use super::target::{Target, usual_model};
use super::{CaseResult, judge};
use crate::budget::Meter;
use crate::error::once;
use crate::host::Cancel;
use crate::memory::{Key, Recalled};
use crate::model::Model;
use crate::process::Sandbox;
use crate::suite::{Check, Suite};
use crate::{Error, ErrorKind, Project, Result};

const MOST_JOBS: usize = 64;
/// After this many outages in a row, the remaining cases are not tried.
const OUTAGES_TO_STOP: usize = 8;

/// What a run is busy with, for a front end to show from another thread.
#[derive(Debug, Default)]
pub struct Progress(Mutex<(&'static str, usize, usize)>);

impl Progress {
    /// Such as "running the suite, 12 of 96"; empty when nothing runs.
    pub fn doing(&self) -> String {
        match *self.0.lock().expect("no holder panics") {
            (what, done, total) if done < total => format!("{what}, {done} of {total}"),
            _ => String::new(),
        }
    }
}

pub struct Runner<'a> {
    pub project: &'a Project,
    pub suite: &'a Suite,
    pub meter: Meter,
    pub cancel: &'a Cancel,
    /// The name of what is tested.
    pub target_name: String,
    pub started: Instant,
    target: Target,
    progress: &'a Progress,
    sandbox: OnceLock<Sandbox>,
    grader: OnceLock<Model>,
}

pub struct Run {
    pub results: Vec<CaseResult>,
    /// The error that stopped the run early, or else its first.
    pub trouble: Option<Error>,
    /// Whether an outage or the budget ended it, so that the cases with a score are just its first.
    pub halted: bool,
}

impl<'a> Runner<'a> {
    /// Refuses, before anything is paid for, a suite that could not be judged.
    pub fn new(
        project: &'a Project,
        suite: &'a Suite,
        meter: Meter,
        progress: &'a Progress,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let target = Target::resolve(project)?;
        let (target_name, started) = (target.name(), Instant::now());
        let (sandbox, grader) = Default::default();
        let runner =
            Self { project, suite, meter, cancel, target_name, started, target, progress, sandbox, grader };
        for assertion in suite.cases.iter().flat_map(|case| &case.assertions) {
            match assertion.check {
                Check::Rubric { .. } => _ = runner.grader()?,
                Check::Command(_) | Check::Python(_) => _ = runner.sandbox()?,
                _ => {}
            }
        }
        Ok(runner)
    }

    pub(super) fn sandbox(&self) -> Result<&Sandbox> {
        once(&self.sandbox, || Sandbox::probe(self.project))
    }

    pub(super) fn grader(&self) -> Result<&Model> {
        once(&self.grader, || {
            let named =
                self.project.settings.learn.grader.as_ref().map(|name| Model::resolve(self.project, name));
            named.or_else(|| self.reflector().transpose()).transpose()?.filter(Model::can_review).ok_or_else(
                || {
                    Error::invalid(
                        "`llm-rubric` needs a model to grade with, and the embedded one is too small",
                    )
                    .with_hint("name one in `learn.grader`")
                },
            )
        })
    }

    /// The model that explains failures. A program under test may have none.
    pub fn reflector(&self) -> Result<Option<Model>> {
        let name = self.project.settings.learn.reflector.as_deref().or(usual_model(self.project));
        name.map(|name| Model::resolve(self.project, name)).transpose()
    }

    /// Two outcomes can be compared only where this is the same. The user's program or checks may change at
    /// any time, so with them it never comes twice.
    pub fn conditions(&self) -> Result<Key> {
        let mut assertions = self.suite.cases.iter().flat_map(|case| &case.assertions);
        if matches!(self.target, Target::Program { .. })
            || assertions.any(|assertion| matches!(assertion.check, Check::Command(_)))
        {
            return Ok(Key::of([uuid::Uuid::new_v4()]));
        }
        let (models, learn) = (&self.project.settings.models, &self.project.settings.learn);
        let settings = serde_json::to_string(&(models, learn.max_tokens, &learn.grader, &learn.reflector))?;
        Ok(Key::of([&self.target_name, &settings]))
    }

    /// Makes `count` runs. `plan` gives each one's case, by its place in the suite, and its instincts.
    pub fn run(
        &self,
        what: &'static str,
        count: usize,
        plan: impl Fn(usize) -> Result<(usize, Recalled)> + Sync,
    ) -> Result<Run> {
        let (first, halt) = (Mutex::new(None), OnceLock::<Error>::new());
        let outages = AtomicUsize::new(0);
        let results = self.each(what, count, self.target.concurrency(), |index| {
            let (place, recalled) = plan(index)?;
            let case = &self.suite.cases[place];
            let result = CaseResult::undecided(case, recalled.ids());
            if let Some(halt) = halt.get() {
                return Ok(result.with_error(halt));
            }
            let answered = self.target.answer(self.project, case, &recalled, &self.meter, self.cancel);
            let error = match answered.and_then(|answer| Ok((judge::grade(self, case, &answer)?, answer))) {
                Ok((grade, answer)) => {
                    outages.store(0, Ordering::Relaxed);
                    return Ok(result.with_grade(&grade, &answer));
                }
                Err(error) => error,
            };
            let result = result.with_error(&error);
            let hopeless = match error.kind() {
                ErrorKind::Interrupted => return Err(error),
                ErrorKind::Limit => true,
                ErrorKind::Outage(outage) => {
                    outage.needs_person() || outages.fetch_add(1, Ordering::Relaxed) + 1 >= OUTAGES_TO_STOP
                }
                _ => false,
            };
            if hopeless {
                halt.get_or_init(|| error);
            } else {
                first.lock().expect("no holder panics").get_or_insert(error);
            }
            Ok(result)
        })?;
        let (halt, first) = (halt.into_inner(), first.into_inner().expect("no holder panics"));
        Ok(Run { results, halted: halt.is_some(), trouble: halt.or(first) })
    }

    /// Does `work` for each number below `count`, on `at_once` threads, and keeps the order. An error ends it.
    pub fn each<T: Send>(
        &self,
        what: &'static str,
        count: usize,
        at_once: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let progress = || self.progress.0.lock().expect("no holder panics");
        *progress() = (what, 0, count);
        let next = AtomicUsize::new(0);
        let worker = || -> Result<Vec<(usize, T)>> {
            let mut done = Vec::new();
            while let Some(index) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count)
            {
                let value = self.cancel.check().and_then(|()| work(index));
                done.push((index, value.inspect_err(|_| next.store(count, Ordering::Relaxed))?));
                progress().1 += 1;
            }
            Ok(done)
        };
        let threads = self.project.settings.learn.jobs.map_or(at_once, |jobs| jobs.get() as usize);
        let parts: Result<Vec<_>> = std::thread::scope(|scope| {
            let workers: Vec<_> =
                (0..threads.min(MOST_JOBS).min(count)).map(|_| scope.spawn(worker)).collect();
            workers.into_iter().map(|worker| worker.join().expect("no worker panics")).collect()
        });
        *progress() = Default::default();
        let mut all: Vec<_> = parts?.into_iter().flatten().collect();
        all.sort_unstable_by_key(|(index, _)| *index);
        Ok(all.into_iter().map(|(_, value)| value).collect())
    }
}
