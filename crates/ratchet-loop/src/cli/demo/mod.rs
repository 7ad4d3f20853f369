//! `ratchet demo`: the real loops, on a fresh copy of `examples/demo`.

mod example;
mod parts;

use std::path::PathBuf;

use ratchet_core::config::Settings;
use ratchet_core::host::Host;
use ratchet_core::{Project, Result, work};
use serde::Serialize;

use super::output::{BOLD, Exit};
use super::session::Session;
use parts::{Evolved, Learned, Stage};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the loops for real on a small example project, with the embedded model by default
    Demo(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    /// Another model: an agent CLI, or a name under [models] in the current folder's settings
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Make the example project in this new or empty folder [default: a temporary one, which is kept]
    #[arg(long, value_name = "FOLDER")]
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Work a backlog of five small functions
    Work,
    /// Learn to route customers' messages, scored on unseen ones
    Learn,
    /// Mend a crash found in a log, with you as the reviewer
    Evolve,
}

#[derive(Serialize)]
struct Outcome {
    folder: String,
    work: Option<work::Summary>,
    learn: Option<Learned>,
    evolve: Option<Evolved>,
}

impl Command {
    /// What the model fails at is part of the show, so only trouble or an interruption is a failure.
    pub fn run(self, session: &Session) -> Result<Exit> {
        let Self::Demo(args) = self;
        let (host, out) = (&session.host, session.out);
        let folder = example::create(host, args.folder.as_deref())?;
        let mut project = Project::open(Host { cwd: folder.clone(), ..host.clone() })?;
        if let Some(name) = args.model {
            let models = Settings::load(&Project::root_of(host))?.models;
            project = project.with_settings(|settings| {
                settings.models = models;
                settings.work.agent = Some(name.clone());
                settings.learn.model = Some(name.clone());
                settings.learn.max_tokens = None;
                settings.evolve.model = Some(name);
            });
        }

        let stage = Stage { project, out, cancel: session.cancel_on_signal()? };
        stage.introduce()?;
        let wanted = |part| args.parts.is_empty() || args.parts.contains(&part);
        let outcome = Outcome {
            folder: folder.display().to_string(),
            work: wanted(Part::Work).then(|| stage.work()).transpose()?,
            learn: wanted(Part::Learn).then(|| stage.learn()).transpose()?,
            evolve: wanted(Part::Evolve).then(|| stage.evolve()).transpose()?,
        };
        out.report(&outcome, render);
        Ok(Exit::Success)
    }
}

fn render(outcome: &Outcome) -> String {
    let results = [
        ("work", outcome.work.as_ref().map(work::Summary::headline)),
        ("learn", outcome.learn.as_ref().map(Learned::headline)),
        ("evolve", outcome.evolve.as_ref().map(Evolved::headline)),
    ];
    let lines: String =
        results.into_iter().filter_map(|(part, result)| Some(format!("  {part:7} {}\n", result?))).collect();
    format!(
        "\n{BOLD}In short{BOLD:#}\n{lines}\n\
         The project stays in {}. The commands above work there, as does `git log`.\n\
         In a project of your own, start with `ratchet init`.",
        outcome.folder
    )
}
