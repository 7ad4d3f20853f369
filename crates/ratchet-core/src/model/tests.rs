use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ratchet_testkit::model_server::{Api, Fault, ModelServer, Step};
use ratchet_testkit::{TestEnv, wait_until};

use super::*;
use crate::host::Host;
use crate::types::LoopKind;
use crate::{ErrorKind, Project};

struct Bench {
    env: TestEnv,
    project: Project,
    meter: Meter,
}

impl Bench {
    fn new(settings: &str) -> Self {
        let mut env = TestEnv::new();
        env.write("ratchet.toml", settings);
        env.set("OPENAI_API_KEY", "usual-key-1");
        env.set("MY_KEY", "named-key-2\n");
        let mut host = Host::new(&env.root, env.vars.clone());
        host.clock = Clock::simulated("2027-01-01T12:00:00Z".parse().unwrap());
        let project = Project::open(host).unwrap();
        Self { env, meter: Meter::new(&project, LoopKind::Learn, 1), project }
    }

    fn model(&self) -> Model {
        Model::resolve(&self.project, "main").unwrap()
    }

    fn ask(&self) -> Result<Reply> {
        let request = Request {
            temperature: Some(0.5),
            ..Request::new("Be brief.", "Why did password=hunter22 fail?")
        };
        self.model().ask(&request, &self.meter, &Cancel::default())
    }

    fn seconds_waited(&self) -> i64 {
        self.project.now().as_second() % 3600
    }
}

fn through(provider: &str, server: &ModelServer) -> String {
    format!("[models.main]\nprovider = '{provider}'\nmodel = 'some-max'\nbase_url = '{}'\n", server.url())
}

#[test]
fn each_provider_is_asked_in_its_own_format_and_metered() {
    for (provider, api, path, [input, cache_read, cache_write]) in [
        ("openai", Api::Chat, "/v1/chat/completions", [100, 400, 60]),
        ("deepseek", Api::Chat, "/v1/chat/completions", [100, 400, 60]),
        ("anthropic", Api::Anthropic, "/v1/messages", [100, 400, 60]),
        ("gemini", Api::Gemini, ":generateContent", [160, 400, 0]),
        ("ollama", Api::Ollama, "/api/chat", [560, 0, 0]),
    ] {
        let server = ModelServer::script([Step::text("Because.")]);
        let bench = Bench::new(&(through(provider, &server) + "price = { input = 1000, output = 2000 }"));
        let reply = bench.ask().unwrap();
        assert_eq!((reply.text.as_str(), reply.cost), ("Because.", Some(0.6)), "{provider}");
        assert_eq!(
            bench.meter.spent().unwrap().tokens,
            Tokens { input, output: 20, cache_read, cache_write },
            "{provider}"
        );
        let sent = &server.requests()[0];
        assert!(sent.api == api && sent.path.ends_with(path), "{sent:?}");
        assert_eq!(sent.text(), "Be brief.\nWhy did password=[REDACTED] fail?");
        assert!(provider != "openai" || sent.model() == "some-max");
    }
}

#[test]
fn each_fault_has_its_kind_and_only_passing_ones_are_retried() {
    for provider in ["openai", "anthropic", "gemini"] {
        for (fault, kind, calls) in [
            (Fault::BadKey, OutageKind::Auth, 1),
            (Fault::RateLimit, OutageKind::RateLimit, 4),
            (Fault::ServerError, OutageKind::Unavailable, 4),
            (Fault::Overloaded, OutageKind::Unavailable, 4),
        ] {
            let server = ModelServer::script([Step::error(fault)]);
            let bench = Bench::new(&(through(provider, &server) + "price = { input = 1, output = 1 }"));
            assert_eq!(
                (bench.ask().unwrap_err().outage().unwrap().kind, server.calls()),
                (kind, calls),
                "{provider}"
            );
            assert_eq!(bench.meter.usd_left().unwrap(), 25.0);
        }
        let server =
            ModelServer::script([Fault::Overflow, Fault::UsageLimit, Fault::NoCredit].map(Step::error));
        let bench = Bench::new(&through(provider, &server));
        assert!(is_overflow(&bench.ask().unwrap_err()));
        assert!(!bench.ask().unwrap_err().outage().unwrap().needs_person());
        assert_eq!(bench.ask().unwrap_err().outage().unwrap().needs_person(), provider != "gemini");
        assert_eq!(server.calls(), 3);
    }
}

