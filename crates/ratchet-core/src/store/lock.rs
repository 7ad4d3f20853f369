//! Operating-system file locks, which die with their holder.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Store;
use crate::{Context, Result};

/// Held until it is dropped, and until every child that was handed its file has exited.
pub struct Lock(File);

impl Lock {
    /// Takes the lock if nobody holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        Ok(granted(path, file.try_lock())?.then_some(Self(file)))
    }

    pub fn wait(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self(file))
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Store {
    /// Takes the named lock, unless it has an owner.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        // `is_locked` in another process holds it for an instant, and so does a child between fork and exec.
        for _ in 0..20 {
            if let Some(lock) = Lock::try_take(&self.lock_path(name))? {
                return Ok(Some(lock));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(None)
    }

    pub fn lock(&self, name: &str) -> Result<Lock> {
        Lock::wait(&self.lock_path(name))
    }

    pub fn is_locked(&self, name: &str) -> Result<bool> {
        let path = self.lock_path(name);
        Ok(!granted(&path, open(&path)?.try_lock_shared())?)
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.dir().join(format!("{name}.lock"))
    }
}

fn open(path: &Path) -> Result<File> {
    File::options().create(true).append(true).open(path).context(|| format!("cannot open {}", path.display()))
}

fn granted(path: &Path, attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause).context(|| format!("cannot lock {}", path.display())),
    }
}
