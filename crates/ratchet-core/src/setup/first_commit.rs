//! A new repository's first commit: everything but secrets and what is built or installed.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;

use crate::git::{Repo, is_safe_to_inherit, nul_joined, nul_split};
use crate::host::Host;
use crate::redact::{holds_key, is_secret_file};
use crate::{Context, Error, Result, text};

const LARGEST_FILE: u64 = 20 << 20;
const IGNORED: [&str; 7] =
    [".env", ".ratchet/", ".venv/", "venv/", "__pycache__/", "node_modules/", "/target/"];

#[derive(Debug, Serialize)]
pub struct FirstCommit {
    pub files: usize,
    /// Files that look secret, are over 20 MiB, or are repositories of their own.
    pub left_out: Vec<PathBuf>,
}

pub fn make_repository(host: &Host) -> Result<()> {
    if host.home().is_ok_and(|home| home.starts_with(&host.cwd)) {
        return Err(Error::invalid(format!("{} holds far more than one project", host.cwd.display()))
            .with_hint("change to your project's folder, or make one"));
    }
    let missing = || Error::invalid("git is not on PATH").with_hint("install git 2.39 or later");
    let mut git = Command::new(host.which("git").ok_or_else(missing)?);
    git.env_clear().envs(host.env.iter().filter(|(name, _)| is_safe_to_inherit(name)));
    let ran = git.args(["init", "--quiet"]).current_dir(&host.cwd).output().context(|| "cannot run git")?;
    if ran.status.success() {
        return Ok(());
    }
    Err(Error::system("`git init` failed")
        .with_cause(text::one_line(&String::from_utf8_lossy(&ran.stderr), 1000)))
}

pub fn commit(repo: &Repo) -> Result<FirstCommit> {
    let ignore_file = repo.top().join(".gitignore");
    if ignore_file.symlink_metadata().is_err() {
        text::write_atomically(&ignore_file, (IGNORED.join("\n") + "\n").as_bytes())?;
    }
    let list = repo.git(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let listed = list.args(IGNORED.map(|pattern| format!("--exclude={pattern}"))).run()?;
    let (files, left_out): (Vec<_>, Vec<_>) =
        nul_split(&listed).partition(|path| may_commit(&repo.top().join(path)));
    // Naming the files keeps out whatever else the user has staged.
    let on_files = |verb: &[&str]| {
        let git = repo.git(verb).args(["--pathspec-from-file=-", "--pathspec-file-nul"]);
        git.env("GIT_LITERAL_PATHSPECS", "1").input(nul_joined(&files)).run()
    };
    on_files(&["add", "--force"])?;
    on_files(&["commit", "--quiet", "--only", "--allow-empty", "--message=Start the project"]).map_err(
        |error| {
            error.with_hint("see that git has `user.name` and `user.email`, then run `ratchet init` again")
        },
    )?;
    Ok(FirstCommit { files: files.len(), left_out: left_out.into_iter().map(Path::to_owned).collect() })
}

fn may_commit(file: &Path) -> bool {
    let is_harmless = || {
        text::read_bytes(file, LARGEST_FILE).is_ok_and(|bytes| !holds_key(&String::from_utf8_lossy(&bytes)))
    };
    !is_secret_file(file) && (file.is_symlink() || is_harmless())
}
