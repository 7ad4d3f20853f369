//! Reads what is new in the logs, runs the self-test, and records both.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::events::EvolveEvent;
use super::{failures, probation};
use crate::host::Cancel;
use crate::logs::{Digest, JOURNALD, Positions, Scanner, digest_text, named_files, read_journal, read_whole};
use crate::process::{Job, Profile, Sandbox};
use crate::scores::{self, ScoreKind, ScoreSource};
use crate::store::{self, Tx};
use crate::{Error, ErrorKind, Project, Result, redact, text};

const BOOKMARKS: &str = "evolve.bookmarks";
const LOCK: &str = "evolve-logs";
const DREAM_OUTPUT: usize = 4 << 20;
const LARGEST_SECRET_FILE: u64 = 64 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Bookmarks {
    files: Positions,
    cursors: BTreeMap<String, String>,
    /// What could not be read, so that each fault is told once.
    complaints: BTreeSet<String>,
}

/// The failures in whole files or globs, named from `folder`. It needs no project, and stores nothing.
pub fn read_logs(folder: &Path, logs: &[String], cancel: &Cancel) -> Result<Digest> {
    let mut scanner = Scanner::new(None);
    logs.iter().try_for_each(|log| read_whole(folder, log, &mut scanner, cancel))?;
    Ok(scanner.finish())
}

/// The failures in sources as `evolve.logs` names them, from their start. It stores nothing.
pub fn read_sources(project: &Project, sources: &[String], cancel: &Cancel) -> Result<Digest> {
    let mut bookmarks = Bookmarks::default();
    let digest = read_on(project, sources, &mut bookmarks, cancel)?;
    bookmarks.complaints.pop_first().map_or(Ok(digest), |complaint| Err(Error::invalid(complaint)))
}

/// Those of `sources` that name no file, which may be a slip of the pen or a service that has not started.
pub fn missing_logs(project: &Project, sources: &[String]) -> Result<Vec<String>> {
    let mut patterns = file_patterns(project, sources)?;
    patterns.retain(|pattern| named_files(&project.root, pattern).next().is_none());
    Ok(patterns)
}

pub(super) fn log_files(project: &Project) -> Result<Vec<PathBuf>> {
    let patterns = file_patterns(project, &project.settings.evolve.logs)?;
    Ok(patterns.iter().flat_map(|pattern| named_files(&project.root, pattern)).collect())
}

/// Why the logs may hold a failure that has not been seen.
pub(super) fn blind_spot(project: &Project) -> Result<Option<String>> {
    let mut bookmarks: Bookmarks = project.store.state(BOOKMARKS)?.unwrap_or_default();
    Ok(bookmarks.complaints.pop_first())
}

fn file_patterns(project: &Project, sources: &[String]) -> Result<Vec<String>> {
    let spelled_out = |source: &String| match source.strip_prefix("~/") {
        Some(rest) => Ok(project.host.home()?.join(rest).to_string_lossy().into_owned()),
        None => Ok(source.clone()),
    };
    sources.iter().filter(|source| !source.starts_with(JOURNALD)).map(spelled_out).collect()
}

/// The service has its secrets from these files, and may log one with nothing around it that gives it away.
fn learn_secrets(project: &Project) {
    let names =
        project.settings.copy.iter().map(String::as_str).chain([".env", ".env.local", ".env.production"]);
    let files = names.map(|name| project.root.join(name)).filter(|file| file.is_file());
    files
        .filter_map(|file| text::read_text(&file, LARGEST_SECRET_FILE).ok())
        .for_each(|text| redact::register_file(&text));
}

/// What the next cycle would read. It stores nothing.
pub(super) fn peek(project: &Project, cancel: &Cancel) -> Result<Digest> {
    let mut bookmarks = project.store.state(BOOKMARKS)?.unwrap_or_default();
    read_on(project, &project.settings.evolve.logs, &mut bookmarks, cancel)
}

