//! Leaves part of a subscription to its owner, and stays out of paid overage.

use super::Cli;
use super::transcript::{Transcript, Window};
use crate::types::{Outage, OutageKind};
use crate::{Project, Result};

/// Past this share of any window, one more run would cross into overage.
const NEARLY_FULL: f64 = 0.98;

fn key(cli: Cli) -> String {
    format!("agent_cli.{cli}.quota")
}

pub(super) fn remember(project: &Project, cli: Cli, transcript: &Transcript) -> Result<()> {
    if transcript.windows.is_empty() || transcript.lifts.is_some() {
        return Ok(());
    }
    project.store.write(|tx| tx.set_state(&key(cli), &transcript.windows))
}

/// Fails with an outage while the last report of the quota leaves no room.
pub(super) fn require_room(project: &Project, cli: Cli) -> Result<()> {
    let budget = &project.settings.budget;
    // Either key takes the place of the subscription whose quota is remembered.
    let api_key = if cli == Cli::Claude { "ANTHROPIC_API_KEY" } else { "CODEX_API_KEY" };
    if project.host.var(api_key).is_some() {
        return Ok(());
    }
    let windows: Vec<Window> = project.store.state(&key(cli))?.unwrap_or_default();
    let objection = |window: &Window| match window.used {
        used if window.weekly && budget.weekly_reserve > 0.0 && used >= 1.0 - budget.weekly_reserve => {
            Some("the rest is left for you (`budget.weekly_reserve`)")
        }
        NEARLY_FULL.. if !budget.allow_overage => Some("more could be paid overage (`budget.allow_overage`)"),
        _ => None,
    };
    let current = windows.iter().filter(|window| window.resets > project.now());
    match current
        .filter_map(|window| Some((window, objection(window)?)))
        .max_by_key(|(window, _)| window.resets)
    {
        None => Ok(()),
        Some((window, why)) => {
            let which = if window.weekly { "weekly" } else { "current" };
            let message = format!("{:.0}% of the {which} quota is used, and {why}", window.used * 100.0);
            Err(Outage { kind: OutageKind::UsageLimit, message, until: Some(window.resets) }.into())
        }
    }
}

pub(super) fn overage(transcript: &Transcript) -> Outage {
    let message =
        "the subscription has gone into paid overage, which `budget.allow_overage` would allow".to_owned();
    let fullest = transcript.windows.iter().max_by(|a, b| a.used.total_cmp(&b.used));
    Outage {
        kind: OutageKind::UsageLimit,
        message,
        until: transcript.lifts.or(fullest.map(|window| window.resets)),
    }
}
