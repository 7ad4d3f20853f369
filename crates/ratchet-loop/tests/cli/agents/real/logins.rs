//! Made-up logins work in the sandbox, and one that is refreshed there reaches the user's own file.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use ratchet_testkit::TestEnv;
use ratchet_testkit::model_server::{ModelServer, Step};
use serde_json::json;

use super::clis::Cli;
use super::{sandboxes, work};

/// An unsigned JWT that holds `{"exp":1000}`.
const EXPIRED_TOKEN: &str = "e30.eyJleHAiOjEwMDB9.e30";

struct TokenServer {
    process: Child,
    url: String,
}

impl TokenServer {
    fn start(env: &TestEnv) -> Self {
        let mut python = env.command("python3");
        python.args(["-c", include_str!("token_server.py")]).current_dir(env.scratch());
        let mut process = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url: format!("http://127.0.0.1:{port}") }
    }
}

impl Drop for TokenServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn without_key(cli: Cli, sandbox: &str) -> (TestEnv, ModelServer) {
    let server = ModelServer::script([cli.write("hello.txt"), Step::text("Done.")]);
    let mut env = work(cli, sandbox, &server);
    env.vars.remove(std::ffi::OsStr::new("ANTHROPIC_API_KEY"));
    (env, server)
}

#[track_caller]
fn assert_refreshed(env: &TestEnv, server: &ModelServer, file: &str) {
    env.ratchet(&["work", "--agent", "it"]).expect(0);
    assert_eq!(server.requests().pop().unwrap().headers["authorization"], "Bearer new-access");
    assert!(env.read(env.home().join(file)).contains("new-refresh"));
}

#[test]
#[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
fn claude_with_no_login_is_refused_before_any_request() {
    let (env, server) = without_key(Cli::Claude, "");
    env.ratchet(&["work"]).expect(2).says("not logged in");
    assert_eq!(server.calls(), 0);
}

fn claude_with_login(sandbox: &str, expires_at: i64) -> (TestEnv, ModelServer, TokenServer) {
    let (mut env, server) = without_key(Cli::Claude, sandbox);
    let tokens = TokenServer::start(&env);
    env.set("HTTPS_PROXY", &tokens.url);
    env.set("NO_PROXY", "127.0.0.1");
    env.set("NODE_EXTRA_CA_CERTS", env.scratch().join("cert.pem"));
    let login = json!({"claudeAiOauth": {
        "accessToken": "old", "refreshToken": "old", "expiresAt": expires_at, "scopes": ["user:inference"],
    }});
    env.write(env.home().join(".claude/.credentials.json"), login.to_string());
    (env, server, tokens)
}

#[test]
#[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
fn claudes_expired_login_is_refreshed() {
    for sandbox in sandboxes() {
        let (env, server, _tokens) = claude_with_login(&sandbox, 1000);
        assert_refreshed(&env, &server, ".claude/.credentials.json");
    }
}

/// A refresh spends the old token, so one that cannot be saved logs the user out.
#[test]
#[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
fn claude_makes_no_refresh_that_it_cannot_save() {
    let (env, server, _tokens) = claude_with_login("", jiff::Timestamp::now().as_millisecond() + 295_000);
    env.ratchet(&["work", "--agent", "it"]).expect(0);
    let is_saved = env.read(env.home().join(".claude/.credentials.json")).contains("new-refresh");
    assert_eq!(env.scratch().join("refreshed").exists(), is_saved);
    assert_eq!(server.requests().pop().unwrap().headers["authorization"] != "Bearer old", is_saved);
}

#[test]
#[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
fn codexs_expired_login_is_refreshed() {
    for sandbox in sandboxes() {
        let (mut env, server) = without_key(Cli::Codex, &sandbox);
        let tokens = TokenServer::start(&env);
        env.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", &tokens.url);
        let settings = env.home().join(Cli::Codex.settings_file());
        let with_login = env.read(&settings).replace("env_key = \"MOCK_KEY\"", "requires_openai_auth = true");
        env.write(&settings, format!("chatgpt_base_url = {:?}\n{with_login}", server.url()));
        let login = json!({"last_refresh": "2020-01-01T00:00:00Z", "tokens": {
            "id_token": "e30.e30.e30", "access_token": EXPIRED_TOKEN, "refresh_token": "old", "account_id": "a",
        }});
        env.write(env.home().join(".codex/auth.json"), login.to_string());
        assert_refreshed(&env, &server, ".codex/auth.json");
    }
}

#[test]
#[ignore = "needs the agent CLIs in $RATCHET_TOOLS"]
fn opencode_2_finds_the_login_in_its_database() {
    let (env, server) = without_key(Cli::OpenCode2, "");
    let login = json!([{"id": "cred_1", "integrationID": "anthropic", "label": "Mine", "active": true,
        "value": {"type": "key", "key": "stored"}}]);
    let file = env.scratch().join("login.json");
    env.write(&file, login.to_string());
    let import = env.command("opencode").args(["auth", "import", "--standalone"]).arg(file).output().unwrap();
    ratchet_testkit::Ran::from(import).expect(0);
    env.ratchet(&["work", "--agent", "it"]).expect(0);
    assert_eq!(server.requests().pop().unwrap().headers["x-api-key"], "stored");
}
