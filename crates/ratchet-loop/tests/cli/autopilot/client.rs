//! A plain MCP client, and a caller of the hook.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use ratchet_testkit::{Ran, TestEnv};
use serde_json::{Value, json};

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    pub fn start(env: &TestEnv) -> Self {
        Self::of(env.ratchet_command(&["mcp"]))
    }

    pub fn of(mut server: Command) -> Self {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()), server };
        let about = json!({ "name": "test", "version": "1" });
        client.request(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about }),
        );
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: &Value) {
        self.server.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut messages =
            self.answers.by_ref().lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    /// The payload of a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert_ne!(result["isError"], true, "{result}");
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, tool: &str) -> Value {
        self.call(tool, json!({}))
    }

    /// Asserts that a call fails with an error that holds `words`.
    #[track_caller]
    pub fn refuses(&mut self, tool: &str, arguments: Value, words: &str) {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert!(
            result["isError"] == true && result["structuredContent"].to_string().contains(words),
            "{result}"
        );
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[track_caller]
pub fn hook(env: &TestEnv, input: &str) -> Value {
    let mut command = env.ratchet_command(&["hook", "stop"]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
    Ran::from(child.wait_with_output().unwrap()).expect(0).json()
}

/// Why the hook blocks this conversation's stop, if it does.
#[track_caller]
pub fn stop(env: &TestEnv, conversation: &str) -> Option<String> {
    let transcript = env.scratch().join(conversation);
    let answer = hook(
        env,
        &json!({ "session_id": conversation, "cwd": env.root, "transcript_path": transcript }).to_string(),
    );
    assert!(answer == json!({}) || answer["decision"] == "block", "{answer}");
    answer["reason"].as_str().map(str::to_owned)
}
