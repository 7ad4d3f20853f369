//! The tasks of another MCP server, as its client.

use std::process::Stdio;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::service::{Peer, RoleClient};
use rmcp::transport::TokioChildProcess;
use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{Word, body, priority};
use super::sheet::{MOST_TASKS, Rigour, Sheet, Spot};
use super::{Mark, Place, Task};
use crate::text::one_line;
use crate::{Context, Error, Project, Result};

const PATIENCE: Duration = Duration::from_secs(60);
/// The projects that are waiting for this server's tasks, one on each line.
const READERS: &str = "RATCHET_TASK_READERS";
const LONGEST_TITLE: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    task_id: Option<Word>,
    id: Option<Word>,
    #[serde(alias = "title")]
    subject: Option<String>,
    description: Option<String>,
    status: String,
    priority: Option<Word>,
    #[serde(alias = "blockedBy", alias = "dependencies")]
    depends_on: Option<Vec<Word>>,
    created_at: Option<Value>,
}

pub(super) fn read(project: &Project, name: &str) -> Result<Sheet> {
    let mut items = with_server(project, name, async |server| {
        let mut items: Vec<Item> = Vec::new();
        // ruflo lists 50 unless told otherwise.
        let mut arguments = json!({ "limit": MOST_TASKS });
        loop {
            let answer = call(server, "task_list", arguments).await?;
            let page = Vec::<Item>::deserialize(answer.get("tasks").unwrap_or(&answer))
                .map_err(|cause| Error::invalid("`task_list` gave no list of tasks").with_cause(cause))?;
            let is_last = page.is_empty();
            items.extend(page);
            match answer["total"].as_u64().map(|total| total as usize) {
                Some(total) if total > items.len() && (is_last || total > MOST_TASKS) => {
                    return Err(Error::invalid(format!("`task_list` gave {} of {total} tasks", items.len())));
                }
                Some(total) if total > items.len() => {
                    arguments = json!({ "limit": MOST_TASKS, "offset": items.len() })
                }
                _ => return Ok(items),
            }
        }
    })?;
    // ruflo lists the newest first.
    items.sort_by_cached_key(|item| item.created_at.as_ref().map(Value::to_string));
    let mut sheet = Sheet::new(Place::Server(name.to_owned()));
    for item in items {
        let nameless = || Error::invalid(format!("MCP server {name} lists a task with no id or no words"));
        let id = item.task_id.or(item.id).ok_or_else(nameless)?;
        let words = item.subject.as_ref().or(item.description.as_ref()).ok_or_else(nameless)?;
        let title = one_line(words.trim().lines().next().unwrap_or_default(), LONGEST_TITLE);
        let cut_subject = item.subject.filter(|subject| subject.trim() != title);
        let mut task = Task::new(&sheet.place, 0, id.0, title, Mark::from_status(&item.status));
        task.body = body([("", cut_subject), ("", item.description.filter(|words| *words != *task.title))]);
        task.priority = priority(item.priority.as_ref()).unwrap_or(task.priority);
        let index = sheet.push(task, Spot::ELSEWHERE)?;
        item.depends_on
            .into_iter()
            .flatten()
            .for_each(|target| sheet.link(index, target.0, Rigour::MayDangle));
    }
    Ok(sheet)
}

pub(super) fn set_status(project: &Project, name: &str, id: &str, done: bool) -> Result<()> {
    with_server(project, name, async |server| {
        let tools = server.list_all_tools().await.context(|| "it does not list its tools")?;
        let named = |name: &str| tools.iter().find(|tool| tool.name == name);
        let tool = named("task_complete").filter(|_| done).or_else(|| named("task_update"));
        let tool = tool.ok_or_else(|| Error::invalid("it has no `task_update`"))?;
        let takes =
            |key: &&str| tool.input_schema.get("properties").is_some_and(|keys| keys.get(key).is_some());
        let mut arguments =
            json!({ ["taskId", "task_id", "id"].into_iter().find(takes).unwrap_or("taskId"): id });
        if tool.name == "task_update" {
            arguments["status"] = json!(if done { "completed" } else { "pending" });
        }
        call(server, &tool.name, arguments).await.map(drop)
    })
}

/// Starts the server for one conversation, on a thread of its own, since the caller may be inside a runtime.
fn with_server<T: Send>(
    project: &Project,
    name: &str,
    talk: impl AsyncFnOnce(&Peer<RoleClient>) -> Result<T> + Send,
) -> Result<T> {
    let session = || {
        let settings = project.settings.tasks.servers.get(name);
        let settings = settings.ok_or_else(|| Error::invalid("it is no longer in the settings"))?;
        let (readers, root) = (project.host.var(READERS).unwrap_or_default(), project.root.to_string_lossy());
        if readers.lines().any(|reader| reader == root) {
            return Err(Error::invalid("it reads this project's tasks in turn, without end"));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let conversation = async {
            let mut command = tokio::process::Command::new(&settings.command);
            command.args(&settings.args).current_dir(&project.root).kill_on_drop(true);
            command.env_clear().envs(&project.host.env).envs(&settings.env);
            command.env(READERS, format!("{readers}\n{root}"));
            let (child, _) = TokioChildProcess::builder(command)
                .stderr(Stdio::null())
                .process_tree_cleanup(true)
                .spawn()
                .context(|| format!("cannot start `{}`", settings.command))?;
            let client = ().serve(child).await.context(|| "it does not speak MCP")?;
            let outcome = talk(client.peer()).await;
            let _ = client.cancel().await;
            outcome
        };
        let in_time = async { tokio::time::timeout(PATIENCE, conversation).await };
        runtime.context(|| "cannot start a runtime")?.block_on(in_time).context(|| "it took over a minute")?
    };
    std::thread::scope(|scope| scope.spawn(session).join().expect("the client does not panic")).map_err(
        |cause| {
            Error::invalid(format!("cannot use the MCP server {name}"))
                .with_cause(cause)
                .with_hint(format!("check `[tasks.servers.{name}]` in ratchet.toml"))
        },
    )
}

async fn call(server: &Peer<RoleClient>, tool: &str, arguments: Value) -> Result<Value> {
    let request =
        CallToolRequestParams::new(tool.to_owned()).with_arguments(serde_json::from_value(arguments)?);
    let mut answer =
        serde_json::to_value(server.call_tool(request).await.context(|| format!("`{tool}` failed"))?)?;
    // ruflo wraps some results twice, and reports a failure in the payload.
    loop {
        if answer["isError"] == true || answer["success"] == false || answer["error"].is_string() {
            return Err(Error::invalid(format!("`{tool}` failed: {}", one_line(&answer.to_string(), 300))));
        }
        answer = match (answer.get("structuredContent"), answer["content"][0]["text"].as_str()) {
            (Some(payload), _) => payload.clone(),
            (None, Some(text)) => serde_json::from_str(text).unwrap_or(Value::Null),
            (None, None) => return Ok(answer),
        };
    }
}