#[test]
fn retry_after_is_waited_out_when_short_and_handed_on_when_long() {
    let limited = || Step::error(Fault::RateLimit);
    let by_date = limited().header("retry-after", "Fri, 01 Jan 2027 12:00:50 GMT");
    let server = ModelServer::script([
        limited().retry_after(20),
        by_date,
        Step::text("ok"),
        limited().retry_after(600),
    ]);
    let bench = Bench::new(&server.settings("main"));
    assert_eq!((bench.ask().unwrap().text.as_str(), bench.seconds_waited()), ("ok", 50));
    let until = bench.ask().unwrap_err().outage().unwrap().until;
    assert_eq!((until, server.calls()), ("2027-01-01T12:10:50Z".parse().ok(), 4));
}

#[test]
fn a_broken_reply_is_an_outage_and_its_reservation_still_counts() {
    for step in
        [Step::stall(), Step::text("half").cut(), Step::raw(200, "{}"), Step::raw(200, "{\"choices\":")]
    {
        let server = ModelServer::script([step]);
        let bench =
            Bench::new(&(server.settings("main") + "timeout = '200ms'\nprice = { input = 1, output = 1 }"));
        assert_eq!(bench.ask().unwrap_err().outage().unwrap().kind, OutageKind::Unavailable);
        assert!(bench.meter.spent().unwrap().unsettled_usd > 0.0);
    }
}

#[test]
fn a_question_to_a_cli_that_never_answers_still_counts() {
    let bench = Bench::new("[models.main]\nprovider = 'claude'\ntimeout = '200ms'\nretries = 0");
    bench.env.add_program("claude", "exec sleep 300");
    assert_eq!(bench.ask().unwrap_err().outage().unwrap().kind, OutageKind::Unavailable);
    assert!(bench.meter.spent().unwrap().unsettled_usd > 0.0);
}

#[test]
fn a_flood_or_an_error_under_status_200_is_an_outage_that_says_so() {
    for (step, said) in [
        (Step::text("x".repeat(5 << 20)), "sent more than the limit of 4 MiB"),
        (Step::raw(200, r#"{"a":"#.repeat(100_000)), "sent broken JSON"),
        (Step::raw(200, r#"{"error":{"message":"No provider"}}"#), "sent no reply: No provider"),
        (Step::raw(200, "<html>"), "is `base_url` right?"),
    ] {
        let server = ModelServer::script([step]);
        let error = Bench::new(&server.settings("main")).ask().unwrap_err();
        assert!(error.outage().unwrap().message.ends_with(said), "{error}");
    }
}

#[test]
fn reasoning_is_paid_for_and_is_no_part_of_the_reply() {
    let gemini = r#"{"candidates":[{"content":{"parts":[{"text":"Hm","thought":true},{"text":"So."}]},
        "finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2,"thoughtsTokenCount":30}}"#;
    let openai = r#"{"choices":[{"message":{"content":"<think>Hm</think>\nSo."},"finish_reason":"stop"}],
        "usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":37}}"#;
    let anthropic = r#"{"content":[{"type":"thinking","thinking":"Hm"},{"type":"text","text":"So."}],
        "stop_reason":"end_turn","usage":{"input_tokens":5,"output_tokens":32}}"#;
    for (provider, body) in [("gemini", gemini), ("openai", openai), ("anthropic", anthropic)] {
        let server = ModelServer::script([Step::raw(200, body)]);
        let reply = Bench::new(&through(provider, &server)).ask().unwrap();
        assert_eq!((&*reply.text, reply.tokens.input, reply.tokens.output), ("So.", 5, 32), "{provider}");
    }
}

#[test]
fn ollama_must_refuse_a_prompt_instead_of_reading_part_of_it() {
    let refusal = r#"{"error":"the prompt is longer than the context length currently available"}"#;
    let server = ModelServer::script([Step::raw(400, refusal)]);
    assert!(is_overflow(&Bench::new(&through("ollama", &server)).ask().unwrap_err()));
    let sent = &server.requests()[0].body;
    assert!(sent["truncate"] == false && sent["shift"] == false, "{sent}");
}

#[test]
fn a_clock_that_is_set_back_delays_no_call() {
    let server = ModelServer::script([Step::text("ok")]);
    let bench = Bench::new(&(server.settings("main") + "requests_per_minute = 30"));
    let _in_use = bench.model();
    bench.ask().unwrap();
    let earlier = "2026-01-01T12:00:00Z".parse().unwrap();
    bench.project.host.clock.set(earlier);
    bench.ask().unwrap();
    assert_eq!(bench.project.now(), earlier);
}

#[test]
fn a_model_that_is_down_is_not_retried_for_every_question() {
    let server = ModelServer::script([Step::error(Fault::ServerError)]);
    let bench = Bench::new(&server.settings("main"));
    let _in_use = bench.model();
    assert!(bench.ask().is_err() && bench.ask().is_err());
    assert_eq!(server.calls(), 5);
}

#[test]
fn a_stalled_call_can_be_cancelled() {
    let server = ModelServer::script([Step::stall()]);
    let (bench, cancel) = (Bench::new(&server.settings("main")), Cancel::default());
    std::thread::scope(|scope| {
        let call = scope.spawn(|| bench.model().ask(&Request::new("", "hi"), &bench.meter, &cancel));
        wait_until("the server is asked", || server.calls() == 1);
        cancel.cancel();
        assert_eq!(*call.join().unwrap().unwrap_err().kind(), ErrorKind::Interrupted);
    });
}

#[test]
fn a_reasoning_model_gets_no_temperature_and_room_to_think() {
    let refusal = Step::raw(400, r#"{"error":{"message":"Unsupported value: 'temperature'"}}"#);
    let renamed = Step::raw(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.");
    let replies = ["", "so"].map(|text| Step::text(text).at_token_limit());
    let server = ModelServer::script([refusal, renamed].into_iter().chain(replies));
    let bench = Bench::new(&server.settings("main"));
    let (model, request) = (bench.model(), Request { temperature: Some(0.5), ..Request::new("", "hi") });
    for _ in 0..2 {
        assert!(model.ask(&request, &bench.meter, &Cancel::default()).unwrap().cut_short);
    }
    assert_eq!(server.calls(), 5);
    for sent in server.requests()[3..].iter().map(|request| &request.body) {
        assert_eq!((sent.get("temperature"), sent.get("max_tokens")), (None, None));
        assert_eq!(sent["max_completion_tokens"], ROOM_TO_THINK);
    }
}

#[test]
fn calls_keep_to_the_limits_and_reuse_connections() {
    let (running, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let server = ModelServer::answering(move |_| {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(5));
        running.fetch_sub(1, SeqCst);
        Step::text("ok")
    });
    let bench = Bench::new(&(server.settings("main") + "concurrency = 1\nrequests_per_minute = 30"));
    let model = bench.model();
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| model.ask(&Request::new("", "hi"), &bench.meter, &Cancel::default()).unwrap());
        }
    });
    assert_eq!((most.load(SeqCst), bench.seconds_waited()), (1, 18));
    assert!(server.requests().iter().map(|request| request.peer).collect::<BTreeSet<_>>().len() < 5);
}

