//! `ratchet work`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use ratchet_core::config::Span;
use ratchet_core::text::{count, one_line, span};
use ratchet_core::types::LoopKind;
use ratchet_core::work::{self, DryRun, Options, Publish};
use ratchet_core::{Project, Result, backlog, budget};

use super::summary;
use crate::cli::follow::follow;
use crate::cli::output::{BOLD, Exit, Output, table};
use crate::cli::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// Backlog files; by default the usual names are found
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// claude, codex, gemini, opencode, or a name under [models]
    #[arg(long, value_name = "NAME", conflicts_with = "agent_cmd")]
    agent: Option<String>,
    /// Any program as the agent: the prompt on standard input, the slot as its folder
    #[arg(long, value_name = "CMD")]
    agent_cmd: Option<String>,
    /// The project's check; by default it is found
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// How many tasks to work at once [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// The most attempts in this run, over all tasks [default: 50]
    #[arg(long, value_name = "N")]
    max_iterations: Option<NonZeroU32>,
    /// Attempts at a task before it is parked [default: 3]
    #[arg(long, value_name = "N")]
    max_attempts: Option<NonZeroU32>,
    /// The most US dollars to spend in this run
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// The most working time in this run [default: 4h]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// Land on this branch, made if need be, and leave the checkout where it is
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Push the branch at the end
    #[arg(long)]
    push: bool,
    /// Push the branch at the end, and open a pull request through `gh`
    #[arg(long, visible_alias = "pr")]
    pull_request: bool,
    /// When nothing is ready, wait for the backlog to change
    #[arg(long, conflicts_with = "dry_run")]
    watch: bool,
    /// Show the order, the checks and an estimate; run no agent
    #[arg(long)]
    dry_run: bool,
}

fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').parse().ok().filter(|amount| (0.0..=1e9).contains(amount));
    amount.ok_or_else(|| "expected an amount such as 5 or 2.50".to_owned())
}

pub fn work(session: &Session, project: Project, args: Args) -> Result<Exit> {
    let out = session.out;
    let publish = match (args.pull_request, args.push) {
        (true, _) => Some(Publish::PullRequest),
        (false, push) => push.then_some(Publish::Push),
    };
    let (options, dry_run, named_files) =
        (Options { watch: args.watch, publish }, args.dry_run, !args.files.is_empty());
    let project = args.applied_to(project);
    if !named_files && out.can_ask() {
        offer_unconfirmed(&project, out)?;
    }
    if dry_run {
        out.report(&work::dry_run(&project)?, render_dry_run);
        return Ok(Exit::Success);
    }
    let cancel = session.cancel_on_signal()?;
    let run = || work::run(&project, options, &cancel);
    let summary = follow(&project, out, Some(LoopKind::Work), || summary::progress(&project), run)?;
    out.report(&summary, summary::render);
    if let Some(error) = &summary.error {
        out.complain(error, summary.hint.as_deref());
    }
    Ok(summary::exit(&summary))
}

impl Args {
    fn applied_to(self, project: Project) -> Project {
        backlog::only_files(project, &self.files).with_settings(|settings| {
            let work = &mut settings.work;
            if self.agent.is_some() || self.agent_cmd.is_some() {
                (work.agent, work.agent_cmd) = (self.agent, self.agent_cmd);
            }
            work.jobs = self.jobs.unwrap_or(work.jobs);
            work.max_iterations = self.max_iterations.unwrap_or(work.max_iterations);
            work.max_attempts = self.max_attempts.unwrap_or(work.max_attempts);
            work.timeout = self.timeout.unwrap_or(work.timeout);
            work.branch = self.branch.or(work.branch.take());
            settings.check = self.check.or(settings.check.take());
            settings.budget.run_usd = self.max_cost.unwrap_or(settings.budget.run_usd);
        })
    }
}

/// Asks only when there is nothing else to do, so that a README's checklist does not nag at every run.
fn offer_unconfirmed(project: &Project, out: Output) -> Result<()> {
    if !backlog::Backlog::load(project)?.tasks.is_empty() {
        return Ok(());
    }
    for file in backlog::unconfirmed(project)? {
        let name = one_line(&file.path.to_string_lossy(), 200);
        if out.confirm(&format!("{name} has {}. Work on them?", count(file.open, "open task"))) {
            backlog::confirm(project, &file.path)?;
        }
    }
    Ok(())
}

fn render_dry_run(plan: &DryRun) -> String {
    let mut lines = vec![
        format!("{BOLD}Agent{BOLD:#}     {}", plan.agent.as_deref().unwrap_or("none found")),
        format!("{BOLD}Lands on{BOLD:#}  {}", plan.target),
        format!(
            "{BOLD}Check{BOLD:#}     {}",
            plan.check.as_deref().unwrap_or("none yet; tasks land on their own checks or on review")
        ),
    ];
    lines.extend(plan.quick_check.iter().map(|check| format!("{BOLD}Quick{BOLD:#}     {check}")));
    lines.extend(plan.setup.iter().map(|setup| format!("{BOLD}Setup{BOLD:#}     {setup}")));
    let rows = plan.order.iter().zip(1..).map(|(task, place)| {
        let proof = task
            .check
            .as_deref()
            .map_or_else(|| "a new test, or review".to_owned(), |check| one_line(check, 60));
        [place.to_string(), task.id.to_string(), one_line(&task.title, 60), proof]
    });
    lines.push(format!("\n{}", table(["#", "ID", "TASK", "PROOF"], rows)));
    if plan.held > 0 {
        lines.push(format!(
            "{} would be left: parked, waiting for you, or behind those.",
            count(plan.held, "task")
        ));
    }
    let cost = plan.cost_usd.map_or_else(|| "an unknown cost".to_owned(), budget::dollars);
    let time = span(std::time::Duration::from_secs_f64(plan.seconds));
    lines.push(format!(
        "Estimate: about {}, {time} and {cost} ({}).",
        count(plan.iterations, "attempt"),
        plan.basis
    ));
    lines.extend(plan.limit.iter().map(|limit| format!("The run would stop first at {limit}.")));
    lines.join("\n")
}
