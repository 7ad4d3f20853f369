//! The demo's parts. Each calls what the command that it shows calls.

use std::num::NonZeroU32;
use std::time::Duration;

use ratchet_core::budget::Meter;
use ratchet_core::driver::{self, Patience};
use ratchet_core::eval::{self, Memory, Progress};
use ratchet_core::evolve::{self, EvolveLoop, EvolveOptions, Fix, FixResult};
use ratchet_core::host::Cancel;
use ratchet_core::learn::LearnLoop;
use ratchet_core::model::{Model, Request};
use ratchet_core::process::{Finished, Job, Profile, Sandbox};
use ratchet_core::types::LoopKind;
use ratchet_core::{Project, Result, text, work};
use serde::Serialize;

use crate::cli::evolve::fix_in_full;
use crate::cli::follow::follow;
use crate::cli::output::{BOLD, DIM, Output, printable};
use crate::cli::work::summary;

const UNSEEN_SUITE: &str = "support/unseen.csv";
const TILL: &str = "python3 till.py";
const TILL_LOG: &str = "till.log";

pub struct Stage {
    pub project: Project,
    pub out: Output,
    pub cancel: Cancel,
}

/// The scores on cases that the learn loop never saw.
#[derive(Serialize)]
pub struct Learned {
    before: eval::Summary,
    after: eval::Summary,
}

impl Learned {
    pub fn headline(&self) -> String {
        let Self { before, after } = self;
        format!(
            "Of {} unseen messages, {} were right before and {} after.",
            after.total, before.passed, after.passed
        )
    }
}

#[derive(Serialize)]
pub struct Evolved {
    /// The fix that passed the gates, if one did.
    fix: Option<Fix>,
}

impl Evolved {
    pub fn headline(&self) -> String {
        match &self.fix {
            None => "No fix passed the gates, so nothing was changed.".to_owned(),
            Some(Fix { id, result: FixResult::Waiting, .. }) => {
                format!("{id} waits for your review: `ratchet approve {id}` applies it.")
            }
            Some(Fix { id, result, reason, .. }) => {
                format!("{id} was {result}: {}", text::one_line(reason, 200))
            }
        }
    }
}

impl Stage {
    /// Fetches missing weights now, so that trouble with the download ends the demo at once.
    pub fn introduce(&self) -> Result<()> {
        let Self { project, out, cancel } = self;
        let model = Model::resolve(project, project.settings.learn.model.as_deref().unwrap_or_default())?;
        out.say(format_args!("The example project, a small shop, is in {}.", project.root.display()));
        let author = if model.is_embedded() { "the embedded model" } else { model.name() };
        out.say(format_args!("Every answer comes live from {author}, and may be wrong."));
        if model.needs_download() {
            out.say("Its weights are downloaded once, to the Hugging Face cache.");
            let greeting = Request { max_tokens: 1, ..Request::new("", "Hello") };
            model.ask(&greeting, &Meter::new(project, LoopKind::Work, "demo"), cancel)?;
        }
        Ok(())
    }

    pub fn work(&self) -> Result<work::Summary> {
        let Self { project, out, cancel } = self;
        self.heading(
            "Work",
            "A task in TODO.md is ticked only when its check passes. Otherwise it is parked.",
        );
        self.show_command("ratchet work");
        let run = || work::run(project, work::Options::default(), cancel);
        let done = follow(project, *out, Some(LoopKind::Work), || summary::progress(project), run)?;
        out.say(summary::render(&done));
        cancel.check()?;
        Ok(done)
    }

    pub fn learn(&self) -> Result<Learned> {
        let Self { project, out, cancel } = self;
        self.heading(
            "Learn",
            "The model routes customers' messages. It studies one set and is scored on another.",
        );
        let before = self.score_unseen()?;
        self.show_command("ratchet learn --cycles 1");
        let mut looped = LearnLoop::counted(project, NonZeroU32::MIN, Duration::ZERO);
        let progress = looped.progress();
        let run = || driver::drive(project, &mut looped, Patience::Attended, cancel);
        follow(project, *out, Some(LoopKind::Learn), || progress.doing(), run)?;
        Ok(Learned { before, after: self.score_unseen()? })
    }

    fn score_unseen(&self) -> Result<eval::Summary> {
        self.cancel.check()?;
        self.show_command(&format!("ratchet eval {UNSEEN_SUITE}"));
        let suite = self.project.root.join(UNSEEN_SUITE);
        let project = self.project.clone().with_settings(|settings| settings.learn.suite = Some(suite));
        let progress = Progress::default();
        let run = || eval::evaluate(&project, Memory::Used, &progress, &self.cancel);
        let report = follow(&project, self.out, Some(LoopKind::Learn), || progress.doing(), run)?;
        report.trouble.map_or(Ok(report.summary), Err)
    }

    pub fn evolve(&self) -> Result<Evolved> {
        let Self { project, out, cancel } = self;
        self.heading("Evolve", "The till crashes. A fix must be small, end the crash, and have your yes.");
        let crash = self.run_till()?;
        text::write_atomically(&project.root.join(TILL_LOG), crash.output.as_bytes())?;
        out.say(format_args!("{DIM}(saved as {TILL_LOG}){DIM:#}"));

        self.show_command("ratchet evolve --cycles 1");
        let mut looped =
            EvolveLoop::new(project, EvolveOptions { cycles: Some(1), interval: Some(Duration::ZERO) })?;
        let run = || driver::drive(project, &mut looped, Patience::Attended, cancel);
        follow(project, *out, Some(LoopKind::Evolve), || "looking for a fix".to_owned(), run)?;
        cancel.check()?;
        let fix = evolve::waiting(project)?.pop().map(|fix| self.review(fix)).transpose()?;
        Ok(Evolved { fix })
    }

    fn review(&self, fix: Fix) -> Result<Fix> {
        self.show_command(&format!("ratchet show {}", fix.id));
        self.out.say(fix_in_full(&fix).trim_end());
        let approved = self.out.confirm("\nYou are the reviewer. Apply this fix?");
        self.cancel.check()?;
        if !approved {
            return Ok(fix);
        }
        self.show_command(&format!("ratchet approve {}", fix.id));
        let approve = || evolve::approve(&self.project, &fix.id, &self.cancel);
        let fix = follow(&self.project, self.out, Some(LoopKind::Evolve), || "applying".to_owned(), approve)?;
        self.run_till()?;
        Ok(fix)
    }

    fn run_till(&self) -> Result<Finished> {
        self.show_command(TILL);
        let job = Job::shell(TILL, &self.project.root).timeout(self.project.settings.evolve.timeout.0);
        let ran = Sandbox::probe(&self.project)?.run(&job, Profile::Standard, &self.cancel)?;
        self.out.say(printable(ran.output.trim_end()));
        Ok(ran)
    }

    fn heading(&self, title: &str, point: &str) {
        self.out.say(format_args!("\n{BOLD}== {title} =={BOLD:#}\n{point}"));
    }

    fn show_command(&self, command: &str) {
        self.out.say(format_args!("\n{DIM}${DIM:#} {BOLD}{command}{BOLD:#}"));
    }
}
