//! `eval` and `learn`.

use std::fmt::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;

use ratchet_core::config::Span;
use ratchet_core::driver::{self, Patience};
use ratchet_core::eval::{self, AreaScore, Memory, Outcome, Progress, Report, Summary};
use ratchet_core::learn::{self, LearnLoop, Status};
use ratchet_core::text::{count, one_line};
use ratchet_core::types::LoopKind;
use ratchet_core::{ErrorKind, Project, Result};

use crate::cli::follow::follow;
use crate::cli::output::{BAD, BOLD, Exit, Output, WARN, table};
use crate::cli::session::Session;

const FAILURES_SHOWN: usize = 20;

#[derive(clap::Args)]
struct Subject {
    /// YAML or JSON in promptfoo's shape, or CSV or JSON Lines with `input` and `expected`
    /// [default: `learn.suite`, or the built-in suite]
    suite: Option<PathBuf>,
    /// The instruction for cases that have none of their own, such as a table's
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// The model under test: a name under [models], an agent CLI, or `local`
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Your own program under test: the prompt on standard input, the answer on standard output
    #[arg(long, value_name = "CMD", conflicts_with = "model")]
    command: Option<String>,
    /// How many cases run at once
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// The seed of the built-in suite's variants
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Subject {
    fn project(self, session: &Session) -> Result<Project> {
        Ok(session.project()?.with_settings(|settings| {
            let learn = &mut settings.learn;
            learn.suite = self.suite.map(|suite| session.host.cwd.join(suite)).or(learn.suite.take());
            learn.system = self.system.or(learn.system.take());
            learn.command = self.command.or(learn.command.take().filter(|_| self.model.is_none()));
            learn.model = self.model.or(learn.model.take());
            learn.jobs = self.jobs.or(learn.jobs);
            learn.seed = self.seed.or(learn.seed);
        }))
    }
}

#[derive(clap::Args)]
pub struct Eval {
    #[command(flatten)]
    subject: Subject,
    /// Leave the instincts out
    #[arg(long)]
    no_memory: bool,
}

impl Eval {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (project, out) = (self.subject.project(session)?, session.out);
        let (progress, cancel) = (Progress::default(), session.cancel_on_signal()?);
        let memory = if self.no_memory { Memory::LeftOut } else { Memory::Used };
        let evaluate = || eval::evaluate(&project, memory, &progress, &cancel);
        let report = if out.is_live() {
            follow(&project, out, Some(LoopKind::Learn), || progress.doing(), evaluate)?
        } else {
            evaluate()?
        };
        report.summary.warnings.iter().for_each(|warning| out.warn(one_line(warning, 400)));
        out.report(&report, describe_report);
        if let Some(trouble) = &report.trouble {
            Output { json: false }.error(trouble);
        }
        Ok(if report.summary.stopped_at_limit { Exit::Limit } else { exit_for(&report.summary) })
    }
}

fn exit_for(run: &Summary) -> Exit {
    if run.passed == run.total { Exit::Success } else { Exit::Failing }
}

fn describe_report(report: &Report) -> String {
    let mut text = String::new();
    let bad: Vec<_> = report.results.iter().filter(|case| case.outcome != Outcome::Passed).collect();
    for case in bad.iter().take(FAILURES_SHOWN) {
        let style = if case.outcome == Outcome::Failed { BAD } else { WARN };
        let _ = writeln!(text, "{style}{:6}{style:#} {}: {}", case.outcome, case.id, case.name);
        let _ = writeln!(text, "       {}", one_line(&case.reason, 200));
        if case.outcome == Outcome::Failed {
            let _ = writeln!(text, "       got: {:?}", case.answer.chars().take(200).collect::<String>());
        }
    }
    if bad.len() > FAILURES_SHOWN {
        let _ = writeln!(text, "and {} more; --json lists every case", bad.len() - FAILURES_SHOWN);
    }
    let summary = &report.summary;
    let _ = writeln!(
        text,
        "{}{BOLD}{}: {summary}{BOLD:#}",
        if bad.is_empty() { "" } else { "\n" },
        summary.suite
    );
    if summary.areas.len() > 1 {
        let _ = writeln!(text, "Areas: {}", areas(&summary.areas));
    }
    if let (Some(style), Some(retrieval)) = (summary.style, summary.retrieval) {
        let _ = writeln!(text, "Memory: style {style}, found by {retrieval}; --no-memory leaves it out");
    }
    text + &advice(summary)
}

