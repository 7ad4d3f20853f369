//! The demo commands.

use ratchet_core::Result;

use super::output::Exit;
use super::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _session: &Session) -> Result<Exit> {
        match self {}
    }
}
