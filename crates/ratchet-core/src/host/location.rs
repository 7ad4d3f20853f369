//! Finds the repository around a folder. It starts no process, because the Stop hook has milliseconds.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitLocation {
    /// The top of the working tree.
    pub top: PathBuf,
    /// This working tree's own HEAD and index.
    pub git_dir: PathBuf,
    /// Objects and refs, which linked worktrees share.
    pub common_dir: PathBuf,
}

impl GitLocation {
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    fn at(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let git_dir = match fs::read_to_string(&dot_git) {
            Ok(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?,
            Err(_) => dot_git,
        };
        git_dir.join("HEAD").symlink_metadata().ok()?;
        let common_dir = match fs::read_to_string(git_dir.join("commondir")) {
            Ok(relative) => git_dir.join(relative.trim()).canonicalize().ok()?,
            Err(_) => git_dir.clone(),
        };
        Some(Self { top: top.to_owned(), git_dir, common_dir })
    }
}
