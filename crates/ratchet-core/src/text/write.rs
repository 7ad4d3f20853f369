//! Writes files whole, and changes those that their owner may be saving at the same moment.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::NamedTempFile;

use super::read_bytes;
use crate::{Context, Error, Result};

const TRIES: usize = 50;

/// Replaces a file's content in one step, keeping its permissions and any link that points at it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let (draft, target) = draft(path, bytes)?;
        draft.persist(target)?;
        Ok(())
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// Applies `change` to a file of at most `limit` bytes. If the file is saved meanwhile, in place or by
/// a rename, `change` is applied to what was saved instead.
pub fn rewrite(path: &Path, limit: u64, mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
    if !path.exists() {
        return Err(Error::not_found(format!("{} is gone", path.display())));
    }
    for _ in 0..TRIES {
        let before = read_bytes(path, limit)?;
        let after = change(&before)?;
        let mut differing = before.iter().zip(&after).enumerate().filter(|(_, (old, new))| old != new);
        let is_written = match (differing.next(), differing.next()) {
            (None, _) if after.len() == before.len() => Ok(true),
            (Some((at, _)), None) if after.len() == before.len() => patch(path, &before, &after, at),
            _ => draft(path, &after).and_then(|(draft, target)| swap(draft, &target, &before)),
        };
        if is_written.context(|| format!("cannot write {}", path.display()))? {
            return Ok(());
        }
    }
    Err(Error::conflict(format!("{} keeps changing", path.display()))
        .with_hint("try again when it is at rest"))
}

/// One byte cannot be torn, so it is written in place: the file keeps its owner and its hard links.
fn patch(path: &Path, before: &[u8], after: &[u8], at: usize) -> io::Result<bool> {
    let Some(file) = open_if_unchanged(path, before)? else { return Ok(false) };
    file.write_all_at(&after[at..=at], at as u64)?;
    file.sync_data()?;
    Ok(fs::read(path)? == after)
}

/// Puts the draft in the target's place, unless the target no longer holds `before`.
fn swap(draft: NamedTempFile, target: &Path, before: &[u8]) -> io::Result<bool> {
    if open_if_unchanged(target, before)?.is_none() {
        return Ok(false);
    }
    let exchange = || renameat_with(CWD, draft.path(), CWD, target, RenameFlags::EXCHANGE);
    // Network and FAT disks cannot exchange files. There, the look above is the last.
    if exchange().is_err() {
        draft.persist(target)?;
        return Ok(true);
    }
    let was_unchanged = fs::read(draft.path()).is_ok_and(|replaced| replaced == before);
    if !was_unchanged {
        exchange()?;
    }
    Ok(was_unchanged)
}

/// It fails on a file that is read-only, which a rename would not.
fn open_if_unchanged(path: &Path, before: &[u8]) -> io::Result<Option<File>> {
    let (mut file, mut now) = (File::options().read(true).write(true).open(path)?, Vec::new());
    file.read_to_end(&mut now)?;
    Ok((now == before).then_some(file))
}

/// The new content on disk, beside the file that it is to replace; and that file.
fn draft(path: &Path, bytes: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".ratchet-")
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Ok(old) = target.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    Ok((draft, target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_by_rename_is_kept_whenever_it_comes() {
        let folder = tempfile::tempdir().unwrap();
        let (file, saved) = (folder.path().join("list"), folder.path().join("list.new"));
        for (ending, expected) in [("x", "late x"), ("done", "late done")] {
            fs::write(&file, "soon _").unwrap();
            fs::write(&saved, "late _").unwrap();
            rewrite(&file, 100, |bytes| {
                let _ = fs::rename(&saved, &file);
                Ok([&bytes[..5], ending.as_bytes()].concat())
            })
            .unwrap();
            assert_eq!(fs::read_to_string(&file).unwrap(), expected);
        }

        let (draft, target) = draft(&file, b"ours").unwrap();
        fs::write(&saved, "saved during the sync").unwrap();
        fs::rename(&saved, &file).unwrap();
        assert!(!swap(draft, &target, b"late done").unwrap());
        assert_eq!(fs::read_to_string(&file).unwrap(), "saved during the sync");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
