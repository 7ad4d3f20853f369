//! Namespaces that need no privilege, entered between fork and exec.

use std::io;

use nix::fcntl::{OFlag, open};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid};

/// A user namespace in which the user is still the user. Its texts are made before the fork, after which
/// nothing may allocate.
pub(super) struct OwnUser {
    user_map: String,
    group_map: String,
}

impl OwnUser {
    pub fn new() -> Self {
        Self { user_map: format!("{0} {0} 1", geteuid()), group_map: format!("{0} {0} 1", getegid()) }
    }

    /// Enters it, together with new namespaces of the kinds in `more`.
    pub fn enter(&self, more: CloneFlags) -> io::Result<()> {
        unshare(CloneFlags::CLONE_NEWUSER | more)?;
        for (file, text) in [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", &self.user_map),
            (c"/proc/self/gid_map", &self.group_map),
        ] {
            nix::unistd::write(open(file, OFlag::O_WRONLY, Mode::empty())?, text.as_bytes())?;
        }
        Ok(())
    }
}
