//! Reads and writes files in a folder, and never outside it.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{Change, FileChange, Proposal, changes};
use crate::{Context, Error, Result, text};

const SIZE_LIMIT: u64 = 2 << 20;

/// Carries out `proposal` in `folder`, as [`changes`] works it out. A bad edit leaves every file as it was.
/// A file that is not among those `shown` can be changed only by FIND and REPLACE.
pub fn apply(folder: &Path, proposal: &Proposal, shown: &[PathBuf]) -> Result<Vec<FileChange>> {
    let changed = changes(proposal, shown, |path| read_inside(folder, path))?;
    let rewrites =
        proposal.edits.iter().filter(|edit| matches!(edit.change, Change::Whole(_) | Change::Code { .. }));
    for path in
        rewrites.filter_map(|edit| inside(edit.file.as_ref()?).ok()).filter(|path| !shown.contains(path))
    {
        let had_text = |file: &FileChange| file.before.as_ref().is_some_and(|text| !text.trim().is_empty());
        if changed.iter().any(|file| file.path == path && had_text(file)) {
            let path = path.display();
            return Err(Error::invalid(format!(
                "{path} exists, and was not shown whole; use FIND and REPLACE"
            )));
        }
    }
    let holds_another = |file: &&FileChange| {
        changed.iter().any(|other| other.path != file.path && other.path.starts_with(&file.path))
    };
    if let Some(file) = changed.iter().find(holds_another) {
        return Err(Error::invalid(format!("{} cannot be both a file and a folder", file.path.display())));
    }
    for FileChange { path, after, .. } in &changed {
        let file = folder.join(path);
        match after {
            Some(content) => text::write_atomically(&file, content.as_bytes())?,
            None => fs::remove_file(file).context(|| format!("cannot delete {}", path.display()))?,
        }
    }
    Ok(changed)
}

/// The text of a file in `folder`, or None if there is none. Links are refused, wherever they lead.
pub fn read_inside(folder: &Path, path: &Path) -> Result<Option<String>> {
    let path = inside(path)?;
    let refuse = |why| Err(Error::invalid(format!("{} {why}", path.display())));
    let mut file = folder.to_owned();
    for part in &path {
        file.push(part);
        match file.symlink_metadata() {
            Ok(found) if found.is_symlink() => return refuse("is reached through a symbolic link"),
            Ok(_) => {}
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            Err(_) => return refuse("is not a usable path"),
        }
    }
    if !file.is_file() {
        return refuse("is not a file");
    }
    String::from_utf8(text::read_bytes(&file, SIZE_LIMIT)?).map(Some).or_else(|_| refuse("is not UTF-8 text"))
}

/// `path` in its plain form, if it stays within the project and out of git's own files.
pub(super) fn inside(path: &Path) -> Result<PathBuf> {
    let is_plain = |part: Component<'_>| match part {
        Component::Normal(name) => {
            !name.eq_ignore_ascii_case(".git")
                && name.len() <= 255
                && !name.to_string_lossy().contains(char::is_control)
        }
        _ => false,
    };
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if (1..=1024).contains(&plain.as_os_str().len()) && plain.components().all(is_plain) {
        Ok(plain)
    } else {
        let path = text::one_line(&path.to_string_lossy(), 200);
        Err(Error::invalid(format!("{path} is not a path within the project")))
    }
}
