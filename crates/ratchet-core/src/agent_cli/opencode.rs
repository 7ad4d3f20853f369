//! OpenCode, versions 1 and 2: `opencode run --format json`.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Call;
use super::transcript::{Fault, Transcript, number, text};
use crate::host::Host;
use crate::process::Job;
use crate::types::Tokens;

const INLINE_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) fn arguments(job: Job, call: &Call<'_>, host: &Host, version: &str) -> Job {
    let is_first_version = version.trim_start_matches(|c: char| !c.is_ascii_digit()).starts_with(['0', '1']);
    // Version 2 would otherwise hand the work to a shared server, outside the sandbox. A title saves a request.
    let job = job
        .args(["run"])
        .args(if is_first_version {
            &["--print-logs", "--log-level", "ERROR"][..]
        } else {
            &["--standalone"]
        })
        .args(["--format", "json", "--title", "ratchet"]);
    let job = job
        .env("OPENCODE_DISABLE_AUTOUPDATE", "1")
        .args(call.resume.iter().flat_map(|session| ["--session", &session.id]));
    if call.tools {
        return job.args(["--auto"]);
    }
    let users = host.var(INLINE_SETTINGS).and_then(|settings| serde_json::from_str(settings).ok());
    let mut settings: Map<String, Value> = users.unwrap_or_default();
    settings.insert("permission".to_owned(), json!({"*": "deny"}));
    job.env(INLINE_SETTINGS, Value::from(settings).to_string())
}

pub(super) fn read(transcript: &mut Transcript, event: &Value) -> Option<String> {
    let part = &event["part"];
    transcript.name_session(&event["sessionID"]);
    match text(&event["type"]) {
        "step_start" => transcript.begin_request(),
        "text" => return transcript.say(text(&part["text"])),
        "tool_use" => return Some(transcript.call_tool(text(&part["tool"]), &part["state"]["input"])),
        // There is no last event with totals, so the steps are summed.
        "step_finish" => {
            let used = &part["tokens"];
            let [input, output, reasoning] = ["input", "output", "reasoning"].map(|key| number(&used[key]));
            let [cache_read, cache_write] = ["read", "write"].map(|key| number(&used["cache"][key]));
            transcript.used += Tokens { input, output: output + reasoning, cache_read, cache_write };
            let usd = transcript.reported.map_or(0.0, |(usd, _)| usd) + part["cost"].as_f64().unwrap_or(0.0);
            (transcript.reported, transcript.goes_on) = (Some((usd, transcript.used)), true);
            transcript.session.context = input + cache_read + cache_write;
            text(&part["id"]).clone_into(&mut transcript.last_message);
            (transcript.has_result, transcript.fault) = (part["reason"] == "stop", None);
        }
        "error" => return error(transcript, &event["error"]),
        _ => {}
    }
    None
}

/// Version 1 calls a fault of its own, such as an unknown model, a server error, and logs what it was.
pub(super) fn logged_cause(stderr: &str) -> Option<&str> {
    let (_, entry) = stderr.rsplit_once(" message=failed ")?;
    Some(entry.split_once(" error=\"")?.1.split_once("\" cause=")?.0)
}

/// Version 1 nests the details under `data`.
fn error(transcript: &mut Transcript, error: &Value) -> Option<String> {
    let details = error.get("data").unwrap_or(error);
    let is_login = error["name"] == "ProviderAuthError" || error["type"] == "provider.auth";
    let status = details["statusCode"].as_u64().or(details["status"].as_u64()).or(is_login.then_some(401));
    let line = transcript.fail(status, details["message"].as_str().unwrap_or(text(&error["name"])));
    let seconds = text(&details["responseHeaders"]["retry-after"]).parse().ok().map(Duration::from_secs);
    let wait = details["retryAfterMs"].as_u64().map(Duration::from_millis).or(seconds);
    if let (Some(Fault::Outage(outage)), Some(wait)) = (&mut transcript.fault, wait) {
        outage.until = transcript.now.checked_add(wait).ok();
    }
    line
}
