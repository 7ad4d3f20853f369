//! The ten `autopilot_` tools, with the names and keys of ruflo's.

use ratchet_core::Result;
use ratchet_core::autopilot::LimitChange;
use ratchet_core::backlog::Source;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::tool::{Answer, Call, NoArguments, Tool, length, paging};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// 1 to 1000; at first 50.
    max_iterations: Option<u32>,
    /// 1 to 1440; at first 240.
    timeout_minutes: Option<u32>,
    /// Any of file-checklist (backlog files), team-tasks (Claude Code's list) and swarm-tasks (MCP).
    #[schemars(with = "Option<Vec<String>>")]
    task_sources: Option<Vec<Source>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Log {
    /// How many entries to return; 20 by default.
    last: Option<u32>,
    /// One line to record.
    entry: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Progress {
    /// Tasks to pass over in each source.
    offset: Option<u32>,
    /// Tasks to list for each source; 50 by default.
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct History {
    /// Words that must all be in the task, its state or the reason it failed.
    query: String,
    /// 10 by default.
    limit: Option<u32>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "autopilot_status",
            "Whether the autopilot is on, its iterations and time, any limit reached, and how many tasks are done.",
            |call, NoArguments {}| Answer::of(call.autopilot.status()?),
        )
        .read_only(),
        Tool::new(
            "autopilot_enable",
            "Turns the autopilot on for this conversation and restarts its counter and timer. Call it only when the user asks.",
            |call, NoArguments {}| Answer::of(call.autopilot.enable()?),
        ),
        Tool::new("autopilot_disable", "Turns the autopilot off, so that the conversation may stop.", |call, NoArguments {}| {
            call.autopilot.disable()?;
            Answer::of(json!({ "enabled": false }))
        }),
        Tool::new("autopilot_config", "Shows the limits and task sources, and sets those that are given.", |call, config: Config| {
            let limits = LimitChange { max_iterations: config.max_iterations, timeout_minutes: config.timeout_minutes };
            Answer::of(call.autopilot.configure(limits, config.task_sources.as_deref())?)
        }),
        Tool::new("autopilot_reset", "Sets the counter and timer back to zero. Call it only when the user asks.", |call, NoArguments {}| {
            call.autopilot.reset()?;
            Answer::of(json!({ "reset": true, "iterations": 0 }))
        }),
        Tool::new(
            "autopilot_log",
            "Lists the last events, oldest first. Given an entry, it records that and returns the next wake-up instead.",
            log,
        ),
        Tool::new("autopilot_progress", "How many tasks are done in each source, with a page of them.", |call, page: Progress| {
            Answer::of(call.autopilot.progress(paging(page.offset, page.limit))?)
        })
        .read_only(),
        Tool::new("autopilot_learn", "The patterns in this project's recent attempts: what passed, and what failed why.", |call, NoArguments {}| {
            Answer::of(call.autopilot.patterns()?)
        })
        .read_only(),
        Tool::new("autopilot_history", "Searches past attempts at tasks, newest first.", |call, search: History| {
            Answer::of(call.autopilot.search(&search.query, length(search.limit, 10))?)
        })
        .read_only(),
        Tool::new(
            "autopilot_predict",
            "Hands out the next task with its instructions, or says why there is none. While the autopilot is on, each call is one iteration.",
            |call, NoArguments {}| Answer::of(call.autopilot.predict()?),
        ),
    ]
}

fn log(Call { autopilot, .. }: Call<'_>, log: Log) -> Result<Answer> {
    if let Some(entry) = log.entry {
        autopilot.note(&entry)?;
        return Answer::of(json!({ "recorded": true, "wakeup": autopilot.wakeup()? }));
    }
    // The payload is a list, which structured content may not be.
    let Answer { structured, text } = Answer::of(autopilot.log(length(log.last, 20))?)?;
    Ok(Answer { structured: json!({ "entries": structured }), text })
}
