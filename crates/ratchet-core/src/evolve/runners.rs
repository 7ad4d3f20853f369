//! Finds the processes that run the project's code, to tell later whether they still run the old one.
//!
//! A Python traceback quotes the file as it is on disk, so an old process shows new lines; only its age
//! gives it away. This reads `/proc`, and finds nothing where there is none.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::logs::Failure;

const INTERPRETERS: [&str; 6] = ["python", "pypy", "node", "bun", "deno", "tsx"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Runner {
    pub pid: u32,
    /// In clock ticks since boot. It tells the process from a later one with its id.
    pub started: u64,
}

impl Runner {
    pub(super) fn with_pid(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some(Self { pid, started: fields.nth(18)?.parse().ok()? })
    }

    pub(super) fn is_alive(&self) -> bool {
        Self::with_pid(self.pid) == Some(*self)
    }
}

/// Programs built in `root`, and interpreters that run a file of the failure's trace or hold one of `logs` open.
pub(super) fn find(root: &Path, failure: &Failure, logs: &[PathBuf]) -> Vec<Runner> {
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let runs_it =
        |pid: &u32| *pid != std::process::id() && runs_project(*pid, root, failure, logs).unwrap_or(false);
    pids.filter(runs_it).filter_map(Runner::with_pid).collect()
}

fn runs_project(pid: u32, root: &Path, failure: &Failure, logs: &[PathBuf]) -> Option<bool> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let program = fs::read_link(process.join("exe")).ok()?;
    let name = program.file_name()?.to_string_lossy();
    if !INTERPRETERS.iter().any(|interpreter| name.starts_with(interpreter)) {
        let compiled =
            failure.frames.iter().any(|frame| frame.path.ends_with(".rs") || frame.path.ends_with(".go"));
        return Some(compiled && program.starts_with(root));
    }
    let cwd = fs::read_link(process.join("cwd")).ok()?;
    let arguments = fs::read(process.join("cmdline")).ok()?;
    let is_traced = |argument: &str| {
        // A script is named by its path, a module as `shop.app` or `shop.app:main`.
        let module = format!("{}.py", argument.split(':').next().unwrap_or_default().replace('.', "/"));
        [argument, &module].into_iter().map(|file| cwd.join(file)).any(|file| {
            file.starts_with(root)
                && file.is_file()
                && failure.frames.iter().any(|frame| file.ends_with(frame.file_name()))
        })
    };
    let holds_a_log = || {
        let open = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok()).any(|file| logs.contains(&file))
    };
    Some(String::from_utf8_lossy(&arguments).split('\0').any(is_traced) || holds_a_log())
}
