//! What every command starts from.

use ratchet_core::host::{Cancel, Host};
use ratchet_core::{Context, Project, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::output::{Exit, Output};

pub struct Session {
    pub host: Host,
    pub out: Output,
}

impl Session {
    pub fn new(out: Output) -> Result<Self> {
        Ok(Self { host: Host::from_process()?, out })
    }

    pub fn project(&self) -> Result<Project> {
        Project::open(self.host.clone())
    }

    /// A token that Ctrl-C, SIGTERM or a hang-up cancels. A second signal exits at once.
    pub fn cancel_on_signal(&self) -> Result<Cancel> {
        let mut signals = Signals::new([SIGINT, SIGTERM]).context(|| "cannot listen for signals")?;
        // Under `nohup` the output is no terminal, and a hang-up must stay ignored.
        if self.out.is_live() {
            signals.add_signal(SIGHUP).context(|| "cannot listen for signals")?;
        }
        let cancel = Cancel::default();
        let token = cancel.clone();
        std::thread::spawn(move || {
            let mut received = signals.forever();
            received.next();
            token.cancel();
            received.next();
            std::process::exit(Exit::Interrupted as i32);
        });
        Ok(cancel)
    }
}