fn areas(areas: &[AreaScore]) -> String {
    one_line(
        &areas.iter().map(|area| format!("{} {}", area.name, area.score)).collect::<Vec<_>>().join(", "),
        400,
    )
}

fn advice(run: &Summary) -> String {
    run.band.map(|band| format!("That is {band}: {}.\n", band.advice())).unwrap_or_default()
}

#[derive(clap::Args)]
pub struct Learn {
    #[command(flatten)]
    subject: Subject,
    /// The model that explains failures [default: the one under test]
    #[arg(long, value_name = "NAME")]
    reflector: Option<String>,
    /// Stop after this many cycles, which follow each other at once unless --interval is given
    #[arg(long, value_name = "N")]
    cycles: Option<NonZeroU32>,
    /// The time from the start of one cycle to the start of the next [default: 10m]
    #[arg(long, value_name = "TIME")]
    interval: Option<Span>,
}

impl Learn {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let project = self.subject.project(session)?.with_settings(|settings| {
            settings.learn.reflector = self.reflector.or(settings.learn.reflector.take());
            settings.learn.interval = self.interval.unwrap_or(settings.learn.interval);
        });
        let (mut looped, patience) = match self.cycles {
            Some(cycles) => {
                let interval = self.interval.map(|span| span.0).unwrap_or_default();
                (LearnLoop::counted(&project, cycles, interval), Patience::Attended)
            }
            None => (LearnLoop::new(&project), Patience::Unattended),
        };
        let (out, cancel, progress) = (session.out, session.cancel_on_signal()?, looped.progress());
        let doing = || {
            let waiting = driver::status(&project.store, LoopKind::Learn).ok().and_then(|status| status.note);
            waiting.unwrap_or_else(|| progress.doing())
        };
        let ended = follow(&project, out, Some(LoopKind::Learn), doing, || {
            driver::drive(&project, &mut looped, patience, &cancel)
        });
        let cycles = looped.finished();
        let exit = match ended {
            Ok(()) => cycles.last().map_or(Exit::Success, |last| exit_for(&last.run)),
            Err(error)
                if cycles.is_empty() && matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Conflict) =>
            {
                return Err(error);
            }
            Err(error) => Output { json: false }.error(&error),
        };
        let status = learn::status(&project)?;
        out.report(cycles, |cycles| {
            if cycles.is_empty() { "No cycle finished.".to_owned() } else { describe(&status) }
        });
        Ok(exit)
    }
}

fn describe(status: &Status) -> String {
    let mut text = String::from("\n");
    if !status.styles.is_empty() {
        let rows = status.styles.iter().map(|style| {
            let used = if style.in_use { ", in use" } else { "" };
            let record =
                format!("{} won, {} lost of {}", style.pairs.wins, style.pairs.losses, style.pairs.pairs());
            [style.style.to_string(), format!("{:+.0}", style.gain), record, format!("{}{used}", style.state)]
        });
        text += &(table(["STYLE", "GAIN", "PAIRS WITH AND WITHOUT", "STATE"], rows) + "\n");
    }
    if let Some(last) = status.recent_cycles.first() {
        let _ = write!(text, "{BOLD}{}: {}{BOLD:#}\n{}", last.run.suite, last.run, advice(&last.run));
        if last.run.areas.len() > 1 && !last.weak_areas.is_empty() {
            let _ = writeln!(text, "Weak areas: {}", areas(&last.weak_areas));
        }
    }
    let (lessons, instincts) =
        (count(status.memory.lessons, "lesson"), count(status.memory.instincts, "instinct"));
    text + &format!(
        "Memory holds {lessons} and {instincts}, {} proven. See `ratchet instincts`.",
        status.memory.proven
    )
}
