//! The command line.

mod autopilot;
mod demo;
mod evolve;
mod follow;
mod learn;
mod manual;
mod output;
mod serve;
mod session;
mod setup;
mod work;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use output::{Exit, Output};
use ratchet_core::Result;
use session::Session;

/// Runs coding agents unattended and keeps only what it can verify
#[derive(Parser)]
#[command(name = "ratchet", version, max_term_width = 100)]
struct Cli {
    /// Print one JSON value on standard output, and nothing else
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Demo(demo::Command),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Work(work::Command),
    #[command(flatten)]
    Learn(learn::Command),
    #[command(flatten)]
    Evolve(evolve::Command),
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Autopilot(autopilot::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let out = Output { json: cli.json };
    let exit = dispatch(cli.command, out).unwrap_or_else(|error| out.error(&error));
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command, out: Output) -> Result<Exit> {
    let session = &Session::new(out)?;
    setup::show_downloads();
    match command {
        Command::Demo(command) => command.run(session),
        Command::Setup(command) => command.run(session),
        Command::Work(command) => command.run(session),
        Command::Learn(command) => command.run(session),
        Command::Evolve(command) => command.run(session),
        Command::Serve(command) => command.run(session),
        Command::Autopilot(command) => command.run(session),
        Command::Manual(command) => command.run(),
    }
}
