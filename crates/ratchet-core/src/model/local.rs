//! The embedded model.

use std::sync::OnceLock;

use super::failure::Failure;
use super::{Answer, Request};
use crate::host::Cancel;
use crate::{Error, Project, Result};

/// How far the download of one file of weights has come, in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Download<'a> {
    pub name: &'a str,
    pub done: u64,
    pub total: u64,
}

type Watcher = Box<dyn Fn(Download<'_>) + Send + Sync>;
static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// Sets what shows downloads for this process. Only the first call counts.
pub fn on_download(watcher: impl Fn(Download<'_>) + Send + Sync + 'static) {
    let _ = WATCHER.set(Box::new(watcher));
}

/// For whatever loads weights.
pub fn report_download(download: Download<'_>) {
    if let Some(watcher) = WATCHER.get() {
        watcher(download);
    }
}

pub enum Embedded {}

impl Embedded {
    pub fn new(_: &Project, _: Option<&str>) -> Result<Self> {
        Err(Error::invalid("this ratchet was built without the embedded model"))
    }

    pub fn ask(&self, _: &Request, _: &Cancel) -> Result<Answer, Failure> {
        match *self {}
    }
}
