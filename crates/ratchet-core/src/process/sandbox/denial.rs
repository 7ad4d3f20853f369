//! Recognises the sandbox's refusals in a job's output.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Profile;
use crate::Project;

static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)read-only file system|permission denied|operation not permitted|EROFS|EACCES")
});
static ABSENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)no such file|not found|ENOENT"));
static OFFLINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)network is unreachable|failure in name resolution|could not resolve host|ENETUNREACH|EAI_AGAIN",
    )
});
static NO_MEMORY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"MemoryError|out of memory|memory allocation of|Cannot allocate memory"));
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"['"`‘](/[^'"`’]+)['"`’]|(?:^|[ (=])(/[^ \t:,'"`)]+)"#));
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([A-Za-z0-9_.+-]+)['’]?: (?:command not found|not found|Permission denied)|: '([A-Za-z0-9_.+-]+)'$",
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Something that the sandbox seems to have refused. Shown, it names the setting that lifts it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Denial {
    Write(PathBuf),
    /// A file, or a new folder, directly in the home. Allowing the folder around it would allow too much.
    InHome(PathBuf),
    /// A write to the user's checkout or repository, which no setting should allow.
    Checkout(PathBuf),
    Read(PathBuf),
    Program(String),
    Network,
    Memory,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(
                f,
                "the sandbox denied a write to {}; to allow it, add {:?} to `sandbox.write` in ratchet.toml",
                path.display(),
                folder_of(path)
            ),
            Self::InHome(path) => write!(
                f,
                "the sandbox denied a write to {}; start the command with `HOME=$TMPDIR` or, if that is a folder to keep, add {path:?} to `sandbox.write` in ratchet.toml",
                path.display()
            ),
            Self::Checkout(path) => write!(
                f,
                "the sandbox denied a write to {}, in your checkout; use a relative path, which stays in the slot",
                path.display()
            ),
            Self::Read(path) => write!(
                f,
                "the strict sandbox hides {}; to allow it, add {:?} to `sandbox.read` in ratchet.toml",
                path.display(),
                folder_of(path)
            ),
            Self::Program(name) => write!(
                f,
                "the strict sandbox hides the program `{name}`; to allow it, add {name:?} to `sandbox.programs` in ratchet.toml"
            ),
            Self::Network => {
                f.write_str("the strict sandbox has no network; only `sandbox.enabled = false` lifts that")
            }
            Self::Memory => {
                f.write_str("the strict sandbox caps memory; to allow more, raise `sandbox.memory_mb`")
            }
        }
    }
}

/// The narrowest folder to allow: a tool that failed to make its own folder needs only that.
fn folder_of(path: &Path) -> &Path {
    // A name there is another at each run.
    let existing = path.ancestors().find(|place| place.exists());
    if let Some(shared) = existing.filter(|place| *place == Path::new(super::profiles::SHARED_TEMP)) {
        return shared;
    }
    let names_a_file = path.is_file() || path.extension().is_some();
    path.parent().filter(|_| names_a_file).unwrap_or(path)
}

pub(super) fn find(output: &str, profile: Profile, project: &Project) -> Option<Denial> {
    // Cargo and others give the path in one line, and the cause a few lines below.
    let mut last_path = None;
    for (number, line) in output.lines().enumerate() {
        if let Some(path) = PATH.captures_iter(line).last().and_then(|found| found.get(1).or(found.get(2))) {
            last_path = Some((number, Path::new(path.as_str())));
        }
        let path_within = |lines| last_path.filter(|(at, _)| number - at <= lines).map(|(_, path)| path);
        if profile == Profile::Strict
            && let Some(denial) = of_strict(line, path_within(0), project)
        {
            return Some(denial);
        }
        if REFUSED.is_match(line)
            && let Some(path) = path_within(3).filter(|path| user_could_write(path, project))
        {
            let in_checkout = project.git.as_ref().is_some_and(|git| path.starts_with(&git.top));
            let in_home = project.host.home().is_ok_and(|home| path.parent() == Some(&home));
            return Some(match path.to_owned() {
                path if in_checkout => Denial::Checkout(path),
                path if in_home && !path.is_dir() => Denial::InHome(path),
                path => Denial::Write(path),
            });
        }
    }
    None
}

fn of_strict(line: &str, path: Option<&Path>, project: &Project) -> Option<Denial> {
    if OFFLINE.is_match(line) {
        return Some(Denial::Network);
    }
    if NO_MEMORY.is_match(line) {
        return Some(Denial::Memory);
    }
    if !ABSENT.is_match(line) && !REFUSED.is_match(line) {
        return None;
    }
    let program = PROGRAM.captures(line).and_then(|found| found.get(1).or(found.get(2)));
    if let Some(name) = program.map(|name| name.as_str()).filter(|name| project.host.which(name).is_some()) {
        return Some(Denial::Program(name.to_owned()));
    }
    let hidden =
        |path: &&Path| path.exists() && !super::profiles::is_system(path) && !in_slots(path, project);
    path.filter(hidden).map(|path| Denial::Read(path.to_owned()))
}

/// If the user could not have written it either, or it is the slot's own, the sandbox is not the cause.
fn user_could_write(path: &Path, project: &Project) -> bool {
    let existing = path.ancestors().find(|place| place.exists());
    let is_installed = super::profiles::is_system(path) && path.is_file();
    !in_slots(path, project)
        && !is_installed
        && existing.is_some_and(|place| nix::unistd::access(place, nix::unistd::AccessFlags::W_OK).is_ok())
}

fn in_slots(path: &Path, project: &Project) -> bool {
    project.host.cache_dir().is_ok_and(|cache| path.starts_with(cache))
}
