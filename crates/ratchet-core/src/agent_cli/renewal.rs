//! Keeps Claude Code's login fresh while it runs in the sandbox.
//!
//! To renew its token it takes a lock beside its settings and replaces a file there, and the sandbox
//! allows neither. So a second one, outside, is given a command that it answers without a model, and
//! renews the token as it starts. The one inside then reads the new token.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::home::users_folder;
use super::{Cli, PROBE_TIMEOUT, Program, claude};
use crate::host::{Cancel, Host};
use crate::process::{Profile, Sandbox};

/// It renews a token that has less than five minutes left, and no other.
const MARGIN: Duration = Duration::from_mins(4);
const RECHECK: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credentials {
    claude_ai_oauth: Token,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    expires_at: i64,
}

/// Runs `work`, before and during which the login is renewed whenever it is due.
pub(super) fn around<T>(program: &Program, sandbox: &Sandbox, work: impl FnOnce() -> T) -> T {
    if program.cli != Cli::Claude || sandbox.kind().is_none() || claude::has_key(&program.project.host) {
        return work();
    }
    renew_if_due(program);
    let over = Cancel::default();
    std::thread::scope(|scope| {
        let _ends_the_thread = over.on_drop();
        scope.spawn(|| {
            while over.sleep(RECHECK).is_ok() {
                renew_if_due(program);
            }
        });
        work()
    })
}

/// It is never cancelled: a token that was renewed but not saved would log the user out.
/// A failure shows soon enough, as the agent's.
fn renew_if_due(program: &Program) {
    let host = &program.project.host;
    // On macOS the token is in the keychain, where only Claude Code can tell.
    if expiry(host).map_or(cfg!(target_os = "macos"), |expiry| host.clock.until(expiry) <= MARGIN) {
        let job = program
            .bare_job("/".as_ref())
            .args(["-p", "/cost", "--tools", "", "--strict-mcp-config", "--no-session-persistence"])
            .args(["--setting-sources", "user", "--settings", r#"{"disableAllHooks":true}"#])
            .timeout(PROBE_TIMEOUT);
        let _ = Sandbox::unconfined(&program.project).run(&job, Profile::Standard, &Cancel::default());
    }
}

fn expiry(host: &Host) -> Option<Timestamp> {
    let file = std::fs::read(users_folder(host, Cli::Claude).ok()?.join(".credentials.json")).ok()?;
    let credentials: Credentials = serde_json::from_slice(&file).ok()?;
    Timestamp::from_millisecond(credentials.claude_ai_oauth.expires_at).ok()
}
