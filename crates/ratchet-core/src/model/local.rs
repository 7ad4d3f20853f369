//! The embedded model, loaded once for the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ratchet_local::{Chat, Ending, Hub, Options, Source};

use super::download::{self, Download};
use super::failure::{Failure, overflow};
use super::{Answer, Request, Role};
use crate::budget::Charge;
use crate::host::Cancel;
use crate::types::{Outage, OutageKind, Tokens};
use crate::{Error, Project, Result};

const FENCE: &str = "```";

pub struct Embedded {
    source: Source,
}

impl Embedded {
    pub fn new(project: &Project, model: Option<&str>) -> Result<Self> {
        Ok(Self { source: weights(project, model.unwrap_or(Chat::DEFAULT_MODEL))? })
    }

    pub fn needs_download(&self) -> bool {
        !self.source.is_downloaded()
    }

    pub fn ask(&self, request: &Request, cancel: &Cancel) -> Result<Answer, Failure> {
        let (turns, start) = match request.turns.split_last() {
            Some((last, earlier)) if last.role == Role::Assistant => (earlier, last.text.as_str()),
            _ => (&request.turns[..], ""),
        };
        let system = Some(&request.system)
            .filter(|text| !text.is_empty())
            .map(|text| (ratchet_local::Role::System, text));
        let turns = turns.iter().map(|turn| match turn.role {
            Role::User => (ratchet_local::Role::User, &turn.text),
            Role::Assistant => (ratchet_local::Role::Assistant, &turn.text),
        });
        let turns: Vec<_> =
            system.into_iter().chain(turns).map(|(role, text)| ratchet_local::Turn { role, text }).collect();
        let in_block = start.matches(FENCE).count() % 2 == 1;
        let options = Options {
            max_tokens: request.max_tokens as usize,
            temperature: request.temperature.unwrap_or_default() as f32,
            seed: request.seed.unwrap_or_else(|| fastrand::u64(..)),
            stop: in_block.then(|| FENCE.to_owned()).into_iter().collect(),
            reply_start: start.to_owned(),
        };
        let reply =
            self.load(cancel)?.generate(&turns, &options, |_| !cancel.is_cancelled()).map_err(Error::from)?;
        let cut_short = reply.ending == Ending::CutShort;
        let tokens = Tokens {
            input: (reply.prompt_tokens - reply.cached_tokens) as u64,
            output: reply.reply_tokens as u64,
            cache_read: reply.cached_tokens as u64,
            cache_write: 0,
        };
        let text =
            if in_block && !cut_short { format!("{}\n{FENCE}", reply.text.trim_end()) } else { reply.text };
        Ok(Answer { text, charge: Charge { tokens, ..Charge::usd(0.0) }, cut_short })
    }

    fn load(&self, cancel: &Cancel) -> Result<Arc<Chat>> {
        static LOADED: Mutex<BTreeMap<String, Arc<Chat>>> = Mutex::new(BTreeMap::new());
        let key = match &self.source {
            Source::Hub { name, .. } => name.clone(),
            Source::Folder(folder) => folder.display().to_string(),
        };
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(chat) = loaded.get(&key) {
            return Ok(chat.clone());
        }
        let chat = Arc::new(Chat::load(&self.source, watch_download(cancel))?);
        Ok(loaded.entry(key).or_insert(chat).clone())
    }
}

/// A folder, named from the project's root, or else a model on Hugging Face.
pub fn weights(project: &Project, name: &str) -> Result<Source> {
    let folder = match name.strip_prefix("~/") {
        Some(rest) => project.host.home()?.join(rest),
        None => project.root.join(name),
    };
    if folder.is_dir() {
        Ok(Source::Folder(folder))
    } else if name.starts_with(['/', '.', '~']) {
        Err(Error::invalid(format!("{} is not a folder", folder.display()))
            .with_hint("give a folder of weights, or a Hugging Face name as OWNER/NAME"))
    } else {
        let hub = Hub::new(project.host.home()?, |variable| project.host.var(variable));
        Ok(Source::Hub { name: name.to_owned(), hub })
    }
}

/// The callback for loading weights: it shows their download, and ends it when `cancel` does.
pub fn watch_download(cancel: &Cancel) -> impl FnMut(ratchet_local::Download<'_>) -> bool {
    |progress| {
        download::report(Download { name: progress.file, done: progress.bytes, total: progress.total_bytes });
        !cancel.is_cancelled()
    }
}

impl From<ratchet_local::Error> for Error {
    fn from(cause: ratchet_local::Error) -> Self {
        use ratchet_local::Error as Local;
        let error = match &cause {
            Local::Cancelled => Self::interrupted(),
            Local::ContextFull { .. } => overflow(cause.to_string()),
            Local::Download { .. } => Outage::new(OutageKind::Unavailable, cause.to_string()).into(),
            Local::Failed(_) => Self::system(cause.to_string()),
            _ => Self::invalid(cause.to_string()),
        };
        cause.hint().into_iter().fold(error, Self::with_hint)
    }
}
