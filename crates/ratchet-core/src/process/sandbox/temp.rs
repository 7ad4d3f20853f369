//! Each job's private temporary folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use nix::errno::Errno;
use nix::unistd::Pid;

use crate::host::{Host, is_older};
use crate::{Context, Project, Result};

const PREFIX: &str = "ratchet-job-";

pub(super) struct PrivateTemp(PathBuf);

impl PrivateTemp {
    pub fn new(host: &Host) -> Result<Self> {
        let parent = parent(host);
        let folder = tempfile::Builder::new()
            .prefix(&format!("{PREFIX}{}-", std::process::id()))
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)
            .context(|| format!("cannot make a temporary folder in {}", parent.display()))?;
        Ok(Self(folder.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for PrivateTemp {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

fn parent(host: &Host) -> &Path {
    host.var("TMPDIR").map(Path::new).filter(|folder| folder.is_dir()).unwrap_or(Path::new("/tmp"))
}

/// Also removes read-only folders, such as Go leaves.
fn remove(folder: &Path) {
    fn unlock(folder: &Path) {
        let _ = fs::set_permissions(folder, PermissionsExt::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|e| unlock(&e.path()));
    }
    if fs::remove_dir_all(folder).is_err() && !folder.is_symlink() {
        unlock(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// Removes the temporary folders that a killed ratchet left, if they were last changed before `before`.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    for entry in fs::read_dir(parent(&project.host)).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-')?.0.parse().ok());
        let orphaned = |pid| nix::sys::signal::kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH);
        if owner.is_some_and(orphaned) && is_older(entry.metadata(), before) {
            remove(&entry.path());
        }
    }
    Ok(())
}