fn read_on(
    project: &Project,
    sources: &[String],
    bookmarks: &mut Bookmarks,
    cancel: &Cancel,
) -> Result<Digest> {
    let mut scanner = Scanner::new(project.settings.evolve.score_field.as_deref());
    learn_secrets(project);
    let files = file_patterns(project, sources)?;
    let mut complaints = bookmarks.files.read_new(&project.root, &files, &mut scanner, cancel)?;
    for unit in sources.iter().filter_map(|source| source.strip_prefix(JOURNALD)) {
        let cursor = bookmarks.cursors.entry(unit.to_owned()).or_default();
        match read_journal(project, unit, cursor, &mut scanner, cancel) {
            Ok(()) => {}
            Err(error) if *error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => complaints.push(error),
        }
    }
    bookmarks.complaints = complaints.iter().map(Error::to_string).collect();
    Ok(scanner.finish())
}

/// Records what is new in the logs, as a cycle does, so that [`super::failures`] is current.
pub fn catch_up(project: &Project, cancel: &Cancel) -> Result<()> {
    let _alone = project.store.lock(LOCK)?;
    let known: Bookmarks = project.store.state(BOOKMARKS)?.unwrap_or_default();
    let mut reached = known.clone();
    let digest = read_on(project, &project.settings.evolve.logs, &mut reached, cancel)?;
    if reached == known {
        return Ok(());
    }
    project.store.write(|tx| {
        for message in reached.complaints.difference(&known.complaints).cloned() {
            tx.emit(&EvolveEvent::EvolveWarning { message })?;
        }
        digest
            .scores
            .iter()
            .try_for_each(|(kind, value)| scores::record(tx, ScoreSource::Log, *kind, *value))?;
        failures::record(tx, &digest.failures)?;
        probation::weigh(tx, &digest.failures, probation::Writer::Service)?;
        tx.set_state(BOOKMARKS, &reached)
    })
}

/// Runs the self-test, if there is one. Its score is the one that it prints, or else its exit status.
pub(super) fn dream(project: &Project, cancel: &Cancel) -> Result<()> {
    let settings = &project.settings.evolve;
    let Some(command) = &settings.dream else { return Ok(()) };
    let job = Job::shell(command, &project.root).timeout(settings.timeout.0).output_limit(DREAM_OUTPUT);
    let finished = Sandbox::unconfined(project).run(&job, Profile::Standard, cancel)?;
    learn_secrets(project);
    let digest = digest_text(&finished.output, Some(settings.score_field.as_deref().unwrap_or("score")));
    let bare = || {
        finished
            .output
            .trim_end()
            .lines()
            .next_back()?
            .trim()
            .parse()
            .ok()
            .filter(|value| (0.0..=10.0).contains(value))
    };
    let printed = digest.scores.back().map(|(_, value)| *value).or_else(bare);
    let outage = digest.failures.iter().any(|failure| failure.kind == crate::logs::FailureKind::Api);
    let score = match finished.ending {
        _ if printed.is_some() => printed,
        crate::process::Ending::Exited(0) => Some(10.0),
        // The shell could not start it, or a provider was down: neither says anything of quality.
        crate::process::Ending::Exited(126 | 127) => {
            return Err(Error::invalid(format!("evolve.dream {}", finished.summary()))
                .with_hint("mend the command in ratchet.toml"));
        }
        _ => (!outage).then_some(0.0),
    };
    project.store.write(|tx| {
        score
            .into_iter()
            .try_for_each(|score| scores::record(tx, ScoreSource::Dream, ScoreKind::Dream, score))?;
        failures::record(tx, &digest.failures)?;
        probation::weigh(tx, &digest.failures, probation::Writer::Dream)
    })
}

/// Counts a cycle, and returns its number.
pub(super) fn count_cycle(tx: &Tx<'_>) -> Result<u64> {
    let cycle = cycles(tx)? + 1;
    tx.set_state("evolve.cycles", &cycle)?;
    Ok(cycle)
}

pub(super) fn cycles(db: &rusqlite::Connection) -> Result<u64> {
    Ok(store::state(db, "evolve.cycles")?.unwrap_or(0))
}
