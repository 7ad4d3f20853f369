//! Tells a person about journal entries that concern them, by webhook or by a command.

mod webhook;

use std::fmt;
use std::time::Duration;

use jiff::SignedDuration;
use serde::Serialize;

use self::webhook::Webhook;
use crate::host::Cancel;
use crate::process::{Job, Profile, Sandbox};
use crate::store::{Entry, Event, JournalFilter, Lock};
use crate::types::LoopKind;
use crate::{Error, Project, Result};

/// The id of the last journal entry that was looked at.
const CURSOR: &str = "notify.cursor";
const BATCH: u32 = 1000;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// Older entries are no news, as when notifications are set up again after months.
const STALE: SignedDuration = SignedDuration::from_hours(72);

pub struct Notifier {
    project: Project,
    webhook: Option<Webhook>,
    /// The cursor as this process knows it. On a full disk the stored one stays, and all would be sent again and again.
    sent: i64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "notification_failed")]
struct Undelivered {
    #[serde(skip)]
    source: LoopKind,
    error: String,
}

impl fmt::Display for Undelivered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a notification was not delivered: {}", self.error)
    }
}

impl Event for Undelivered {
    fn source(&self) -> LoopKind {
        self.source
    }
}

/// How notifications go out, for `doctor`. Nothing is sent.
pub fn ways(project: &Project) -> Result<Vec<String>> {
    let webhook = Webhook::configured(project)?.map(|webhook| format!("a webhook ({})", webhook.format));
    let command = project.settings.notify.command.as_ref().map(|_| "a command".to_owned());
    Ok(webhook.into_iter().chain(command).collect())
}

impl Notifier {
    /// None when no notifications are set up. What happened before they were is not sent.
    pub fn new(project: &Project) -> Result<Option<Self>> {
        let (store, webhook) = (&project.store, Webhook::configured(project)?);
        if webhook.is_none() && project.settings.notify.command.is_none() {
            return Ok(None);
        }
        if store.state::<i64>(CURSOR)?.is_none() {
            let end = store.journal_end()?;
            store.write(|tx| tx.set_state(CURSOR, &end))?;
        }
        Ok(Some(Self { project: project.clone(), webhook, sent: 0 }))
    }

    /// Sends what is new since any process last did. After a crash, one may be sent twice, but none is lost.
    pub fn deliver_new(&mut self) -> Result<()> {
        let store = &self.project.store;
        let _alone = Lock::wait(&store.dir().join("notify.lock"))?;
        loop {
            self.sent = self.sent.max(store.state(CURSOR)?.unwrap_or(0));
            let entries = store.journal_after(self.sent, &JournalFilter::default(), BATCH)?;
            let Some(last) = entries.last() else { return Ok(()) };
            let is_wanted = |entry: &&Entry| {
                entry.notice.is_some_and(|notice| self.project.settings.notify.on.contains(&notice))
                    && self.project.now().duration_since(entry.at) < STALE
            };
            for entry in entries.iter().filter(is_wanted) {
                let failures: Vec<_> = self.deliver(entry).into_iter().filter_map(Result::err).collect();
                self.sent = entry.id;
                store.write(|tx| {
                    let undelivered =
                        |error: &Error| Undelivered { source: entry.source, error: error.to_string() };
                    failures.iter().try_for_each(|error| tx.emit(&undelivered(error)))?;
                    tx.set_state(CURSOR, &entry.id)
                })?;
            }
            store.write(|tx| tx.set_state(CURSOR, &last.id))?;
        }
    }

    fn deliver(&self, entry: &Entry) -> Vec<Result<()>> {
        let folder = self.project.root.file_name().unwrap_or_default().to_string_lossy();
        let message = format!("ratchet in {folder}: {}", entry.text);
        let posted = self.webhook.iter().map(|webhook| webhook.post(entry, &message));
        let commanded =
            self.project.settings.notify.command.iter().map(|command| self.run(command, entry, &message));
        posted.chain(commanded).collect()
    }

    fn run(&self, command: &str, entry: &Entry, message: &str) -> Result<()> {
        let job = Job::shell(command, &self.project.root)
            .env("RATCHET_NOTICE", entry.notice.map_or("", |notice| notice.as_str()))
            .env("RATCHET_MESSAGE", message)
            .stdin(serde_json::to_vec(entry)?)
            .timeout(COMMAND_TIMEOUT);
        let finished = Sandbox::unconfined(&self.project).run(&job, Profile::Standard, &Cancel::default())?;
        if finished.success() {
            Ok(())
        } else {
            Err(Error::system(format!("`notify.command` {}", finished.summary())))
        }
    }
}
