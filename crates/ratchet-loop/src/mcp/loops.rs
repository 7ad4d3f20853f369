//! Tools for the learn loop's memory and the evolve loop's gates.

use ratchet_core::memory::{self, NewLesson};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::tool::{Answer, Tool};

#[derive(Deserialize, JsonSchema)]
struct Recall {
    /// The task or question at hand.
    #[serde(alias = "query")]
    input: String,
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
    ]
}
