//! Files in a slot that are not the commit's. One of them could make a check pass that fails once landed.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Slot;
use crate::git::nul_split;
use crate::{Context, Result};

/// Folders that only tools write. They stay, so that builds stay warm, and they never land.
pub(super) const CACHES: [&str; 10] = [
    "node_modules",
    ".venv",
    ".tox",
    ".nox",
    ".mypy_cache",
    ".ruff_cache",
    ".gradle",
    ".turbo",
    ".parcel-cache",
    ".zig-cache",
];
/// These never land either, but go at each switch: Python takes bytecode for current when its source
/// has the same size and second, and pytest's cache changes which tests run.
pub(super) const LITTER: [&str; 6] =
    ["__pycache__", "*.pyc", ".pytest_cache", "*.egg-info", ".coverage", ".DS_Store"];

impl Slot {
    /// Everything that is not in the index, with a whole folder as one entry.
    pub(super) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git(&["ls-files", "-z", "--others", "--directory"]).run()?;
        Ok(nul_split(&listing).map(|path| path.components().collect()).collect())
    }

    pub(super) fn remove_leftovers(&self) -> Result<()> {
        let unwanted = self.untracked()?.into_iter().filter(|path| !self.is_kept(path));
        unwanted.into_iter().try_for_each(|path| remove(&self.top.join(path)))
    }

    /// Whether an untracked path is a build cache, something that `setup` made, or a copied folder.
    pub(super) fn is_kept(&self, path: &Path) -> bool {
        let (whole, name) = (self.top.join(path), path.file_name().unwrap_or_default());
        let is_folder = || whole.symlink_metadata().is_ok_and(|found| found.is_dir());
        let is_build_output = || {
            name == "target"
                && ["Cargo.toml", "pom.xml"].iter().any(|manifest| whole.with_file_name(manifest).exists())
        };
        self.prepared.made.iter().any(|made| made == path)
            || (CACHES.iter().any(|cache| name == *cache) || is_build_output() || self.is_copied(path))
                && is_folder()
    }
}

/// Removes whatever is at `path`, without following a link.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => {
            fs::remove_dir_all(path).or_else(|_| unlock(path).and(fs::remove_dir_all(path)))
        }
        Ok(_) => fs::remove_file(path),
    };
    removed.context(|| format!("cannot remove {}", path.display()))
}

/// Go, for one, makes folders that their owner may not write.
fn unlock(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    let mut inner =
        fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    inner.try_for_each(|entry| unlock(&entry.path()))
}
