//! Enforces a policy with bubblewrap's mounts and namespaces.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::policy::{Access, Policy};
use crate::process::Job;
use crate::process::watch::Launch;

pub(super) fn launch(program: &Path, job: &Job, policy: &Policy) -> Launch {
    let mut command = Command::new(program);
    command.args(["--unshare-pid", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    if !policy.network {
        command.args(["--unshare-net", "--unshare-ipc"]);
    }
    let mounts = mounts(policy);
    for (&path, access) in &mounts {
        match access {
            // Bubblewrap starts from an empty root.
            Access::Hidden if path.parent().is_none() => &mut command,
            Access::Hidden => command.arg("--tmpfs").arg(path),
            Access::Read => command.arg("--ro-bind").args([path, path]),
            // The variant that allows devices, so that `sandbox.write` can name a GPU's.
            Access::Write if path.starts_with("/dev") => command.arg("--dev-bind").args([path, path]),
            Access::Write => command.arg("--bind").args([path, path]),
        };
        if path.parent().is_none() {
            command.args(["--dev", "/dev", "--proc", "/proc"]);
            // Root may write these even without capabilities.
            command.args(["--ro-bind-try", "/proc/sys", "/proc/sys"]);
        }
    }
    for (link, target) in policy.hidden_links() {
        command.arg("--symlink").args([target, link]);
    }
    for (path, _) in mounts.iter().filter(|(_, access)| **access == Access::Hidden) {
        command.arg("--remount-ro").arg(path);
    }
    command.arg("--chdir").arg(&job.cwd).arg("--").arg(&job.program).args(&job.args);
    Launch { command, confine: None, wrapped: true }
}

/// The rules, and the writable folders above a protected one: as mounts, they cannot be renamed.
fn mounts(policy: &Policy) -> BTreeMap<&Path, Access> {
    let mut mounts: BTreeMap<_, _> = policy.rules().collect();
    for (protected, _) in policy.rules().filter(|(_, access)| *access < Access::Write) {
        let above = protected.ancestors().skip(1).take_while(|folder| policy.access(folder) == Access::Write);
        mounts.extend(above.map(|folder| (folder, Access::Write)));
    }
    mounts
}
