//! The evolve commands.

mod render;

use std::time::Duration;

use ratchet_core::config::Span;
use ratchet_core::driver::{self, Patience};
use ratchet_core::evolve::{self, EvolveLoop, EvolveOptions};
use ratchet_core::logs::JOURNALD;
use ratchet_core::scores::{self, ScoreKind, ScoreSource};
use ratchet_core::store::Paging;
use ratchet_core::types::LoopKind;
use ratchet_core::{Error, Result};
pub use render::fix_in_full;

use super::follow::follow;
use super::output::Exit;
use super::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Mend the failures in the logs with small, proven fixes, and take one back if quality falls
    Evolve(Evolve),
    /// Record one quality score, by which evolve judges its fixes
    Score {
        /// From 0 to 10
        #[arg(allow_negative_numbers = true)]
        value: f64,
        /// `task` for real work, or `dream` for a self-test
        #[arg(long, default_value = "task")]
        kind: ScoreKind,
    },
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Evolve {
    /// Stop after this many cycles [default: run until stopped]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cycles: Option<u64>,
    /// The time between cycles, such as 10m [default: evolve.interval, or none with --cycles]
    #[arg(long, value_name = "TIME")]
    interval: Option<Span>,
    /// Propose and gate one fix, but apply and record nothing
    #[arg(long)]
    dry_run: bool,
    #[command(subcommand)]
    view: Option<View>,
}

#[derive(clap::Subcommand)]
enum View {
    /// Group the failures in logs, from their start. It calls no model and stores nothing
    Failures {
        /// Files, globs or journald:UNIT [default: evolve.logs]
        logs: Vec<String>,
        /// Exit with status 1 if the failure with this fingerprint is among them
        #[arg(long, value_name = "FINGERPRINT")]
        absent: Option<String>,
    },
    /// List every attempt at a fix, oldest first
    History,
    /// List the descriptions that were rejected three times, and are never tried again
    Blacklist {
        /// Take this entry off the list
        #[arg(long, value_name = "ID")]
        lift: Option<i64>,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let out = session.out;
        match self {
            Self::Score { value, kind } => {
                session.project()?.store.write(|tx| scores::record(tx, ScoreSource::Given, kind, value))?;
                out.report(&serde_json::json!({ "value": value, "kind": kind }), |_| {
                    format!("Recorded a {kind} score of {value}.")
                });
            }
            Self::Evolve(Evolve { view: Some(View::Failures { logs, absent }), .. }) => {
                return failures(session, &logs, absent);
            }
            Self::Evolve(Evolve { view: Some(View::History), .. }) => {
                out.report(&evolve::history(&session.project()?, Paging::ALL)?.items[..], render::history);
            }
            Self::Evolve(Evolve { view: Some(View::Blacklist { lift: Some(id) }), .. }) => {
                out.report(&evolve::lift(&session.project()?, id)?, |entry| {
                    format!("\"{}\" may be tried again.", entry.description)
                });
            }
            Self::Evolve(Evolve { view: Some(View::Blacklist { lift: None }), .. }) => {
                out.report(
                    &evolve::blacklist(&session.project()?, Paging::ALL)?.items[..],
                    render::blacklist,
                );
            }
            Self::Evolve(evolve) => evolve.run(session)?,
        }
        Ok(Exit::Success)
    }
}

impl Evolve {
    fn run(self, session: &Session) -> Result<()> {
        let (project, out, cancel) = (session.project()?, session.out, session.cancel_on_signal()?);
        if self.dry_run {
            out.report(&evolve::dry_run(&project, &cancel)?, render::dry_run);
            return Ok(());
        }
        let interval = self.interval.map(|span| span.0).or(self.cycles.map(|_| Duration::ZERO));
        let mut looped = EvolveLoop::new(&project, EvolveOptions { cycles: self.cycles, interval })?;
        let patience = if self.cycles.is_some() { Patience::Attended } else { Patience::Unattended };
        let doing = || {
            let note = driver::status(&project.store, LoopKind::Evolve).ok().and_then(|status| status.note);
            note.unwrap_or_else(|| "in a cycle".to_owned())
        };
        follow(&project, out, Some(LoopKind::Evolve), doing, || {
            driver::drive(&project, &mut looped, patience, &cancel)
        })?;
        out.report(&looped.report()?, render::run);
        Ok(())
    }
}

fn failures(session: &Session, logs: &[String], absent: Option<String>) -> Result<Exit> {
    let cancel = session.cancel_on_signal()?;
    let digest = if !logs.is_empty() && !logs.iter().any(|log| log.starts_with(JOURNALD)) {
        evolve::read_logs(&session.host.cwd, logs, &cancel)?
    } else {
        let project = session.project()?;
        match if logs.is_empty() { &project.settings.evolve.logs } else { logs } {
            [] => {
                return Err(Error::invalid("no log is named")
                    .with_hint("name one here, or set `logs` under [evolve] in ratchet.toml"));
            }
            logs => {
                for log in evolve::missing_logs(&project, logs)? {
                    session.out.warn(format_args!("no file matches {log}"));
                }
                evolve::read_sources(&project, logs, &cancel)?
            }
        }
    };
    if digest.dropped > 0 {
        session.out.warn(format_args!(
            "there are too many groups; {} occurrences of the rarest are left out",
            digest.dropped
        ));
    }
    session.out.report(&digest.failures[..], render::failures);
    let present = digest.failures.iter().any(|failure| Some(&failure.fingerprint) == absent.as_ref());
    Ok(if present { Exit::Failing } else { Exit::Success })
}
