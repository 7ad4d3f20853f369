//! Tools for the learn loop's memory and the evolve loop's gates.

use ratchet_core::evolve::{self, FixSubmission};
use ratchet_core::memory::{self, NewLesson};
use ratchet_core::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::tool::{Answer, Call, Tool, paging};

#[derive(Deserialize, JsonSchema)]
struct Recall {
    /// The task or question at hand.
    #[serde(alias = "query")]
    input: String,
}

#[derive(Deserialize, JsonSchema)]
struct Failures {
    offset: Option<u32>,
    /// 10 by default.
    limit: Option<u32>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("lessons_recall", "What this project has learned that bears on a task, each marked proven or on trial.", |call, Recall { input }| {
            let project = call.autopilot.project();
            let recalled = memory::recall(project, &input, project.settings.learn.recall_tokens)?;
            let brief = |one: &memory::Instinct| json!({ "id": one.id, "pattern": one.pattern, "state": one.state, "confidence": one.confidence });
            Answer::of(json!({ "instincts": recalled.instincts.iter().map(brief).collect::<Vec<_>>() }))
        })
        .read_only(),
        Tool::new("lessons_add", "Records a lesson from a mistake. It needs an issue and a fix, and goes into later prompts on trial.", |call, lesson: NewLesson| {
            Answer::of(memory::add_lesson(call.autopilot.project(), lesson)?)
        }),
Tool::new("evolve_failures", "Reads the configured logs, and lists their failures with fingerprints and places in the source, latest first.", failures),
Tool::new("evolve_submit", "Hands in a fix of at most 3 lines for a logged failure. If it passes every gate, it is committed and put on probation.", submit),
    ]
}

fn failures(call: Call<'_>, page: Failures) -> Result<Answer> {
    let project = call.autopilot.project();
    if !project.settings.evolve.is_configured() {
        return Err(Error::invalid("no logs are configured")
            .with_hint("ask the user to set `evolve.logs` in ratchet.toml"));
    }
    evolve::catch_up(project, call.cancel)?;
    let mut page = evolve::failures(project, paging(page.offset, page.limit.or(Some(10))))?;
    // They are for a chart, and would only fill the conversation.
    page.items.iter_mut().for_each(|failure| failure.hourly.clear());
    Answer::of(json!({ "failures": page.items, "total": page.total }))
}

fn submit(call: Call<'_>, fix: FixSubmission) -> Result<Answer> {
    let project = call.autopilot.project();
    if fix.reproduction.is_some() && !project.settings.sandbox.enabled {
        return Err(Error::invalid("a `reproduction` cannot be given over MCP while the sandbox is off")
            .with_hint("leave it out"));
    }
    Answer::of(evolve::submit(project, &fix, call.cancel)?)
}
