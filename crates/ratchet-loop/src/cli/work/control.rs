//! A person's say: `approve`, `retry`, `skip`, `undo` and `stop`.

use ratchet_core::engine;
use ratchet_core::types::{Answer, LoopKind};
use ratchet_core::{Project, Result, work};
use serde_json::json;

use crate::cli::output::{Exit, Output, printable};
use crate::cli::session::Session;

pub fn approve(session: &Session, project: &Project, id: &str) -> Result<Exit> {
    let answer = engine::approve(project, id, &session.cancel_on_signal()?)?;
    tell(session.out, &answer);
    Ok(if answer.ok { Exit::Success } else { Exit::Failing })
}

pub fn retry(project: &Project, out: Output, id: &str, note: Option<String>) -> Result<()> {
    work::retry(project, id, note).map(|answer| tell(out, &answer))
}

pub fn skip(project: &Project, out: Output, id: &str) -> Result<()> {
    work::skip(project, id).map(|answer| tell(out, &answer))
}

pub fn undo(session: &Session, project: &Project, id: &str) -> Result<()> {
    engine::undo(project, id, &session.cancel_on_signal()?).map(|answer| tell(session.out, &answer))
}

pub fn stop(project: &Project, out: Output, only: Option<LoopKind>) -> Result<()> {
    let stopped = engine::stop(project, only)?;
    let lines: String = stopped.iter().map(|name| format!("Stopped {name}.\n")).collect();
    out.report(&json!({ "stopped": stopped }), |_| {
        if lines.is_empty() { "Nothing is running.".to_owned() } else { lines }
    });
    Ok(())
}

fn tell(out: Output, answer: &Answer) {
    out.report(answer, |answer| printable(&answer.message));
}
