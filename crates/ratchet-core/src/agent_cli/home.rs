//! Lets a CLI in the sandbox keep conversations and refresh its login, but change none of its settings.
//!
//! A setting that an agent wrote, such as a hook, would later run outside the sandbox. So a CLI that
//! insists on writing beside its settings gets a private folder with links to the user's.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Cli;
use crate::host::{Host, is_older};
use crate::process::Job;
use crate::{Context, Result};

const CODEX_SETTINGS: [&str; 8] =
    ["config.toml", "auth.json", "AGENTS.md", "AGENTS.override.md", "hooks.json", "rules", "prompts", ".env"];
const GEMINI_SETTINGS: [&str; 10] = [
    "settings.json",
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
    "GEMINI.md",
    ".env",
    "commands",
    "extensions",
    "skills",
    "policies",
];
const XDG_FOLDERS: [(&str, &str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config", "config"),
    ("XDG_DATA_HOME", ".local/share", "data"),
    ("XDG_STATE_HOME", ".local/state", "state"),
    ("XDG_CACHE_HOME", ".cache", "cache"),
];
const INSTALLED: [&str; 5] = [".gitignore", "node_modules", "package.json", "package-lock.json", "bun.lock"];

pub(super) struct Home<'a> {
    host: &'a Host,
    cli: Cli,
    /// The user's own folder for the CLI.
    pub users: PathBuf,
    /// One for each working folder, since that is where a conversation is resumed. None outside the sandbox.
    pub private: Option<PathBuf>,
}

impl<'a> Home<'a> {
    pub fn new(host: &'a Host, cli: Cli, folder: &Path, confined: bool) -> Result<Self> {
        let key = xxhash_rust::xxh3::xxh3_64(folder.as_os_str().as_encoded_bytes());
        // A home that stayed in use would never be pruned, and would keep every conversation.
        let month = host.clock.now().strftime("%Y-%m");
        let private = host.cache_dir()?.join(format!("homes/{cli}-{key:016x}-{month}"));
        Ok(Self { host, cli, users: users_folder(host, cli)?, private: confined.then_some(private) })
    }

    /// The CLI's folder as this run sees it.
    pub fn conversations(&self) -> PathBuf {
        match (&self.private, self.cli) {
            (Some(private), Cli::Gemini) => private.join(".gemini"),
            (Some(private), _) => private.clone(),
            (None, _) => self.users.clone(),
        }
    }

    pub fn furnish(&self, job: Job) -> io::Result<Job> {
        let Some(private) = &self.private else { return Ok(job) };
        // These two write a refreshed login in place. The others' way is in `renewal`.
        let logins: &[&str] = match self.cli {
            Cli::Gemini => &["oauth_creds.json", "gemini-credentials.json"],
            Cli::OpenCode => &["auth.json"],
            Cli::Claude | Cli::Codex => &[],
        };
        let logins = logins.iter().map(|name| self.users.join(name)).filter(|file| file.is_file());
        let job = logins.fold(job, Job::writable);
        if self.cli == Cli::Claude {
            return make(&self.users.join("projects")).map(|projects| job.writable(projects));
        }
        fs::File::open(make(private)?)?.set_modified(std::time::SystemTime::now())?;
        let job = job.writable(private);
        match self.cli {
            Cli::Codex => link(private, &self.users, CODEX_SETTINGS).map(|()| job.env("CODEX_HOME", private)),
            Cli::Gemini => link(&self.conversations(), &self.users, GEMINI_SETTINGS)
                .map(|()| job.env("GEMINI_CLI_HOME", private)),
            _ => self.furnish_opencode(job, private),
        }
    }

    /// OpenCode writes in all four XDG folders. The tools that it runs use them too, and so find
    /// links to their own folders in the private ones.
    fn furnish_opencode(&self, mut job: Job, private: &Path) -> io::Result<Job> {
        for (variable, usual, name) in XDG_FOLDERS {
            let users = self
                .host
                .var(variable)
                .map_or(self.host.home().unwrap_or_default().join(usual), PathBuf::from);
            let (own, users_own) = (private.join(name).join("opencode"), users.join("opencode"));
            link(&private.join(name), &users, entries(&users).filter(|entry| entry != "opencode"))?;
            match name {
                // It rewrites these as it installs its plugins' packages.
                "config" => link(
                    &own,
                    &users_own,
                    entries(&users_own).filter(|entry| !INSTALLED.iter().any(|own| entry == own)),
                )?,
                "data" => link(&own, &users_own, ["auth.json"])?,
                _ => {}
            }
            job = job.env(variable, private.join(name));
        }
        Ok(job)
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

/// The links are made anew for each run, so that nothing which an agent put in their place lasts.
fn link(folder: &Path, users: &Path, names: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<()> {
    if folder.is_symlink() {
        fs::remove_file(folder)?;
    }
    make(folder)?;
    for (link, original) in names.into_iter().map(|name| (folder.join(&name), users.join(&name))) {
        if fs::read_link(&link).is_ok_and(|target| target == original) {
            continue;
        }
        let _ = fs::remove_file(&link).or_else(|_| fs::remove_dir_all(&link));
        match original.exists().then(|| symlink(original, link)) {
            // Questions to one CLI share a folder, and may be setting it up at once.
            Some(Err(cause)) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn users_folder(host: &Host, cli: Cli) -> Result<PathBuf> {
    let (variable, otherwise, inside) = match cli {
        Cli::Claude => ("CLAUDE_CONFIG_DIR", ".claude", ""),
        Cli::Codex => ("CODEX_HOME", ".codex", ""),
        Cli::Gemini => ("GEMINI_CLI_HOME", "", ".gemini"),
        Cli::OpenCode => ("XDG_DATA_HOME", ".local/share", "opencode"),
    };
    Ok(host
        .var(variable)
        .map_or_else(|| host.home().map(|home| home.join(otherwise)), |set| Ok(set.into()))?
        .join(inside))
}

fn make(folder: &Path) -> io::Result<&Path> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map(|()| folder)
}

pub(super) fn prune(host: &Host, before: Timestamp) -> Result<()> {
    let homes = fs::read_dir(host.cache_dir()?.join("homes")).into_iter().flatten().flatten();
    let mut old = homes.filter(|home| is_older(home.metadata(), before));
    old.try_for_each(|home| {
        fs::remove_dir_all(home.path()).context(|| format!("cannot remove {}", home.path().display()))
    })
}
