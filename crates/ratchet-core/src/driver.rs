//! Runs a loop step by step, and owns its lock, its waits, its outages and its stopping.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::host::Cancel;
use crate::redact::redact;
use crate::store::{Event, Notice, Store};
use crate::types::{LoopKind, Outage};
use crate::{Error, ErrorKind, Project, Result, text};

/// How often the owner of a loop looks for a request to stop.
const STOP_POLL: Duration = Duration::from_millis(200);
const FIRST_BACKOFF: Duration = Duration::from_secs(15);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30 * 60);
/// How often a loop whose budget is spent looks whether a new day has brought more.
const BUDGET_RECHECK: Duration = Duration::from_secs(30 * 60);

pub trait Loop {
    const KIND: LoopKind;

    /// Does one cycle. The loop's lock is held, so the first step is where to reconcile after a crash.
    fn step(&mut self, now: Timestamp, cancel: &Cancel) -> Result<Step>;
}

pub enum Step {
    /// Step again at that time; `why` is shown meanwhile.
    WakeAt {
        when: Timestamp,
        why: String,
    },
    Done,
    /// Done with work left, until a person starts it again; `why` is shown meanwhile.
    GiveUp {
        why: String,
    },
}

/// What a loop does about an outage, a spent budget or a failure of the machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Wait and try again: nobody is there to restart it.
    Unattended,
    /// Return the error: somebody asked for a fixed amount of work.
    Attended,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LoopStatus {
    pub running: bool,
    pub pid: Option<u32>,
    pub since: Option<Timestamp>,
    pub next_wake: Option<Timestamp>,
    /// Why it waits, or why it last stopped.
    pub note: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum DriverEvent {
    #[serde(rename = "loop_started")]
    Started { name: LoopKind },
    #[serde(rename = "loop_stopped")]
    Stopped { name: LoopKind, error: Option<String> },
    #[serde(rename = "loop_paused")]
    Paused { name: LoopKind, why: String, seconds: u64, notice: Option<Notice> },
}

impl fmt::Display for DriverEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { name } => write!(f, "{name} started"),
            Self::Stopped { name, error: None } => write!(f, "{name} stopped"),
            Self::Stopped { name, error: Some(error) } => write!(f, "{name} stopped: {error}"),
            Self::Paused { name, why, seconds, .. } => {
                write!(f, "{name} waits {}: {why}", text::span(Duration::from_secs(*seconds)))
            }
        }
    }
}

impl Event for DriverEvent {
    fn source(&self) -> LoopKind {
        let (Self::Started { name } | Self::Stopped { name, .. } | Self::Paused { name, .. }) = self;
        *name
    }

    fn notice(&self) -> Option<Notice> {
        match self {
            Self::Paused { notice, .. } => *notice,
            Self::Stopped { error: Some(_), .. } => Some(Notice::Waiting),
            _ => None,
        }
    }
}

/// Runs `looped` until it is done. Stopping it, by `cancel` or [`request_stop`], gives `Interrupted`.
pub fn drive<L: Loop>(project: &Project, looped: &mut L, patience: Patience, cancel: &Cancel) -> Result<()> {
    let (store, name) = (&project.store, L::KIND);
    let _lock = store.try_lock(name.as_str())?.ok_or_else(|| already_running(store, name))?;
    let running = LoopStatus {
        running: true,
        pid: Some(std::process::id()),
        since: Some(project.now()),
        ..LoopStatus::default()
    };
    store.write(|tx| {
        tx.clear_state(&stop_key(name))?;
        tx.set_state(&status_key(name), &running)?;
        tx.emit(&DriverEvent::Started { name })
    })?;

    let cancel = cancel.child();
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            while cancel.sleep(STOP_POLL).is_ok() {
                if matches!(store.state::<bool>(&stop_key(name)), Ok(Some(_))) {
                    cancel.cancel();
                }
            }
        });
        let _ends_the_watcher = cancel.on_drop();
        steps(project, looped, patience, &cancel)
    });

    let recorded = record_stop(store, name, result.as_ref().map(Option::as_deref));
    result.and(recorded)
}

/// Journals that a loop failed before it could be driven, for when nobody is there to read the error.
pub fn record_failed_start(store: &Store, name: LoopKind, error: &Error) -> Result<()> {
    let _lock = store.try_lock(name.as_str())?.ok_or_else(|| already_running(store, name))?;
    record_stop(store, name, Err(error))
}

fn record_stop(store: &Store, name: LoopKind, ending: Result<Option<&str>, &Error>) -> Result<()> {
    let error =
        ending.err().filter(|error| *error.kind() != ErrorKind::Interrupted).map(Error::with_its_hint);
    let note = error.as_deref().or(ending.unwrap_or_default()).map(|note| redact(note).into_owned());
    store.write(|tx| {
        tx.set_state(&status_key(name), &LoopStatus { note, ..LoopStatus::default() })?;
        tx.emit(&DriverEvent::Stopped { name, error })
    })
}

