//! The Stop hook: whether a conversation may end. It runs no check, and as a rule starts no process.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Autopilot;
use super::events::AutopilotEvent;
use super::state::{Counter, State};
use crate::host::Host;
use crate::text::count;
use crate::{Project, Result};

/// Set for every agent that ratchet runs itself.
const OWN_AGENT_VARIABLES: [&str; 2] = ["RATCHET_TASK_ID", "RATCHET_SLOT"];
/// How far back a transcript is searched for the token.
const TRANSCRIPT_TAIL: u64 = 32 << 20;

/// What Claude Code, Codex and Gemini CLI all send.
#[derive(Debug, Deserialize)]
pub struct StopEvent {
    session_id: String,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
}

/// What the agent is to do instead of stopping; none to let it stop.
pub fn on_stop(mut host: Host, event: &StopEvent) -> Result<Option<String>> {
    if OWN_AGENT_VARIABLES.iter().any(|name| host.var(name).is_some()) {
        return Ok(None);
    }
    // The agent may have changed its folder since the conversation began.
    let started_in = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"].into_iter().find_map(|name| host.var(name));
    let folders = [started_in.map(PathBuf::from), event.cwd.clone()];
    if let Some(folder) = folders.into_iter().flatten().find_map(|folder| folder.canonicalize().ok()) {
        host.cwd = folder;
    }
    if !Project::has_state(&host) {
        return Ok(None);
    }
    let autopilot = Autopilot::new(Project::open(host)?);
    let state = autopilot.state()?;
    if !state.enabled || !is_for(&state, event) {
        return Ok(None);
    }
    let summary = autopilot.summary()?;
    let iteration = State::update(&autopilot.project, |tx, state| {
        (state.conversation, state.conversation_seen) = (Some(event.session_id.clone()), true);
        let Some(terms) = summary.terms.as_ref().filter(|_| state.enabled) else {
            return if summary.next.remaining == 0 {
                state.stop(tx, &summary.next.reason).map(|()| None)
            } else {
                Ok(None)
            };
        };
        if state.handout.as_ref().is_some_and(|handout| handout.terms.id() != terms.id()) {
            state.idle_blocks = 0;
        }
        if state.is_stalled() {
            return Ok(None);
        }
        state.idle_blocks += 1;
        if state.is_stalled() {
            return tx.emit(&AutopilotEvent::Stalled { task: terms.id() }).map(|()| None);
        }
        let limit = state.begin_iteration(tx, Counter::Hook, Some(terms))?;
        Ok(limit.is_none().then_some((terms, state.iterations, state.max_iterations)))
    })?;
    let Some((terms, iteration, most)) = iteration else { return Ok(None) };
    let (left, offer) = (count(summary.next.remaining, "task"), autopilot.hand_out(terms)?);
    Ok(Some(format!(
        "Ratchet's autopilot is on: iteration {iteration} of {most}, {left} left.\n\n{}",
        offer.instructions
    )))
}

/// Whether this is the conversation that enabled the autopilot. Only Claude Code tells an MCP server its
/// conversation's id, and that is stale after `/clear`, so the transcript is asked for the token too.
fn is_for(state: &State, event: &StopEvent) -> bool {
    let is_named = state.conversation.as_ref() == Some(&event.session_id);
    if is_named || state.conversation_seen {
        return is_named;
    }
    match event.transcript_path.as_deref().and_then(tail).filter(|transcript| !transcript.is_empty()) {
        Some(transcript) => memchr::memmem::find(&transcript, state.token.as_bytes()).is_some(),
        None => state.conversation.is_none(),
    }
}

fn tail(path: &Path) -> Option<Vec<u8>> {
    let length = path.metadata().ok().filter(|about| about.is_file())?.len();
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(length.saturating_sub(TRANSCRIPT_TAIL))).ok()?;
    let mut bytes = Vec::new();
    file.take(TRANSCRIPT_TAIL).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
