//! Keeps the machine from sleeping during a run, where the system offers that.

use std::process::{Child, Command, Stdio};

use crate::host::Host;

const INHIBITORS: [(&str, &[&str]); 2] = [
    ("systemd-inhibit", &["--what=sleep:idle", "--who=ratchet", "--why=Working through a backlog", "cat"]),
    ("caffeinate", &["-i", "cat"]),
];

/// The inhibitor runs `cat` on a pipe from us, so it ends when we do, however we end.
pub(super) struct StayAwake(Child);

impl StayAwake {
    pub fn start(host: &Host) -> Option<Self> {
        let (program, args) = INHIBITORS.iter().find_map(|(name, args)| Some((host.which(name)?, args)))?;
        let mut command = Command::new(program);
        command.args(*args).env_clear().envs(&host.env);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok().map(Self)
    }
}

impl Drop for StayAwake {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
