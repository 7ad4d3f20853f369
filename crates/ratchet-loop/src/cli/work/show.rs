//! `ratchet show`.

use ratchet_core::engine::{self, Shown};
use ratchet_core::text::{one_line, span};
use ratchet_core::work::{AttemptDetail, TaskDetail};
use ratchet_core::{Project, Result};

use super::styled;
use crate::cli::evolve::fix_in_full;
use crate::cli::output::{BOLD, Output, printable, table};

pub fn show(project: &Project, out: Output, id: &str) -> Result<()> {
    out.report(&engine::show(project, id)?, |shown| match shown {
        Shown::Task(task) => render_task(task),
        Shown::Attempt(attempt) => render_attempt(attempt),
        Shown::Fix(detail) => {
            let exchange = [section("The model's reply", &detail.reply), section("Prompt", &detail.prompt)];
            fix_in_full(&detail.fix) + &exchange.into_iter().flatten().collect::<Vec<_>>().join("\n")
        }
    });
    Ok(())
}

fn render_task(TaskDetail { task, body, spend, attempts, latest }: &TaskDetail) -> String {
    let mut lines = vec![
        format!("{BOLD}{}: {}{BOLD:#}", task.id, one_line(&task.title, 300)),
        format!("{} in {}; cost so far {spend}", styled(task.status), printable(&task.origin)),
    ];
    lines.extend(task.reason.as_deref().map(printable));
    lines.extend(task.blocked_by.iter().map(|other| format!("It comes after {other}.")));
    lines.extend(task.check.iter().map(|check| format!("Its check: {}", printable(check))));
    lines.extend(section("Description", body));
    if !attempts.is_empty() {
        let rows = attempts.iter().map(|attempt| {
            let took = attempt.ended.map(|ended| span(ended.duration_since(attempt.started).unsigned_abs()));
            let why = attempt.reason.clone().or(attempt.proof.map(|proof| proof.to_string()));
            [
                attempt.name(),
                attempt.state.to_string(),
                took.unwrap_or_default(),
                one_line(&why.unwrap_or_default(), 100),
            ]
        });
        lines.push(format!("\n{}", table(["ATTEMPT", "STATE", "TOOK", "WHY"], rows)));
    }
    lines.extend(latest.as_ref().map(render_attempt));
    lines.join("\n")
}

fn render_attempt(AttemptDetail { attempt, texts, diff, output_file, kept_at }: &AttemptDetail) -> String {
    let mut lines = vec![format!(
        "{BOLD}{}{BOLD:#} at {} by {}: {}",
        attempt.name(),
        attempt.task,
        one_line(&attempt.agent, 80),
        attempt.state
    )];
    lines.extend(attempt.reason.as_deref().map(printable));
    lines.extend(attempt.proof.map(|proof| format!("Proof: {proof}")));
    lines.extend(attempt.landed.iter().map(|commit| format!("Commit: {commit}")));
    lines.extend(kept_at.iter().map(|name| format!("Its change is kept at {name}")));
    lines.extend(output_file.iter().map(|file| format!("The agent's output is in {file}")));
    if let Some(evidence) = &texts.evidence {
        let concerns = evidence.concerns.iter().map(|concern| format!("needs review: {concern}"));
        let flaky = evidence.flaky.iter().map(|test| format!("flaky: {test}"));
        let reviews = evidence
            .reviews
            .iter()
            .map(|said| format!("{} answered {}: {}", said.reviewer, said.answer, said.reason));
        let all: Vec<_> =
            evidence.steps.iter().cloned().chain(concerns).chain(flaky).chain(reviews).collect();
        lines.extend(section("Evidence", &all.join("\n")));
    }
    lines.extend(section("Check output", &texts.check_output));
    lines.extend(section("The agent's last words", &texts.agent_words));
    lines.extend(section("Diff", diff.as_deref().unwrap_or_default()));
    lines.extend(section("Prompt", &texts.prompt));
    lines.join("\n")
}

fn section(heading: &str, text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| format!("\n{BOLD}{heading}{BOLD:#}\n{}", printable(text.trim_end())))
}
