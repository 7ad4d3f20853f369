//! An isolated environment: cleared variables, a temporary home and no outside git settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// The real Python first, because version managers' shims are slow and need the real home.
static SEARCH_PATH: LazyLock<String> = LazyLock::new(|| {
    let folder_of = |program: &str, args: &[&str]| {
        let output = Command::new(program).args(args).output().ok()?;
        let path = PathBuf::from(String::from_utf8(output.stdout).ok()?.trim());
        Some(path.parent()?.display().to_string())
    };
    let python = folder_of("python3", &["-c", "import sys; print(sys.executable)"]);
    let cargo = folder_of("rustup", &["which", "cargo"]);
    let folders: Vec<_> = [python, cargo, std::env::var("PATH").ok()].into_iter().flatten().collect();
    folders.join(":")
});

pub struct TestEnv {
    _temp: TempDir,
    scratch: PathBuf,
    binary: Option<PathBuf>,
    /// The folder in which commands run and paths are resolved.
    pub root: PathBuf,
    pub vars: BTreeMap<OsString, OsString>,
}

impl Default for TestEnv {
    fn default() -> Self {
        Self::new()
    }
}

impl TestEnv {
    pub fn new() -> Self {
        let temp = tempfile::Builder::new().prefix("ratchet-test-").tempdir().unwrap();
        let scratch = temp.path().canonicalize().unwrap();
        let root = scratch.join("project");
        let mut env = Self { _temp: temp, scratch, binary: None, root, vars: BTreeMap::new() };
        for folder in [env.root.clone(), env.home(), env.scratch.join("bin")] {
            fs::create_dir(folder).unwrap();
        }
        let identity = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(env.home().join(".gitconfig"), identity).unwrap();
        env.set("HOME", env.home());
        env.set("PATH", format!("{}/bin:{}", env.scratch.display(), *SEARCH_PATH));
        env.set("GIT_CONFIG_NOSYSTEM", "1");
        env.set("LANG", "C.UTF-8");
        env.set("TZ", "UTC");
        env
    }

    #[must_use]
    pub fn with_binary(mut self, binary: impl Into<PathBuf>) -> Self {
        self.binary = Some(binary.into());
        self
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.vars.insert(name.into(), value.as_ref().to_owned());
    }

    /// The folder that holds the project, the home and anything else that a test makes.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.join("home")
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) {
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Puts a shell script first on PATH.
    pub fn add_program(&self, name: &str, body: &str) {
        self.write_script(self.scratch.join("bin").join(name), body);
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.vars).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    /// Runs git, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::from(self.command("git").args(args).output().unwrap()).expect(0).stdout.trim_end().to_owned()
    }

    /// Commits every file, in a new repository if there is none.
    #[track_caller]
    pub fn commit_all(&self, message: &str) {
        if !self
            .root
            .ancestors()
            .take_while(|folder| *folder != self.scratch)
            .any(|folder| folder.join(".git").exists())
        {
            self.git(&["init", "-q"]);
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    pub fn ratchet_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(self.binary.as_ref().expect("call `with_binary` first"));
        command.args(args);
        command
    }

    pub fn ratchet(&self, args: &[&str]) -> Ran {
        self.ratchet_command(args).output().unwrap().into()
    }
}

/// A finished command.
pub struct Ran {
    /// None when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that standard output or standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} in\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{self}"))
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {:?}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

/// Waits for something that another process brings about. The deadline only guards against a hang.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
