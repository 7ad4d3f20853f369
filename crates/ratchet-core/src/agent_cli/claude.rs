//! Claude Code: `claude -p` with `stream-json` events.

use std::time::Duration;

use serde_json::Value;

use super::Call;
use super::transcript::{Fault, Transcript, Window, moment, number, text};
use crate::budget::latest_price;
use crate::config::budget::Price;
use crate::host::Host;
use crate::process::Job;
use crate::types::{Outage, OutageKind, Tokens};

const BYTES_PER_TOKEN: u64 = 4;

pub(super) fn has_key(host: &Host) -> bool {
    ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
        .iter()
        .any(|name| host.var(name).is_some())
}

/// The price that holds a run to its budget until Claude Code gives its own figure, which is at the end.
/// It takes up new models before any list has them.
pub(super) fn likely_price(listed: Option<Price>, model: &str, transcript: &Transcript) -> Option<Price> {
    let line = ["fable", "opus", "sonnet", "haiku"].into_iter().find(|line| model.contains(line));
    let mut price = listed.or_else(|| latest_price(&format!("claude-{}", line?)))?;
    if transcript.session.cache_lifetime >= Duration::from_hours(1) {
        price.cache_write = Some(2.0 * price.input);
    }
    Some(price)
}

pub(super) fn arguments(job: Job, call: &Call<'_>) -> Job {
    // Without the last of these the system prompt names the folder, and no two slots share a cached prefix.
    let job = job.args([
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--exclude-dynamic-system-prompt-sections",
    ]);
    let job = job
        .env("DISABLE_AUTOUPDATER", "1")
        // Its notes would pass from one task in a slot to the next, those of rejected attempts too.
        .env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
        .without_env("CLAUDE_CODE_RETRY_WATCHDOG")
        .without_env("CLAUDE_CODE_TMPDIR");
    if !call.tools {
        return job.args(["--tools", "", "--strict-mcp-config", "--no-session-persistence"]);
    }
    job.args(["--permission-mode", "acceptEdits", "--permission-prompts", "none"])
        // Only these events count a reply's tokens before the run is over.
        .args(["--include-partial-messages"])
        .args(["--allowedTools", "Bash", "WebFetch", "WebSearch"])
        // These would keep it alive for a later turn, or move its work out of the slot's tree.
        .args(["--disallowedTools", "ScheduleWakeup", "CronCreate", "EnterWorktree"])
        .args(call.resume.iter().flat_map(|session| ["--resume", &session.id]))
        .args(
            call.budget_usd
                .iter()
                .flat_map(|usd| ["--max-budget-usd".to_owned(), format!("{:.4}", usd.max(0.0001))]),
        )
}

pub(super) fn read(transcript: &mut Transcript, event: &Value) -> Option<String> {
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => {
            transcript.name_session(&event["session_id"]);
            transcript.model = event["model"].as_str().map(str::to_owned);
            transcript.begin_request();
        }
        ("system", "api_retry") => {
            let status = event["error_status"].as_u64();
            // A subscription's token gets one try at refreshing itself. After that it is three minutes in vain.
            if matches!(status, Some(401 | 403)) && number(&event["attempt"]) >= 2 {
                transcript.give_up(Outage::new(OutageKind::Auth, "the API refused the key or login"));
            }
            transcript.fail(status.or(Some(503)), text(&event["error"]));
            return Some(format!("retrying after {}", event["error"]));
        }
        ("user", _) => transcript.begin_request(),
        ("assistant", _) if event["error"].is_null() => return message(transcript, event),
        ("stream_event", _) if event["parent_tool_use_id"].is_null() => streamed(transcript, &event["event"]),
        ("rate_limit_event", _) => quota(transcript, &event["rate_limit_info"]),
        ("result", _) => return result(transcript, event),
        _ => {}
    }
    None
}

