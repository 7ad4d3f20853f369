//! Shell completions, the man page and the reference pages, all generated from the code.

mod commands;
mod settings;

use std::io::Write;

use clap::CommandFactory;
use ratchet_core::{Context, Result};

use super::Cli;
use super::output::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
    /// Print a reference page of the docs
    #[command(hide = true)]
    Reference { page: Page },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Page {
    Cli,
    Settings,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut Cli::command(), "ratchet", &mut text)
            }
            Self::Man => {
                commands::man_page(Cli::command(), &mut text).context(|| "cannot render the man page")?
            }
            Self::Reference { page: Page::Cli } => text = commands::markdown(Cli::command()).into(),
            Self::Reference { page: Page::Settings } => text = settings::markdown().into(),
        }
        let _ = std::io::stdout().write_all(&text);
        Ok(Exit::Success)
    }
}

/// Text for one cell of a Markdown table.
fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
