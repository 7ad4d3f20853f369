//! `ratchet serve` and `ratchet run`, over real HTTP.

mod api;
mod circle;
mod connections;
mod guard;
mod halts;
mod notifications;
mod real;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use ratchet_testkit::TestEnv;
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::Value;

/// A server on a free port, which is killed when this is dropped.
pub struct Served {
    child: Child,
    pub url: String,
    client: Client,
}

impl Served {
    pub fn start(env: &TestEnv, command: &str) -> Self {
        Self::start_printing_to(env, command, Stdio::null())
    }

    fn start_printing_to(env: &TestEnv, command: &str, progress: Stdio) -> Self {
        let mut command = env.ratchet_command(&[command, "--port", "0", "--json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(progress).spawn().unwrap();
        let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = serde_json::from_str::<Value>(&first_line).unwrap()["url"]
            .as_str()
            .expect(&first_line)
            .to_owned();
        let client = Client::builder().no_proxy().timeout(None).redirect(reqwest::redirect::Policy::none());
        Self { child, url, client: client.build().unwrap() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        answer(self.request(Method::GET, path), 200)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &str, status: u16) -> Value {
        answer(self.request(Method::POST, path).body(body.to_owned()), status)
    }

    pub fn page(&self, path: &str) -> String {
        self.request(Method::GET, path)
            .send()
            .and_then(Response::error_for_status)
            .and_then(Response::text)
            .unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn answer(request: RequestBuilder, status: u16) -> Value {
    let response = request.send().unwrap();
    let (got, text) = (response.status().as_u16(), response.text().unwrap());
    assert_eq!(got, status, "{text}");
    serde_json::from_str(&text).unwrap()
}

pub const APP: &str = "def average(values):\n    total = sum(values)\n    return totl / len(values)\n\n\nprint(average([1, 2]))\n";
pub const SUITE: &str =
    "input,expected\nWhat colour is grass?,green\nWhat colour is snow?,white\nWhat colour is coal?,black\n";

pub fn fix(description: &str, find: &str, replace: &str) -> String {
    format!("FILE: app.py\nDESCRIPTION: {description}\nFIND:\n{find}\nREPLACE:\n{replace}\nEND")
}

pub fn crash(env: &TestEnv) {
    env.command("sh").args(["-c", "python3 app.py >>app.log 2>&1"]).status().unwrap();
}
