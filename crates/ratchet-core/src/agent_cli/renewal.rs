//! Keeps the login of Claude Code or Codex fresh while it runs in the sandbox.
//!
//! To renew a token, each takes a lock beside its settings and replaces a file there, and the sandbox
//! allows neither. So a second one, outside, is given a command that needs no model, and renews the
//! token as it starts. The one inside then reads the new token.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::home::users_folder;
use super::{Cli, PROBE_TIMEOUT, Program, claude};
use crate::host::{Cancel, Host};
use crate::process::{Profile, Sandbox};

/// Each renews a token that has less than five minutes left, and no other.
const MARGIN: Duration = Duration::from_mins(4);
const RECHECK: Duration = Duration::from_mins(1);

const CLAUDE_ARGUMENTS: [&str; 10] = [
    "-p",
    "/cost",
    "--tools",
    "",
    "--strict-mcp-config",
    "--no-session-persistence",
    "--setting-sources",
    "user",
    "--settings",
    r#"{"disableAllHooks":true}"#,
];

/// When a renewal was last tried. It is locked meanwhile, so that no worker starts on the old token.
#[derive(Default)]
pub(super) struct Renewal(Mutex<Option<Instant>>);

impl Program {
    /// Runs `work`, before and during which the login is renewed whenever that may be due.
    pub(super) fn with_fresh_login<T>(&self, sandbox: &Sandbox, work: impl FnOnce() -> T) -> T {
        if sandbox.kind().is_none() {
            return work();
        }
        self.renew_if_due();
        let over = Cancel::default();
        std::thread::scope(|scope| {
            let _ends_the_thread = over.on_drop();
            scope.spawn(|| {
                while over.sleep(RECHECK).is_ok() {
                    self.renew_if_due();
                }
            });
            work()
        })
    }

    /// It is never cancelled: a token that was renewed but not saved would log the user out.
    /// A failure shows soon enough, as the agent's.
    fn renew_if_due(&self) {
        let mut last = self.renewal.0.lock().expect("no holder panics");
        if last.is_some_and(|last| last.elapsed() < RECHECK) {
            return;
        }
        if let Some(arguments) = renewing_arguments(self.cli, &self.project.host) {
            // No agent can have put a project's settings in this folder.
            let job = self.bare_job("/".as_ref()).args(arguments).timeout(PROBE_TIMEOUT);
            let _ = Sandbox::unconfined(&self.project).run(&job, Profile::Standard, &Cancel::default());
            *last = Some(Instant::now());
        }
    }
}

/// None when no token can be near its end.
fn renewing_arguments(cli: Cli, host: &Host) -> Option<&'static [&'static str]> {
    let login = |file| -> Option<Value> {
        serde_json::from_slice(&std::fs::read(users_folder(host, cli).ok()?.join(file)).ok()?).ok()
    };
    match cli {
        Cli::Claude if !claude::has_key(host) => {
            let expiry = login(".credentials.json").and_then(|login| {
                Timestamp::from_millisecond(login["claudeAiOauth"]["expiresAt"].as_i64()?).ok()
            });
            // On macOS the token is in the keychain, where only Claude Code can tell.
            let due = expiry.map_or(cfg!(target_os = "macos"), |expiry| host.clock.until(expiry) <= MARGIN);
            due.then_some(&CLAUDE_ARGUMENTS)
        }
        Cli::Codex => login("auth.json")?["tokens"].is_object().then_some(&["debug", "models"]),
        _ => None,
    }
}
