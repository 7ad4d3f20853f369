//! Enforces a policy with macOS's `sandbox-exec`. This has not been run on a Mac.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::policy::{Access, Policy};
use crate::process::Job;
use crate::process::watch::Launch;

const START: &str = "(version 1)\n(allow default)\n(deny file-write*)\n";
const DEVICES: &str = "(allow file-read* (subpath \"/dev\") (literal \"/\"))
(allow file-write* (regex #\"^/dev/(null|zero|ptmx|ttys?[0-9]*|fd/[0-9]+|dtracehelper)$\"))\n";
/// macOS has no private loopback, and the shared one leads to the user's services.
const NO_NETWORK: &str = "(deny network*)\n";

pub(super) fn launch(program: &Path, job: &Job, policy: &Policy) -> Launch {
    let mut command = Command::new(program);
    let mut profile = START.to_owned();
    // The last rule that matches decides. Paths go in as parameters, so that none needs quoting.
    for (number, (path, access)) in policy.rules().enumerate() {
        let mut parameter = OsString::from(format!("P{number}="));
        parameter.push(path);
        command.arg("-D").arg(parameter);
        let verdict = |needed| if access >= needed { "allow" } else { "deny" };
        for (verdict, operation) in [(verdict(Access::Read), "read-data"), (verdict(Access::Write), "write*")]
        {
            profile += &format!("({verdict} file-{operation} (subpath (param \"P{number}\")))\n");
        }
    }
    profile += DEVICES;
    if !policy.network {
        profile += NO_NETWORK;
    }
    command.arg("-p").arg(profile).arg(&job.program).args(&job.args);
    Launch { command, confine: None, wrapped: false }
}