/// Returns why the loop gave up, if it did.
fn steps<L: Loop>(
    project: &Project,
    looped: &mut L,
    patience: Patience,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let (store, clock) = (&project.store, &project.host.clock);
    let (mut failures, mut told) = (0, None);
    loop {
        cancel.check()?;
        let (when, why) = match unpanicked(|| looped.step(clock.now(), cancel)) {
            Ok(Step::Done) => return Ok(None),
            Ok(Step::GiveUp { why }) => return Ok(Some(why)),
            Ok(Step::WakeAt { when, why }) => {
                (failures, told) = (0, None);
                (when, why)
            }
            Err(error) => {
                let pause = match error.kind() {
                    _ if patience == Patience::Attended => return Err(error),
                    ErrorKind::Outage(outage) if !outage.needs_person() => {
                        outage_pause(outage, failures, clock.now())
                    }
                    ErrorKind::Limit => BUDGET_RECHECK,
                    ErrorKind::System => backoff(failures),
                    _ => return Err(error),
                };
                let budget = *error.kind() == ErrorKind::Limit;
                let is_lasting = backoff(failures) == LONGEST_BACKOFF;
                let notice =
                    if budget { Some(Notice::Budget) } else { is_lasting.then_some(Notice::Waiting) };
                let notice = notice.filter(|notice| told.replace(*notice) != Some(*notice));
                if !budget || notice.is_some() {
                    let paused = DriverEvent::Paused {
                        name: L::KIND,
                        why: error.to_string(),
                        seconds: pause.as_secs(),
                        notice,
                    };
                    // A full disk refuses this too, and the wait may be what mends it.
                    let _ = store.emit(&paused);
                }
                failures += 1;
                (clock.after(pause), error.to_string())
            }
        };
        let _ = show_wait(store, L::KIND, Some((Some(when), why)));
        clock.sleep_until(when, cancel)?;
        let _ = show_wait(store, L::KIND, None);
    }
}

/// Makes a panic an error, so that it is journalled and nothing waits all night for the thread.
pub(crate) fn unpanicked<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(job));
    caught.unwrap_or_else(|_| {
        Err(Error::system("ratchet ran into a fault of its own; standard error has the details"))
    })
}

pub fn require_free(store: &Store, name: LoopKind) -> Result<()> {
    if store.is_locked(name.as_str())? { Err(already_running(store, name)) } else { Ok(()) }
}

fn already_running(store: &Store, name: LoopKind) -> Error {
    let pid = status(store, name).ok().and_then(|status| status.pid);
    let owner = pid.map(|pid| format!(" (process {pid})")).unwrap_or_default();
    Error::conflict(format!("the {name} loop is already running here{owner}"))
        .with_hint("see it with `ratchet status`, or end it with `ratchet stop`")
}

fn backoff(failures: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_BACKOFF)
}

/// How long to wait before probing a provider again, after `failures` earlier probes failed.
pub fn outage_pause(outage: &Outage, failures: u32, now: Timestamp) -> Duration {
    // Providers still refuse some calls after the reset that they stated; then back off as usual.
    let stated = outage.until.and_then(|until| Duration::try_from(until.duration_since(now)).ok());
    stated.map_or_else(|| backoff(failures), |wait| wait + Duration::from_secs(1))
}

/// Publishes when and why a running loop waits, or that it no longer does.
pub fn show_wait(store: &Store, name: LoopKind, wait: Option<(Option<Timestamp>, String)>) -> Result<()> {
    let (next_wake, note) = wait.map_or((None, None), |(when, why)| (when, Some(redact(&why).into_owned())));
    store.write(|tx| {
        let status: LoopStatus = crate::store::state(tx, &status_key(name))?.unwrap_or_default();
        tx.set_state(&status_key(name), &LoopStatus { next_wake, note, ..status })
    })
}

/// The state of a loop, whichever process runs it.
pub fn status(store: &Store, name: LoopKind) -> Result<LoopStatus> {
    let stored: LoopStatus = store.state(&status_key(name))?.unwrap_or_default();
    if stored.running && !store.is_locked(name.as_str())? {
        return Ok(LoopStatus { note: Some("its process was killed".to_owned()), ..LoopStatus::default() });
    }
    Ok(stored)
}

/// Asks the owner of a loop to stop it. Returns whether it was running.
pub fn request_stop(store: &Store, name: LoopKind) -> Result<bool> {
    let running = store.is_locked(name.as_str())?;
    if running {
        store.write(|tx| tx.set_state(&stop_key(name), &true))?;
    }
    Ok(running)
}

fn status_key(name: LoopKind) -> String {
    format!("driver.{name}.status")
}

fn stop_key(name: LoopKind) -> String {
    format!("driver.{name}.stop")
}

#[cfg(test)]
mod tests {
    use ratchet_testkit::TestEnv;

    use super::*;
    use crate::host::{Clock, Host};
    use crate::store::JournalFilter;

    struct Failing(std::vec::IntoIter<ErrorKind>);

    impl Loop for Failing {
        const KIND: LoopKind = LoopKind::Learn;

        fn step(&mut self, _: Timestamp, _: &Cancel) -> Result<Step> {
            self.0.next().map_or(Ok(Step::Done), |kind| Err(Error::new(kind, "no")))
        }
    }

    fn notices(failures: Vec<ErrorKind>) -> Vec<Notice> {
        let env = TestEnv::new();
        let clock = Clock::simulated(Timestamp::UNIX_EPOCH);
        let project = Project::open(Host { clock, ..Host::new(&env.root, env.vars.clone()) }).unwrap();
        drive(&project, &mut Failing(failures.into_iter()), Patience::Unattended, &Cancel::default())
            .unwrap();
        let entries = project.store.journal_after(0, &JournalFilter::default(), 100).unwrap();
        entries.into_iter().filter_map(|entry| entry.notice).collect()
    }

    #[test]
    fn a_person_is_told_once_of_a_lasting_failure_or_a_spent_budget() {
        use ErrorKind::{Limit, System};
        assert_eq!(notices(vec![System; 3]), []);
        assert_eq!(notices(vec![System; 20]), [Notice::Waiting]);
        assert_eq!(notices(vec![System, Limit, Limit]), [Notice::Budget]);
    }
}
