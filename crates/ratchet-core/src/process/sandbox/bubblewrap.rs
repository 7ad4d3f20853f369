//! Enforces a policy with bubblewrap's mounts and namespaces.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::layers::{self, Layers};
use super::policy::{Access, Policy};
use crate::process::Job;
use crate::process::watch::Launch;

/// Without `can_layer`, a throwaway folder that is not hidden stays read-only.
pub(super) fn launch(program: &Path, can_layer: bool, job: &Job, policy: &Policy) -> Launch {
    let mut command = Command::new(program);
    command.args(["--unshare-pid", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    if !policy.network {
        command.args(["--unshare-net", "--unshare-ipc"]);
    }
    let can_layer = can_layer && suits_layers(policy);
    let (mounts, mut layers) = (mounts(policy, can_layer), Layers::default());
    for (&path, &access) in &mounts {
        if can_layer && policy.is_throwaway(path) {
            if let Some(view) = layers.cover(path) {
                command.arg("--bind").arg(view).arg(path);
            }
            continue;
        }
        if layers.expose(path, access) {
            continue;
        }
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
            let dev: &[_] = if can_layer { &["--dev-bind", layers::DEV] } else { &["--dev"] };
            command.args(dev).args(["/dev", "--proc", "/proc"]);
            // Root may write these even without capabilities.
            command.args(["--ro-bind-try", "/proc/sys", "/proc/sys"]);
        }
    }
    for (link, target) in policy.hidden_links() {
        command.arg("--symlink").args([target, link]);
    }
    for (path, _) in
        mounts.iter().filter(|(path, access)| **access == Access::Hidden && !policy.is_throwaway(path))
    {
        command.arg("--remount-ro").arg(path);
    }
    command.arg("--chdir").arg(&job.cwd).arg("--").arg(&job.program).args(&job.args);
    Launch { command, confine: can_layer.then(|| layers.into_confine()), wrapped: true }
}

/// A layer hides nothing, and takes the place where it is put together.
fn suits_layers(policy: &Policy) -> bool {
    let needs_stage = |path: &Path| path.starts_with(layers::stage()) || path == Path::new("/dev");
    !policy.rules().any(|(path, access)| access == Access::Hidden || needs_stage(path))
        && !policy.throwaways().any(needs_stage)
}

fn mounts(policy: &Policy, can_layer: bool) -> BTreeMap<&Path, Access> {
    let mut mounts: BTreeMap<_, _> = policy.rules().collect();
    // As mounts, the writable folders above a protected one cannot be renamed.
    for (protected, _) in policy.rules().filter(|(_, access)| *access < Access::Write) {
        let above = protected.ancestors().skip(1).take_while(|folder| policy.access(folder) == Access::Write);
        mounts.extend(above.map(|folder| (folder, Access::Write)));
    }
    let throwaways = policy.throwaways().map(|folder| (folder, policy.access(folder)));
    let throwaways: BTreeMap<_, _> =
        throwaways.filter(|(_, access)| can_layer || *access == Access::Hidden).collect();
    mounts.extend(&throwaways);
    for path in policy.pinned() {
        let around = path.ancestors().find(|place| mounts.contains_key(place));
        if around.is_some_and(|folder| throwaways.contains_key(folder)) {
            mounts.insert(path, policy.access(path));
        }
    }
    mounts
}
