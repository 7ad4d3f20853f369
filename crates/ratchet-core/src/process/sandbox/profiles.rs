//! The files that each profile may read and write.

use std::fs;
use std::path::{Path, PathBuf};

use super::policy::{Access, Policy};
use super::{Profile, environment, programs, toolchains};
use crate::process::Job;
use crate::{Error, Project, Result};

const SYSTEM_FOLDERS: [&str; 15] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/System",
    "/Library",
    "/Applications/Xcode.app",
    "/private/var/db",
    "/private/var/select",
];

/// What is written here would later run outside the sandbox.
const SETTINGS_IN_HOME: [&str; 11] = [
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".config/opencode",
    ".opencode",
    ".gitconfig",
    ".config/git",
    ".cargo/bin",
    ".cargo/config.toml",
    ".npmrc",
];
const SETTINGS_VARIABLES: [&str; 3] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_CONFIG_DIR"];

pub(super) const SHARED_TEMP: &str = "/tmp";

/// As deep as git follows borrowed objects.
const DEEPEST_ALTERNATE: u32 = 5;

pub(super) fn policy(project: &Project, job: &Job, profile: Profile, temp: &Path) -> Policy {
    let mut policy = match profile {
        Profile::Standard => standard(project),
        Profile::Strict => strict(project, job),
    };
    for folder in configured(project, &project.settings.sandbox.write) {
        policy.set(&folder, Access::Write);
    }
    protect(project, &mut policy);
    let in_slots = project.host.cache_dir().is_ok_and(|cache| job.cwd.starts_with(cache));
    if in_slots || !job.cwd.starts_with(checkout(project)) {
        policy.set(&job.cwd, Access::Write);
    }
    policy.allow(&job.cwd, Access::Read);
    for path in job.writable.iter().map(PathBuf::as_path).chain([temp]) {
        policy.set(path, Access::Write);
    }
    job.readable.iter().for_each(|path| policy.set(path, Access::Read));
    policy.allow(Path::new(&job.program), Access::Read);
    policy.freeze(project.store.dir());
    project.git.iter().for_each(|git| policy.freeze(&git.common_dir));
    let home = project.host.home().ok().filter(|_| profile == Profile::Standard && !job.read_only_home);
    for folder in home.into_iter().chain([SHARED_TEMP.into()]) {
        if folder.canonicalize().is_ok_and(|real| !real.starts_with(checkout(project))) {
            policy.throw_away_writes(&folder);
        }
    }
    // What lies beside a checkout in /tmp is the user's work, and no tool's scratch.
    let around = checkout(project).ancestors().find(|folder| folder.parent() == Some(Path::new(SHARED_TEMP)));
    around.into_iter().for_each(|folder| policy.pin(folder));
    policy
}

fn standard(project: &Project) -> Policy {
    let mut policy = Policy::new(Access::Read, true);
    toolchains::caches(&project.host).for_each(|cache| policy.set(&cache.path, Access::Write));
    policy
}

fn strict(project: &Project, job: &Job) -> Policy {
    let mut policy = Policy::new(Access::Hidden, false);
    SYSTEM_FOLDERS.iter().for_each(|folder| policy.allow(Path::new(folder), Access::Read));
    let search_path = environment::search_path(project, job);
    let folders: Vec<_> = search_path.iter().flat_map(std::env::split_paths).collect();
    for private in project.host.home().iter().map(PathBuf::as_path).chain([checkout(project)]) {
        // A service's home can be `/`.
        if private.parent().is_some() {
            policy.limit(private, Access::Hidden);
        }
    }
    let mut readable = toolchains::installations(project, &folders);
    readable.extend(configured(project, &project.settings.sandbox.read));
    if let Some(git) = &project.git {
        add_object_stores(git.common_dir.join("objects"), DEEPEST_ALTERNATE, &mut readable);
    }
    readable.iter().for_each(|path| policy.allow(path, Access::Read));
    programs::apply(project, job, &folders, &mut policy);
    policy
}

/// Keeps what is precious out of a wide entry in `sandbox.write`, such as `/tmp`.
fn protect(project: &Project, policy: &mut Policy) {
    let host = &project.host;
    policy.limit(checkout(project), Access::Read);
    host.cache_dir().iter().for_each(|other_slots| policy.limit(other_slots, Access::Read));
    let mut settings: Vec<PathBuf> =
        SETTINGS_VARIABLES.iter().filter_map(|name| host.var(name)).map(PathBuf::from).collect();
    if let Ok(home) = host.home() {
        settings.extend(SETTINGS_IN_HOME.map(|path| home.join(path)));
        settings.insert(0, home);
    }
    for path in settings {
        if !policy.names(&path) {
            policy.limit(&path, Access::Read);
        }
    }
}

fn checkout(project: &Project) -> &Path {
    project.git.as_ref().map_or(&project.root, |git| &git.top)
}

/// A slot borrows the repository's objects, and the repository may borrow some itself.
fn add_object_stores(objects: PathBuf, depth: u32, stores: &mut Vec<PathBuf>) {
    let alternates = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    for line in alternates.lines().filter(|line| depth > 0 && !line.is_empty() && !line.starts_with('#')) {
        add_object_stores(objects.join(line), depth - 1, stores);
    }
    stores.push(objects);
}

fn configured(project: &Project, paths: &[PathBuf]) -> Vec<PathBuf> {
    let expand = |path: &PathBuf| match (path.strip_prefix("~"), project.host.home()) {
        (Ok(rest), Ok(home)) => home.join(rest),
        _ => project.root.join(path),
    };
    paths.iter().map(expand).collect()
}

/// A job cannot make the folders that it may write, because it may not write their parents.
pub(super) fn make_writable_folders(project: &Project) -> Result<()> {
    toolchains::make_caches(&project.host);
    for folder in configured(project, &project.settings.sandbox.write).iter().filter(|path| !path.exists()) {
        fs::create_dir_all(folder).map_err(|cause| {
            Error::invalid(format!("cannot make {}, which `sandbox.write` names", folder.display()))
                .with_cause(cause)
                .with_hint("correct `sandbox.write` in ratchet.toml")
        })?;
    }
    Ok(())
}

/// Whether even the strict profile may read `path`.
pub(super) fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}
