//! The `task_` tools. They pass over the arguments that only ruflo's have, such as `type` and `assignTo`.

use ratchet_core::autopilot::{Draft, Revision};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::tool::{Answer, Tool, paging};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Create {
    /// One line; by default the first of the description.
    #[serde(alias = "title")]
    subject: Option<String>,
    /// What is to be done.
    description: Option<String>,
    /// low, normal, high or critical.
    priority: Option<String>,
    /// A shell command that fails now and passes once the task is done. It runs in the sandbox.
    check: Option<String>,
    /// The ids of tasks that must be done first.
    #[serde(alias = "depends_on", alias = "after", alias = "blockedBy", alias = "dependencies")]
    depends_on: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// Any of pending, in_progress, completed, failed, cancelled, waiting, parked and skipped, with commas.
    status: Option<String>,
    offset: Option<u32>,
    /// 50 by default.
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Update {
    #[serde(alias = "id", alias = "task_id")]
    task_id: String,
    /// pending, in_progress, failed or cancelled.
    status: Option<String>,
    /// low, normal, high or critical.
    priority: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Complete {
    /// By default, the task that was handed out last.
    #[serde(alias = "id", alias = "task_id")]
    task_id: Option<String>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "task_create",
            "Adds an open task to the backlog. It needs a subject or a description.",
            |call, task: Create| {
                Answer::of(call.autopilot.create_task(Draft {
                    subject: task.subject,
                    description: task.description.unwrap_or_default(),
                    priority: task.priority,
                    check: task.check,
                    after: task.depends_on.unwrap_or_default(),
                })?)
            },
        ),
        Tool::new("task_list", "Lists the tasks of every source.", |call, list: List| {
            let page = call.autopilot.list_tasks(list.status.as_deref(), paging(list.offset, list.limit))?;
            Answer::of(json!({ "tasks": page.items, "total": page.total }))
        })
        .read_only(),
        Tool::new(
            "task_update",
            "Changes the status or priority of a task that task_create made. It cannot complete one.",
            |call, Update { task_id, status, priority }| {
                Answer::of(call.autopilot.update_task(&task_id, &Revision { status, priority })?)
            },
        ),
        Tool::new(
            "task_complete",
            "Runs the checks on a sandboxed copy of the working tree, and ticks the task only if they prove it done. \
             It commits nothing, and takes as long as the checks do.",
            |call, Complete { task_id }| {
                Answer::of(call.autopilot.complete(task_id.as_deref(), call.cancel)?)
            },
        ),
    ]
}
