//! Reading events and errors, without running a CLI.

use jiff::tz::TimeZone;
use serde_json::json;

use super::*;
use crate::host::Host;

fn transcript(resumed: Option<&Session>) -> Transcript {
    Transcript::new(resumed, &Host::new("/", []))
}

fn kind(transcript: &Transcript) -> String {
    match &transcript.fault {
        None => "none".to_owned(),
        Some(Fault::Outage(outage)) => outage.kind.to_string(),
        Some(Fault::Overflow(_)) => "overflow".to_owned(),
        Some(Fault::Budget(_)) => "budget".to_owned(),
        Some(Fault::NoModel(_)) => "no_model".to_owned(),
        Some(Fault::Other(_)) => "other".to_owned(),
    }
}

#[test]
fn stated_resets_are_read_in_their_own_zone() {
    let now: Timestamp = "2027-01-02T14:00:00Z".parse().unwrap();
    for (message, expected) in [
        ("You've hit your limit · resets 2am (Europe/Berlin)", "2027-01-03T01:00:00Z"),
        ("session limit · resets 12:50am (America/Los_Angeles)", "2027-01-03T08:50:00Z"),
        ("weekly limit · resets Jan 5, 7pm (UTC)", "2027-01-05T19:00:00Z"),
        ("weekly limit · resets Jan 6 at 3pm", "2027-01-06T15:00:00Z"),
        ("You’ve hit your usage limit. Or try again at 4:02 PM.", "2027-01-02T16:02:00Z"),
        ("or try again at Jan 7th, 2027 9:05 AM.", "2027-01-07T09:05:00Z"),
        ("resets 1:59pm (UTC)", "2027-01-02T13:59:00Z"),
        ("Claude AI usage limit reached|1798905744", "2027-01-02T16:02:24Z"),
        ("Your quota will reset after 1h2m5s.", "2027-01-02T15:02:05Z"),
    ] {
        assert_eq!(wording::stated_reset(message, now, &TimeZone::UTC), expected.parse().ok(), "{message}");
    }
    assert_eq!(wording::stated_reset("You've hit your org's monthly usage limit", now, &TimeZone::UTC), None);
}

#[test]
fn an_agents_prose_is_never_an_outage() {
    let prose = "Fixed the 429 handling: you've hit your usage limit is now a rate limit error.";
    for (cli, event) in [
        (Cli::Claude, json!({"type": "result", "subtype": "success", "is_error": false, "result": prose})),
        (Cli::Codex, json!({"type": "item.completed", "item": {"type": "agent_message", "text": prose}})),
        (Cli::OpenCode, json!({"type": "text", "part": {"text": prose}})),
    ] {
        let mut transcript = transcript(None);
        cli.read(&mut transcript, &event);
        assert_eq!((kind(&transcript), &*transcript.words), ("none".to_owned(), prose));
    }
}

#[test]
fn a_resumed_run_is_charged_only_for_its_own_part() {
    let result = |tokens: u64, usd: f64| json!({"type": "result", "session_id": "s", "total_cost_usd": usd, "modelUsage": {"m": {"inputTokens": tokens}}});
    let mut first = transcript(None);
    Cli::Claude.read(&mut first, &result(100, 0.5));
    let mut second = transcript(first.session().as_ref());
    Cli::Claude.read(&mut second, &result(130, 0.75));
    assert_eq!((second.used.input, second.reported.unwrap().0), (30, 0.25));
}

#[test]
fn claude_is_metered_exactly_before_its_result() {
    let message =
        json!({"id": "1", "usage": {"input_tokens": 7}, "content": [{"type": "text", "text": "Hm"}]});
    let subagents = json!({"id": "2", "usage": {"input_tokens": 100}});
    let mut transcript = transcript(None);
    for event in [
        json!({"type": "stream_event", "event": {"type": "message_start", "message": message}}),
        json!({"type": "assistant", "parent_tool_use_id": "t", "message": subagents}),
        json!({"type": "assistant", "message": message}),
        json!({"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": 900}}}),
    ] {
        Cli::Claude.read(&mut transcript, &event);
    }
    assert_eq!((transcript.used.input, transcript.used.output), (107, 900));
}

