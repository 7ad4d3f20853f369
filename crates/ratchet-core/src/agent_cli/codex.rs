//! Codex: `codex exec --json`.

use std::time::Duration;

use serde_json::Value;

use super::home::users_folder;
use super::transcript::{Fault, Transcript, Window, moment, number, text};
use super::{Call, Cli, wording};
use crate::host::Host;
use crate::process::Job;
use crate::types::Tokens;

const MINUTES_IN_A_WEEK: u64 = 7 * 24 * 60;

const WITHOUT_TOOLS: [&str; 6] =
    ["-c", "features.shell_tool=false", "-c", "features.multi_agent=false", "-c", r#"web_search="disabled""#];

/// Its login says nothing when it has a key, or another provider.
pub(super) fn needs_login(host: &Host) -> bool {
    let settings = users_folder(host, Cli::Codex)
        .ok()
        .and_then(|folder| std::fs::read_to_string(folder.join("config.toml")).ok());
    let has_key = ["CODEX_API_KEY", "OPENAI_API_KEY"].iter().any(|name| host.var(name).is_some());
    !has_key && !settings.is_some_and(|settings| settings.contains("model_provider"))
}

pub(super) fn arguments(job: Job, call: &Call<'_>, confined: bool) -> Job {
    // Its own sandbox cannot start inside ours, and it would then edit nothing and exit 0.
    let access = match (call.tools, confined) {
        (false, _) => "read-only",
        (true, true) => "danger-full-access",
        (true, false) => "workspace-write",
    };
    job.args(["exec", "--json", "--skip-git-repo-check", "-s", access, "-c", r#"approval_policy="never""#])
        .args(["--disable", "unbounded_connection_retries"])
        .args(if call.tools { &[][..] } else { &WITHOUT_TOOLS })
}

/// What follows all options.
pub(super) fn conclude(job: Job, call: &Call<'_>) -> Job {
    job.args(call.resume.iter().flat_map(|session| ["resume", &session.id])).args(["-"])
}

pub(super) fn read(transcript: &mut Transcript, event: &Value) -> Option<String> {
    let item = &event["item"];
    if !item.is_null() && item["type"] != "error" {
        text(&item["id"]).clone_into(&mut transcript.last_message);
        transcript.fault = transcript.fault.take().filter(|_| transcript.is_hopeless);
    }
    match (text(&event["type"]), text(&item["type"])) {
        ("thread.started", _) => {
            transcript.name_session(&event["thread_id"]);
            transcript.session.cache_lifetime = Duration::from_mins(30);
        }
        ("item.completed", "agent_message") => return transcript.say(text(&item["text"])),
        ("item.started", "command_execution") => return Some(transcript.call_tool("", item)),
        ("item.started", "file_change") => return Some(transcript.call_tool("edit", &item["changes"][0])),
        ("item.completed", _) => transcript.begin_request(),
        ("turn.completed", _) => {
            (transcript.has_result, transcript.fault) = (true, None);
            transcript.set_totals(tokens(&event["usage"]));
            // The conversation's file has the true size; without it, the total is an upper bound.
            if transcript.session.context == 0 {
                transcript.session.context = transcript.session.counted.total();
            }
        }
        ("turn.failed", _) => {
            transcript.has_result = true;
            return transcript.fail(None, text(&event["error"]["message"]));
        }
        // Only `turn.failed` is final, but a refused key will not get better.
        ("error", _) => {
            match wording::classify(None, text(&event["message"]), transcript) {
                Fault::Outage(outage) if outage.needs_person() => transcript.give_up(outage),
                outage @ Fault::Outage(_) if !transcript.is_hopeless => transcript.fault = Some(outage),
                _ => {}
            }
            return Some(text(&event["message"]).to_owned());
        }
        _ => {}
    }
    None
}

/// Its count of input includes what was read from the cache and written to it.
fn tokens(usage: &Value) -> Tokens {
    let [input, output, cache_read, cache_write] =
        ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"]
            .map(|key| number(&usage[key]));
    Tokens { input: input.saturating_sub(cache_read + cache_write), output, cache_read, cache_write }
}

/// Adds what only the conversation's own file says: the model, the quota, and what is used so far.
pub(super) fn read_record(transcript: &mut Transcript, line: &Value) {
    let (payload, info) = (&line["payload"], &line["payload"]["info"]);
    if line["type"] == "turn_context" {
        transcript.model = payload["model"].as_str().map(str::to_owned);
    }
    if info["total_token_usage"].is_object() {
        transcript.session.context = number(&info["last_token_usage"]["input_tokens"]);
        let totals = tokens(&info["total_token_usage"]);
        if totals.total() > transcript.session.counted.total() {
            transcript.set_totals(totals);
        }
    }
    let windows =
        ["primary", "secondary"].iter().map(|name| &payload["rate_limits"][name]).filter_map(|window| {
            let weekly = number(&window["window_minutes"]) >= MINUTES_IN_A_WEEK;
            Some(Window {
                weekly,
                used: window["used_percent"].as_f64()? / 100.0,
                resets: moment(&window["resets_at"])?,
            })
        });
    let windows: Vec<_> = windows.collect();
    if !windows.is_empty() {
        (transcript.windows, transcript.subscription) = (windows, true);
    }
    if let Some(Fault::Outage(outage)) = &mut transcript.fault {
        let full = transcript.windows.iter().filter(|window| window.used >= 1.0);
        outage.until = full.map(|window| window.resets).max().or(outage.until);
    }
}
