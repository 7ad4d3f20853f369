//! Files from Hugging Face, through the cache that its other clients share.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};

use crate::{Error, Result};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const HEARTBEAT: Duration = Duration::from_millis(100);
/// The hub's client has no time-out of its own.
const MAX_SILENCE: Duration = Duration::from_secs(300);

/// Where models come from, and where they are kept.
#[derive(Clone)]
pub struct Hub {
    cache: PathBuf,
    endpoint: String,
    token: Option<String>,
    offline: bool,
}

/// How far one file has come.
#[derive(Debug, Clone, Copy)]
pub struct Download<'a> {
    pub file: &'a str,
    pub bytes: u64,
    /// Zero until the hub has answered.
    pub total_bytes: u64,
}

impl Hub {
    /// Reads the standard variables through `var`: `HF_HUB_CACHE`, `HF_HOME`, `XDG_CACHE_HOME`,
    /// `HF_ENDPOINT`, `HF_TOKEN` and `HF_HUB_OFFLINE`.
    pub fn new<'a>(home: impl Into<PathBuf>, var: impl Fn(&str) -> Option<&'a str>) -> Self {
        let var = |name| var(name).filter(|value| !value.is_empty());
        let home = home.into();
        let path = |name| {
            var(name).map(|value| value.strip_prefix("~/").map_or(value.into(), |rest| home.join(rest)))
        };
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
        let hf_home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        Self {
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| hf_home.join("hub")),
            endpoint: var("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT).to_owned(),
            token: var("HF_TOKEN").map(str::to_owned),
            offline: var("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str())),
        }
    }

    /// The file's place in the cache, if it is there. The layout is the hub's documented one.
    pub(crate) fn cached(&self, model: &str, file: &str) -> Option<PathBuf> {
        let folder = self.cache.join(format!("models--{}", model.replace('/', "--")));
        let commit = std::fs::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(commit.trim()).join(file)).filter(|path| path.is_file())
    }

    /// The file, downloaded unless it is cached. `None` if the hub says that there is no such file.
    pub(crate) fn fetch(
        &self,
        model: &str,
        file: &str,
        keep_going: &mut dyn FnMut(Download) -> bool,
    ) -> Result<Option<PathBuf>> {
        let not_found = |why: String| Error::NotFound { model: model.to_owned(), why };
        let failed = |why: String| Error::Download { model: model.to_owned(), why };
        if !is_model_name(model) {
            return Err(not_found("that is not a name of the form OWNER/NAME".into()));
        }
        if let Some(path) = self.cached(model, file) {
            return Ok(Some(path));
        }
        if self.offline {
            return Err(failed(format!(
                "{file} is not in {}, and HF_HUB_OFFLINE is set",
                self.cache.display()
            )));
        }

        // The client cannot be interrupted, so it gets a thread that can be left behind.
        let (sender, updates) = mpsc::channel();
        let (hub, model_name, file_name) = (self.clone(), model.to_owned(), file.to_owned());
        std::thread::spawn(move || {
            let outcome = hub.download(&model_name, file_name, Relay(sender.clone()));
            sender.send(Update::Ended(outcome)).ok();
        });

        let mut download = Download { file, bytes: 0, total_bytes: 0 };
        let mut last_advance = Instant::now();
        while keep_going(download) {
            match updates.recv_timeout(HEARTBEAT) {
                Ok(Update::Advanced { bytes, total_bytes }) => {
                    if bytes > download.bytes {
                        last_advance = Instant::now();
                    }
                    download = Download { file, bytes, total_bytes };
                }
                Ok(Update::Ended(Ok(path))) => return Ok(Some(path)),
                Ok(Update::Ended(Err(error))) => {
                    return match *error {
                        HFError::EntryNotFound { .. } => Ok(None),
                        HFError::RepoNotFound { .. }
                        | HFError::AuthRequired { .. }
                        | HFError::Forbidden { .. } => Err(not_found(error.to_string())),
                        _ => Err(failed(error.to_string())),
                    };
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(failed("the download broke off".into())),
            }
            if last_advance.elapsed() > MAX_SILENCE {
                return Err(failed(format!("nothing arrived for {} seconds", MAX_SILENCE.as_secs())));
            }
        }
        Err(Error::Cancelled)
    }

    fn download(self, model: &str, file: String, relay: Relay) -> Outcome {
        let mut client = HFClient::builder().cache_dir(self.cache).endpoint(self.endpoint);
        if let Some(token) = self.token {
            client = client.token(token);
        }
        let (owner, name) = hf_hub::split_id(model);
        Ok(client.build_sync()?.model(owner, name).download_file().filename(file).progress(relay).send()?)
    }
}

fn is_model_name(model: &str) -> bool {
    model.split_once('/').is_some_and(|(owner, name)| is_plain_name(owner) && is_plain_name(name))
}

/// Whether the name means itself in both a path and a URL.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first != '.')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

type Outcome = std::result::Result<PathBuf, Box<HFError>>;

enum Update {
    Advanced { bytes: u64, total_bytes: u64 },
    Ended(Outcome),
}

struct Relay(Sender<Update>);

impl ProgressHandler for Relay {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let (bytes, total_bytes) = match event {
            DownloadEvent::Start { total_bytes, .. } => (0, *total_bytes),
            DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. } => {
                (*bytes_completed, *total_bytes)
            }
            DownloadEvent::Progress { files } => match files.last() {
                Some(file) => (file.bytes_completed, file.total_bytes),
                None => return,
            },
            DownloadEvent::Complete => return,
        };
        self.0.send(Update::Advanced { bytes, total_bytes }).ok();
    }
}
