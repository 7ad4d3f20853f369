//! Gemini CLI: `gemini -o stream-json`.

use serde_json::Value;

use super::Call;
use super::transcript::{Transcript, number, text};
use crate::Result;
use crate::process::Job;
use crate::types::Tokens;

/// Its exit code when it has no way to log in.
const NO_LOGIN: i32 = 41;

const NO_TOOLS: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n";

pub(super) fn arguments(job: Job, call: &Call<'_>) -> Result<Job> {
    let job = job.args(["--skip-trust", "-o", "stream-json"]);
    if !call.tools {
        let policy = call.folder.join("no-tools.toml");
        crate::text::write_atomically(&policy, NO_TOOLS.as_bytes())?;
        return Ok(job.args(["--policy"]).args([policy]));
    }
    Ok(job
        .args(["--approval-mode", "yolo"])
        .args(call.resume.iter().flat_map(|session| ["--resume", &session.id])))
}

/// It exits with an API failure's status, modulo 256.
pub(super) fn status_of(exit_code: i32) -> Option<u64> {
    let status =
        [401, 403, 404, 429, 500, 502, 503, 504].into_iter().find(|status| status % 256 == exit_code);
    status.or((exit_code == NO_LOGIN).then_some(401)).map(|status| status.unsigned_abs().into())
}

/// The provider's last error with its class, such as `ModelNotFoundError`, which the events leave out.
pub(super) fn logged_cause(stderr: &str) -> Option<&str> {
    let (_, entry) = stderr.rsplit_once("Error when talking to Gemini API")?;
    Some(entry.lines().next()?.split_once(".json ")?.1)
}

pub(super) fn read(transcript: &mut Transcript, event: &Value) -> Option<String> {
    match text(&event["type"]) {
        "init" => transcript.name_session(&event["session_id"]),
        // A message comes in pieces, and is shown once something else follows it.
        "message" if event["role"] == "assistant" && transcript.last_message.len() < 1 << 20 => {
            transcript.last_message += text(&event["content"]);
            transcript.goes_on = false;
        }
        "tool_use" => {
            let said = finish_message(transcript).map(|said| said + "\n").unwrap_or_default();
            return Some(said + &transcript.call_tool(text(&event["tool_name"]), &event["parameters"]));
        }
        "tool_result" => transcript.begin_request(),
        "error" => return Some(text(&event["message"]).to_owned()),
        "result" => {
            let stats = &event["stats"];
            let [input, output, cache_read] =
                ["input", "output_tokens", "cached"].map(|key| number(&stats[key]));
            // Thinking is billed as output, and shows only in the total.
            let output = output.max(number(&stats["total_tokens"]).saturating_sub(input + cache_read));
            (transcript.has_result, transcript.used) =
                (true, Tokens { input, output, cache_read, cache_write: 0 });
            // It gives only totals, and the last request is at most twice the mean.
            transcript.session.context = 2 * (input + cache_read) / (number(&stats["tool_calls"]) + 1);
            let models = stats["models"].as_object().into_iter().flatten();
            transcript.model =
                models.max_by_key(|(_, used)| number(&used["total_tokens"])).map(|(name, _)| name.clone());
            let said = finish_message(transcript);
            return if event["status"] == "success" {
                said
            } else {
                transcript.fail(None, text(&event["error"]["message"]))
            };
        }
        _ => {}
    }
    None
}

/// A message is recorded again each time that it changes, and is counted once.
pub(super) fn read_record(transcript: &mut Transcript, entry: &Value) {
    if !entry["tokens"].is_object() || transcript.has_result || transcript.last_recorded == text(&entry["id"])
    {
        return;
    }
    text(&entry["id"]).clone_into(&mut transcript.last_recorded);
    let [input, output, thoughts, cache_read] =
        ["input", "output", "thoughts", "cached"].map(|key| number(&entry["tokens"][key]));
    transcript.used += Tokens {
        input: input.saturating_sub(cache_read),
        output: output + thoughts,
        cache_read,
        cache_write: 0,
    };
    transcript.model = entry["model"].as_str().map(str::to_owned);
}

fn finish_message(transcript: &mut Transcript) -> Option<String> {
    let message = std::mem::take(&mut transcript.last_message);
    if message.is_empty() { None } else { transcript.say(&message) }
}