/// Until the result, the counts come from single messages. One message comes as several events.
fn count_input(transcript: &mut Transcript, message: &Value, is_subagents: bool) {
    let usage = &message["usage"];
    if !transcript.counted_messages.insert(text(&message["id"]).to_owned()) {
        return;
    }
    let [input, cache_read, cache_write] =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
            .map(|key| number(&usage[key]));
    transcript.used += Tokens { input, cache_read, cache_write, output: 0 };
    if !is_subagents {
        transcript.session.context = input + cache_read + cache_write;
    }
    if number(&usage["cache_creation"]["ephemeral_1h_input_tokens"]) > 0 {
        transcript.session.cache_lifetime = Duration::from_hours(1);
    }
}

fn streamed(transcript: &mut Transcript, event: &Value) {
    match text(&event["type"]) {
        "message_start" => {
            count_input(transcript, &event["message"], false);
            (transcript.guessed_output, transcript.goes_on) = (0, false);
        }
        "message_delta" => {
            let guessed = std::mem::take(&mut transcript.guessed_output);
            transcript.used.output =
                transcript.used.output.saturating_sub(guessed) + number(&event["usage"]["output_tokens"]);
        }
        _ => {}
    }
}

fn message(transcript: &mut Transcript, event: &Value) -> Option<String> {
    let (message, is_subagents) = (&event["message"], !event["parent_tool_use_id"].is_null());
    if !transcript.is_hopeless {
        transcript.fault = None;
    }
    count_input(transcript, message, is_subagents);
    // The event's own count of output is from before any was written.
    let guess = message.get("content").map_or(0, |all| all.to_string().len() as u64) / BYTES_PER_TOKEN;
    transcript.used.output += guess;
    transcript.guessed_output += if is_subagents { 0 } else { guess };
    let lines = message["content"].as_array()?.iter().filter_map(|block| match text(&block["type"]) {
        "text" => transcript.say(text(&block["text"])),
        "tool_use" => Some(transcript.call_tool(text(&block["name"]), &block["input"])),
        _ => None,
    });
    lines.reduce(|all, line| all + "\n" + &line)
}

fn quota(transcript: &mut Transcript, info: &Value) {
    transcript.subscription = true;
    transcript.in_overage = info["isUsingOverage"] == true;
    transcript.lifts = moment(&info["resetsAt"]).filter(|_| info["status"] == "rejected");
    let windows = info["unifiedWindows"].as_object().into_iter().flatten().filter_map(|(name, window)| {
        Some(Window {
            weekly: name == "seven_day",
            used: window["utilization"].as_f64()?,
            resets: moment(&window["resetsAt"])?,
        })
    });
    transcript.windows = windows.collect();
}

/// `modelUsage` and the cost are the whole session's, subagents included.
fn result(transcript: &mut Transcript, event: &Value) -> Option<String> {
    transcript.has_result = true;
    transcript.name_session(&event["session_id"]);
    if let Some(models) = event["modelUsage"].as_object().filter(|models| !models.is_empty()) {
        let sum = |key| models.values().map(|model| number(&model[key])).sum();
        let [input, output, cache_read, cache_write] =
            ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"].map(sum);
        transcript.set_totals(Tokens { input, output, cache_read, cache_write });
    }
    if let Some(total) = event["total_cost_usd"].as_f64() {
        let earlier = Some(transcript.earlier.1).filter(|earlier| *earlier <= total).unwrap_or(0.0);
        transcript.reported = Some((total - earlier, transcript.used));
        transcript.session.counted_usd = total;
    }
    let said = event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or(text(&event["subtype"]));
    match text(&event["terminal_reason"]) {
        _ if transcript.is_hopeless => {}
        // An API failure has the subtype "success" too.
        _ if event["is_error"] != true => {
            transcript.fault = None;
            transcript.say(text(&event["result"]));
        }
        // This is its answer to our own SIGINT.
        "aborted_streaming" | "aborted_tools" => {}
        "budget_exhausted" => transcript.fault = Some(Fault::Budget(said.to_owned())),
        _ => return transcript.fail(event["api_error_status"].as_u64(), said),
    }
    None
}
