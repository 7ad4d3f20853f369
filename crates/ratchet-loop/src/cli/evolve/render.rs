//! Failures and fixes as people read them.

use std::fmt::Write;

use anstyle::Style;
use ratchet_core::evolve::{Blacklisted, EvolveReport, Fix, FixResult, FixWait, GateVerdict};
use ratchet_core::logs::Failure;
use ratchet_core::text::{count, one_line};

use crate::cli::output::{BAD, BOLD, DIM, GOOD, WARN, printable, table};

pub fn failures(failures: &[Failure]) -> String {
    if failures.is_empty() {
        return "No failures.".to_owned();
    }
    let rows = failures.iter().map(|failure| {
        let place =
            failure.site().map(|site| format!("{}:{}", site.file_name(), site.line)).unwrap_or_default();
        [
            failure.fingerprint.clone(),
            failure.count.to_string(),
            failure.kind.to_string(),
            place,
            one_line(&failure.headline, 100),
        ]
    });
    table(["FINGERPRINT", "COUNT", "KIND", "PLACE", "FAILURE"], rows)
}

fn result(fix: &Fix) -> String {
    let style = match fix.result {
        FixResult::Kept | FixResult::Applied => GOOD,
        FixResult::Waiting => WARN,
        FixResult::Rejected | FixResult::Reverted => BAD,
    };
    format!("{style}{}{style:#}", fix.result)
}

pub fn history(fixes: &[Fix]) -> String {
    if fixes.is_empty() {
        return "No fix has been tried.".to_owned();
    }
    let rows = fixes.iter().map(|fix| {
        [
            fix.id.clone(),
            result(fix),
            fix.file.clone(),
            one_line(&fix.description, 50),
            one_line(&fix.reason, 100),
        ]
    });
    table(["ID", "RESULT", "FILE", "DESCRIPTION", "REASON"], rows)
}

pub fn blacklist(entries: &[Blacklisted]) -> String {
    if entries.is_empty() {
        return "Nothing is blacklisted.".to_owned();
    }
    let rows = entries
        .iter()
        .map(|entry| [entry.id.to_string(), entry.rejections.to_string(), entry.description.clone()]);
    table(["ID", "REJECTIONS", "DESCRIPTION"], rows)
}

pub fn run(report: &EvolveReport) -> String {
    let mut text = format!("After {}: {}.\n", count(report.cycles, "cycle"), report.note);
    for fix in report.fixes.iter().filter(|fix| fix.waits_for == Some(FixWait::Person)) {
        let _ = writeln!(
            text,
            "See {0} with `ratchet show {0}`; then `ratchet approve {0}` or `ratchet undo {0}`.",
            fix.id
        );
    }
    text
}

pub fn dry_run(report: &EvolveReport) -> String {
    let fixes: String = report.fixes.iter().map(|fix| format!("\n{}", fix_in_full(fix))).collect();
    format!("Dry run, with nothing applied or recorded: {}.\n{fixes}", report.note)
}

/// One fix with its failure, its diff and its gates' results.
pub fn fix_in_full(fix: &Fix) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#} {}: {}\n{}\n", fix.id, result(fix), fix.description, fix.reason);
    for (label, commit) in [("Commit", &fix.commit), ("Reverted by", &fix.revert_commit)] {
        commit.iter().for_each(|commit| text.push_str(&format!("{label} {}\n", commit.short())));
    }
    let failure = &fix.failure;
    let _ = writeln!(
        text,
        "\n{DIM}Failure {}, seen {}{DIM:#}\n{}",
        failure.fingerprint,
        count(failure.count, "time"),
        printable(&failure.example)
    );
    let _ = writeln!(text, "\n{DIM}Change by {}; {}{DIM:#}", fix.author, fix.targeting);
    for line in printable(&fix.diff).lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => Style::new(),
        };
        let _ = writeln!(text, "{style}{line}{style:#}");
    }
    let rows = fix.gates.iter().map(|result| {
        let style = match result.verdict {
            GateVerdict::Passed => GOOD,
            GateVerdict::Undecided => WARN,
            GateVerdict::Failed => BAD,
        };
        [
            result.gate.to_string(),
            format!("{style}{}{style:#}", result.verdict),
            printable(&result.detail).replace('\n', "\n    "),
        ]
    });
    let _ = write!(text, "\n{}", table(["GATE", "VERDICT", "DETAIL"], rows));
    if let Some(probation) = fix.probation.as_ref().filter(|probation| !probation.scores.is_empty()) {
        let scores: Vec<_> = probation.scores.iter().map(|score| score.value.to_string()).collect();
        let _ = writeln!(text, "\nScores on probation: {}", scores.join(", "));
    }
    text
}
