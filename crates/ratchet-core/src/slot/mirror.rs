//! Makes one folder a copy of another, writing only what differs.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use super::leftovers::{is_litter, remove};

/// What tools write among installed packages as they run.
const SCRATCH: [&str; 4] = [".cache", ".vite", ".vite-temp", ".tmp"];

/// Files keep their times, by which build tools tell what is stale. No link is followed, and sockets and
/// pipes are left out. Returns whether `to` differed in more than what tools leave behind.
pub(super) fn mirror(from: &Path, to: &Path) -> io::Result<bool> {
    let (source, found) = (from.symlink_metadata()?, to.symlink_metadata().ok());
    let looks = |file: &Metadata| (file.mode(), file.len(), file.mtime(), file.mtime_nsec());
    let is_same = |found: &Metadata| match source.file_type() {
        kind if kind.is_dir() => found.mode() == source.mode() | 0o700,
        kind if kind.is_symlink() => fs::read_link(from).ok() == fs::read_link(to).ok(),
        _ => looks(&source) == looks(found),
    };
    let mut differed = !found.as_ref().is_some_and(is_same);
    if differed {
        remove(to).map_err(io::Error::other)?;
        if source.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
        } else if source.is_dir() {
            fs::create_dir(to)?;
            fs::set_permissions(to, fs::Permissions::from_mode(source.mode() | 0o700))?;
        } else if source.is_file() {
            fs::copy(from, to)?;
            File::open(to)?.set_modified(source.modified()?)?;
        } else {
            return Ok(false);
        }
    }
    if source.is_dir() {
        let matters = |path: &Path| !is_litter(path) && !SCRATCH.iter().any(|name| path.ends_with(name));
        let mut extra: rustc_hash::FxHashSet<_> =
            fs::read_dir(to)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            differed |= mirror(&from.join(&name), &to.join(&name))? && matters(name.as_ref());
            extra.remove(&name);
        }
        for name in extra {
            differed |= matters(name.as_ref());
            remove(&to.join(name)).map_err(io::Error::other)?;
        }
    }
    Ok(differed)
}
