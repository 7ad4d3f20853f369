//! What the core knows of the machine: environment, folders and clock.

mod cancel;
mod clock;
mod crash;
mod location;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub use cancel::Cancel;
pub use clock::{Clock, is_older};
pub use crash::crash_point;
pub use location::GitLocation;

use crate::{Context, Error, Result};

#[derive(Clone)]
pub struct Host {
    pub cwd: PathBuf,
    pub env: BTreeMap<OsString, OsString>,
    pub clock: Clock,
}

impl Host {
    pub fn from_process() -> Result<Self> {
        Ok(Self::new(
            std::env::current_dir().context(|| "cannot tell the current folder")?,
            std::env::vars_os(),
        ))
    }

    pub fn new(cwd: impl Into<PathBuf>, env: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { cwd: cwd.into(), env: env.into_iter().collect(), clock: Clock::real() }
    }

    /// An environment variable; an empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Result<PathBuf> {
        let unset =
            || Error::invalid("HOME is not set").with_hint("set HOME to a folder that ratchet may write");
        self.var("HOME").map(PathBuf::from).ok_or_else(unset)
    }

    /// Ratchet's folder in the user's cache.
    pub fn cache_dir(&self) -> Result<PathBuf> {
        let cache = match self.var("XDG_CACHE_HOME") {
            Some(folder) => PathBuf::from(folder),
            None => self.home()?.join(".cache"),
        };
        Ok(cache.join("ratchet"))
    }

    /// Finds a program on this host's PATH.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        which::which_in(program, self.env.get(OsStr::new("PATH")), &self.cwd).ok()
    }
}