#[test]
fn a_spent_budget_makes_no_call() {
    let server = ModelServer::script([Step::text("ok")]);
    let bench = Bench::new(&(server.settings("main") + "[budget]\nrun_tokens = 2500"));
    assert_eq!(bench.ask().unwrap().cost, None);
    assert_eq!((bench.ask().unwrap_err().kind(), server.calls()), (&ErrorKind::Limit, 1));
}

#[test]
fn another_server_gets_a_key_only_when_the_settings_name_it() {
    let server = ModelServer::script([Step::text("ok")]);
    for extra in ["", "api_key_env = 'UNSET_KEY'", "api_key_env = 'MY_KEY'"] {
        Bench::new(&(server.settings("main") + extra)).ask().unwrap();
    }
    let sent: Vec<_> =
        server.requests().iter().map(|request| request.headers.get("authorization").cloned()).collect();
    assert_eq!(sent, [None, None, Some("Bearer named-key-2".to_owned())]);
}

#[test]
fn mistakes_in_the_settings_are_named_before_any_call() {
    for (settings, complaint) in [
        ("provider = 'anthropic'\nmodel = 'm'", "$ANTHROPIC_API_KEY is not set"),
        ("provider = 'openai'", "`model` is not set"),
        ("provider = 'openai'\nmodel = 'm'\nbase_url = 'localhost:80'", "`base_url` is not an address"),
        ("provider = 'openai'\nmodel = 'm'\nbase_url = 'https://llm.invalid'", "`api_key_env` is not set"),
        (
            "provider = 'openai'\nmodel = 'm'\napi_key_env = 'sk-pasted'",
            "`api_key_env` is not the name of an environment variable",
        ),
    ] {
        let bench = Bench::new(&format!("[models.main]\n{settings}"));
        let error = |name| Model::resolve(&bench.project, name).err().unwrap();
        assert_eq!(error("main").to_string(), format!("model `main`: {complaint}"));
        assert!(error("mian").hint().unwrap().starts_with("did you mean `main`?"));
    }
}