#[test]
fn a_gateways_failure_is_an_outage_and_a_wrong_model_is_not() {
    for (message, expected) in [
        ("unexpected status 524 <unknown status code>", "unavailable"),
        ("exceeded retry limit, last status: 502 Bad Gateway", "unavailable"),
        ("read ECONNRESET", "unavailable"),
        ("unexpected status 402 Payment Required", "billing"),
        ("unexpected status 404 Not Found: The model `gtp` does not exist", "no_model"),
    ] {
        let mut transcript = transcript(None);
        Cli::Codex.read(&mut transcript, &json!({"type": "turn.failed", "error": {"message": message}}));
        assert_eq!(kind(&transcript), expected, "{message}");
    }
    let mut midway = transcript(None);
    for event in [
        json!({"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "Hm"}}),
        json!({"type": "turn.failed", "error": {"message": "unexpected status 404 Not Found"}}),
    ] {
        Cli::Codex.read(&mut midway, &event);
    }
    assert_eq!(kind(&midway), "unavailable");
}

#[test]
fn no_event_or_error_causes_a_panic() {
    const KEYS: &str = "type subtype message content usage input_tokens item part tokens input stats cached \
        error result modelUsage rate_limit_info resetsAt retryAfterMs payload info total_token_usage id event";
    const WORDS: &str = "assistant result system api_retry error turn.completed turn.failed step_finish \
        rate_limit_event stream_event message_delta item.completed resets 13:99pm Feb 31 (é) limit reached| retry in 9999999999y 429";
    fn pick(random: &mut fastrand::Rng, words: &'static str) -> &'static str {
        random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
    }
    fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 3 } else { 7 }) {
            0 => json!(u64::MAX >> random.u8(..64)),
            1 => json!((0..6).map(|_| pick(random, WORDS)).collect::<Vec<_>>().join(" ")),
            2 => json!(-random.f64()),
            3 => json!([value(random, depth - 1)]),
            _ => (0..6).map(|_| (pick(random, KEYS), value(random, depth - 1))).collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(7);
    for cli in Cli::ALL {
        let mut transcript = transcript(None);
        for _ in 0..500 {
            let event =
                json!({"type": pick(&mut random, WORDS), pick(&mut random, KEYS): value(&mut random, 3)});
            cli.read(&mut transcript, &event);
            codex::read_record(&mut transcript, &event);
            gemini::read_record(&mut transcript, &event);
            transcript.fail(None, &event.to_string());
        }
    }
}

mod real {
    use super::*;

    #[test]
    #[ignore = "needs recorded output in $RATCHET_SAMPLES"]
    fn every_recorded_run_is_classified_rightly() {
        let folder = Path::new(&std::env::var("RATCHET_SAMPLES").unwrap()).join("agent-output");
        let index: Value =
            serde_json::from_slice(&std::fs::read(folder.join("index.json")).unwrap()).unwrap();
        let runs: Vec<_> =
            index.as_object().unwrap().iter().filter(|(_, run)| run["exit"].is_i64()).collect();
        assert!(runs.len() >= 38);
        for (file, run) in runs {
            let (program, case) = file.trim_end_matches(".jsonl").split_once('_').unwrap();
            let cli: Cli = program.trim_end_matches(['1', '2']).parse().unwrap();
            let mut transcript = transcript(None);
            for line in std::fs::read_to_string(folder.join(file)).unwrap().lines() {
                cli.read(&mut transcript, &serde_json::from_str(line).unwrap());
            }
            let ending = Ending::Exited(run["exit"].as_i64().unwrap() as i32);
            transcript.conclude(
                cli,
                &Finished { ending, output: String::new(), stderr: String::new(), duration: Duration::ZERO },
            );
            let expected = match case {
                "401" => "auth",
                "429" => "rate_limit",
                "500" | "503" | "529" => "unavailable",
                "usage_limit" | "overflow" | "budget" => case,
                "max_turns" => "other",
                _ => "none",
            };
            assert_eq!(kind(&transcript), expected, "{file}");
            if case == "success" {
                let tokens = transcript.used;
                assert_eq!(
                    (tokens.input + tokens.cache_write, tokens.cache_read, tokens.output),
                    (800, 4000, 100),
                    "{file}"
                );
                assert_eq!(transcript.words, "done", "{file}");
            }
        }
    }
}
