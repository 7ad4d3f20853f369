//! `eval`, `learn`, `lessons` and `instincts`.

mod cycles;
mod evals;
mod memory;
mod real;

use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{ModelServer, Request, Step};
use serde_json::Value;

/// A folder that is no repository, whose one model is `server`.
fn env_with(server: &ModelServer) -> TestEnv {
    let env = crate::env();
    env.write(
        "ratchet.toml",
        format!("[learn]\nsentence_model = ''\n{}retries = 0\n", server.settings("main")),
    );
    env
}

fn model(answer: impl Fn(&Request) -> String + Send + Sync + 'static) -> ModelServer {
    ModelServer::answering(move |request| Step::text(answer(request)))
}

fn is_reflection(request: &Request) -> bool {
    request.system().contains("CAUSE:")
}

fn table<A: AsRef<str>, B: AsRef<str>>(rows: impl IntoIterator<Item = (A, B)>) -> String {
    let lines =
        rows.into_iter().map(|(input, expected)| format!("{},{}\n", input.as_ref(), expected.as_ref()));
    "input,expected\n".to_owned() + &lines.collect::<String>()
}

/// The JSON of a command that exits with `code`.
#[track_caller]
fn json(env: &TestEnv, code: i32, args: &[&str]) -> Value {
    env.ratchet(&[args, &["--json"]].concat()).expect(code).json()
}

/// One field of each item of a list.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}
