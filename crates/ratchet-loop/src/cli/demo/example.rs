//! The example project, which the binary carries so that the demo runs anywhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ratchet_core::git::is_safe_to_inherit;
use ratchet_core::host::Host;
use ratchet_core::{Context, Error, Result, text};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../../../examples/demo/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    ".gitignore",
    "README.md",
    "TODO.md",
    "ratchet.toml",
    "shop.py",
    "support/training.csv",
    "support/unseen.csv",
    "tests/__init__.py",
    "tests/test_shop.py",
    "till.py",
];

/// The repository has its own identity, and neither signs nor runs the user's global hooks,
/// so that it behaves the same however git is set up.
const GIT_STEPS: [&[&str]; 7] = [
    &["init", "--quiet", "--initial-branch=main", "--template="],
    &["config", "user.name", "Ratchet demo"],
    &["config", "user.email", "demo@example.invalid"],
    &["config", "commit.gpgSign", "false"],
    &["config", "core.hooksPath", ".git/hooks"],
    &["add", "--all", "--force"],
    &["commit", "--quiet", "--message=Start the shop"],
];

/// Writes the project as a repository with one commit, and returns its folder.
pub fn create(host: &Host, wanted: Option<&Path>) -> Result<PathBuf> {
    let find = |program| {
        host.which(program).ok_or_else(|| {
            Error::invalid(format!("the demo needs {program}, which is not on PATH"))
                .with_hint(format!("install {program}, then run `ratchet demo` again"))
        })
    };
    find("python3")?;
    let git = find("git")?;

    let folder = empty_folder(host, wanted)?;
    for (name, contents) in FILES {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&path, contents))
            .context(|| format!("cannot write {}", path.display()))?;
    }
    for step in GIT_STEPS {
        let inherited = host.env.iter().filter(|(name, _)| is_safe_to_inherit(name));
        let ran = Command::new(&git).args(step).current_dir(&folder).env_clear().envs(inherited).output();
        let ran = ran.context(|| "cannot run git")?;
        if !ran.status.success() {
            return Err(Error::system(format!("`git {}` failed in {}", step[0], folder.display()))
                .with_cause(text::one_line(&String::from_utf8_lossy(&ran.stderr), 1000)));
        }
    }
    Ok(folder)
}

fn empty_folder(host: &Host, wanted: Option<&Path>) -> Result<PathBuf> {
    let folder = match wanted {
        Some(wanted) => host.cwd.join(wanted),
        None => tempfile::TempDir::with_prefix("ratchet-demo-")
            .context(|| "cannot make a temporary folder")?
            .keep(),
    };
    let trouble = || format!("cannot use the folder {}", folder.display());
    fs::create_dir_all(&folder).context(trouble)?;
    if fs::read_dir(&folder).context(trouble)?.next().is_some() {
        return Err(Error::invalid(format!("{} is not empty", folder.display()))
            .with_hint("name a new folder, or leave out --folder"));
    }
    folder.canonicalize().context(trouble)
}
