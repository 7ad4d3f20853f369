//! Starts git: closed input, a fixed language, no hooks, and none of the variables that redirect it.

use std::ffi::{OsStr, OsString};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use super::Repo;
use crate::host::Host;
use crate::store::Lock;
use crate::types::Oid;
use crate::{Context, Error, Result, text};

/// Git's variables that say who the user is or how to reach a server, by the start of their names.
const HARMLESS_VARIABLES: [&str; 17] = [
    "GIT_ASKPASS",
    "GIT_ATTR_NOSYSTEM",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_VALUE_",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
];

/// False for `GIT_DIR`, `GIT_INDEX_FILE` and the like, which are set when ratchet is started from a hook
/// or an alias, and would point a child's git at the wrong repository.
pub fn is_safe_to_inherit(variable: &OsStr) -> bool {
    let name = variable.as_bytes();
    !name.starts_with(b"GIT_") || HARMLESS_VARIABLES.iter().any(|start| name.starts_with(start.as_bytes()))
}

pub(super) struct Launcher {
    pub host: Arc<Host>,
    program: PathBuf,
}

impl Launcher {
    pub fn new(host: &Arc<Host>) -> Result<Self> {
        let missing = || Error::invalid("git is not on PATH").with_hint("install git 2.39 or later");
        Ok(Self { host: host.clone(), program: host.which("git").ok_or_else(missing)? })
    }
}

/// One git command, not yet started.
pub(crate) struct Git<'a> {
    repo: &'a Repo,
    folder: &'a Path,
    settings: Vec<String>,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    input: Input<'a>,
    own_session: bool,
}

enum Input<'a> {
    Closed,
    Bytes(Vec<u8>),
    Lock(&'a Lock),
}

impl Repo {
    pub(crate) fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git<'_> {
        let settings = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false"];
        let settings = settings.map(String::from).into();
        Git {
            repo: self,
            folder: self.top(),
            settings,
            args: vec![],
            env: vec![],
            input: Input::Closed,
            own_session: false,
        }
        .args(args)
    }
}

impl<'a> Git<'a> {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Ends the arguments with paths, in which no character is special.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1").args(["--"]).args(paths)
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    /// Overrides settings, each given as `name=value`.
    pub fn settings(mut self, settings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.extend(settings.into_iter().map(Into::into));
        self
    }

    /// Leaves the user's settings as they are, hooks included.
    pub fn with_users_settings(mut self) -> Self {
        self.settings.clear();
        self
    }

    pub fn folder(mut self, folder: &'a Path) -> Self {
        self.folder = folder;
        self
    }

    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Input::Bytes(bytes.into());
        self
    }

    /// Keeps `lock` held until git has exited, even if ratchet is killed first.
    pub fn holding(mut self, lock: &'a Lock) -> Self {
        self.input = Input::Lock(lock);
        self
    }

    /// A prompt for a passphrase then fails at once, and does not wait all night.
    pub fn without_terminal(mut self) -> Self {
        self.own_session = true;
        self
    }

    pub(super) fn command(&self) -> Command {
        let launcher = &self.repo.0.launcher;
        let mut command = Command::new(&launcher.program);
        command.env_clear().envs(launcher.host.env.iter().filter(|(name, _)| is_safe_to_inherit(name)));
        command.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").envs(self.env.iter().cloned());
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting])).args(&self.args);
        command.current_dir(self.folder);
        if self.own_session {
            command.env_remove("GPG_TTY");
            // SAFETY: `setsid` is safe to call between fork and exec, and the closure allocates nothing.
            unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        } else {
            // In a group of its own, a Ctrl-C does not stop it halfway through a write.
            command.process_group(0);
        }
        command
    }

    /// A file with no name, which therefore never stays behind.
    pub(super) fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        tempfile::tempfile_in(&self.repo.location().git_dir)
    }

    /// Runs it, whatever its exit status.
    pub fn output(&self) -> Result<Output> {
        let run = || {
            let input = match &self.input {
                Input::Closed => Stdio::null(),
                Input::Lock(lock) => lock.file().try_clone()?.into(),
                Input::Bytes(bytes) => {
                    let mut file = self.scratch_file()?;
                    file.write_all(bytes)?;
                    file.rewind()?;
                    file.into()
                }
            };
            self.command().stdin(input).output()
        };
        run().context(|| format!("cannot run {}", self.name()))
    }

    /// Its standard output, if it exits with one of `codes`.
    pub fn accepting(&self, codes: &[i32]) -> Result<Vec<u8>> {
        let output = self.output()?;
        match output.status.code() {
            Some(code) if codes.contains(&code) => Ok(output.stdout),
            _ => Err(self.failure(&output.stderr)),
        }
    }

    pub fn run(&self) -> Result<Vec<u8>> {
        self.accepting(&[0])
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }

    pub fn oid(&self) -> Result<Oid> {
        self.text().map(Oid::new)
    }

    pub fn failure(&self, stderr: &[u8]) -> Error {
        let said = String::from_utf8_lossy(stderr);
        Error::system(format!("{} failed", self.name())).with_cause(text::one_line(&said, 1000))
    }

    fn name(&self) -> String {
        format!("`git {}`", self.args.first().map(|verb| verb.to_string_lossy()).unwrap_or_default())
    }
}

/// Paths as git reads them under `-z`.
pub(crate) fn nul_joined(paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_bytes(), b"\0"].concat()).collect()
}

/// Paths as git prints them under `-z`.
pub(crate) fn nul_split(output: &[u8]) -> impl Iterator<Item = &Path> {
    output
        .split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| OsStr::from_bytes(path).as_ref())
}
