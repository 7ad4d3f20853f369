//! Files in a slot that are not the commit's. One of them could make a check pass that fails once landed.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Slot;
use super::setup::Made;
use super::survey::stamp;
use crate::git::{nul_joined, nul_split};
use crate::{Context, Result};

/// Folders that only tools write. They never land, and those of the checks stay, so that builds stay warm.
const CACHES: [&str; 10] = [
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
const LITTER: [&str; 4] = ["__pycache__", ".pytest_cache", ".coverage", ".DS_Store"];

pub(super) fn is_litter(path: &Path) -> bool {
    LITTER.iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|kind| kind == "pyc" || kind == "egg-info")
}

/// Whether a cache at `path` has the project's dependencies in it, and not what was built from its code.
pub(super) fn holds_packages(path: &Path) -> bool {
    ["node_modules", ".venv", "venv", "env"].iter().any(|name| path.ends_with(name))
}

impl Slot {
    /// Removes the untracked paths that may not outlast a switch, and lists the caches among the rest.
    pub(super) fn sweep(&mut self, strays: Vec<PathBuf>) -> Result<()> {
        self.caches.clear();
        strays.into_iter().try_for_each(|path| self.keep_or_remove(path))
    }

    /// While the checks' caches are set aside, any that is found is the agent's.
    pub(super) fn keep_or_remove(&mut self, path: PathBuf) -> Result<()> {
        let is_plain = matches!(self.prepared.made.get(&*path.to_string_lossy()), Some(Made::Plain(_)));
        if !self.is_kept(&path) || self.loan.is_some() && !is_plain {
            return remove_with_emptied_folders(&self.top, &path);
        }
        self.caches.extend((!is_plain).then_some(path));
        Ok(())
    }

    /// Whether an untracked path is a build cache, something that `setup` made, or a copied folder.
    pub(super) fn is_kept(&self, path: &Path) -> bool {
        let found = || self.top.join(path).symlink_metadata();
        match self.prepared.made.get(&*path.to_string_lossy()) {
            Some(Made::Ignored) => true,
            Some(Made::Plain(was)) => found().is_ok_and(|found| stamp(&found) == *was),
            None => {
                (self.is_cache(path) || self.is_copied(path)) && found().is_ok_and(|found| found.is_dir())
            }
        }
    }

    fn is_cache(&self, path: &Path) -> bool {
        let has = |files: &[&str]| files.iter().any(|file| self.top.join(path).join(file).exists());
        match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "target" => has(&["../Cargo.toml", "../pom.xml", "../build.sbt"]),
            "build" => has(&["CMakeCache.txt", "../build.gradle", "../build.gradle.kts"]),
            "venv" | "env" => has(&["pyvenv.cfg"]),
            name => CACHES.contains(&name),
        }
    }

    /// Those of `paths` that the slot's ignore files or the user's name.
    pub(super) fn ignored<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<HashSet<PathBuf>> {
        // Git would take a leading colon for an instruction.
        let asked = nul_joined(paths.into_iter().map(|path| Path::new(".").join(path)));
        if asked.is_empty() {
            return Ok(HashSet::new());
        }
        let listing =
            self.git(&["check-ignore", "--no-index", "-z", "--stdin"])?.input(asked).accepting(&[0, 1])?;
        Ok(nul_split(&listing).filter_map(|path| path.strip_prefix(".").ok()).map(PathBuf::from).collect())
    }
}

/// Git keeps no empty folder, and to Python an empty folder is a package.
pub(super) fn remove_with_emptied_folders(top: &Path, path: &Path) -> Result<()> {
    remove(&top.join(path))?;
    let mut folders = path.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
    folders.all(|folder| fs::remove_dir(top.join(folder)).is_ok());
    Ok(())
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
