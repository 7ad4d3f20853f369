//! Tries each thing that a run depends on, and goes on past those that fail.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::agent::Agent;
use crate::backlog::Backlog;
use crate::budget::{self, Meter, PRICES_DATED, dollars};
use crate::evolve::{EvolveLoop, EvolveOptions};
use crate::gate::{self, Baseline, Gate};
use crate::git::Repo;
use crate::host::Cancel;
use crate::model::{Model, Request};
use crate::process::Sandbox;
use crate::redact::redact;
use crate::slot::Slot;
use crate::suite::Suite;
use crate::types::LoopKind;
use crate::{Project, Result, config, engine, eval, notify, text, word_enum};

word_enum! {
    pub enum Health {
        Ok = "ok",
        Warning = "warning",
        Problem = "problem",
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: String,
    pub health: Health,
    pub detail: String,
    pub hint: Option<String>,
}

/// The checks that cost money or time.
#[derive(Debug, Clone, Copy)]
pub struct Depth {
    pub ask_models: bool,
    pub run_check: bool,
}

type Verdict = Result<(Health, String)>;

fn good(detail: impl Into<String>) -> Verdict {
    Ok((Health::Ok, detail.into()))
}

fn doubtful(detail: impl Into<String>) -> Verdict {
    Ok((Health::Warning, detail.into()))
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn note(&mut self, name: &str, verdict: Verdict) {
        let (health, detail, hint) = match verdict {
            Ok((health, detail)) => (health, detail, None),
            Err(error) => (Health::Problem, error.to_string(), error.hint().map(String::from)),
        };
        self.0.push(Finding {
            name: name.to_owned(),
            health,
            detail: text::one_line(&redact(&detail), 600),
            hint,
        });
    }

    /// Notes a failure, and passes on what later checks build on.
    fn need<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.note(name, Err(error))).ok()
    }
}

/// `project` is the result of opening it, since bad settings are a finding too.
pub fn doctor(project: Result<Project>, depth: Depth, cancel: &Cancel) -> Result<Vec<Finding>> {
    let mut findings = Findings::default();
    let Some(project) = &findings.need("project", project) else { return Ok(findings.0) };
    let has_file = project.root.join(config::FILE_NAME).exists();
    findings.note("settings", good(if has_file { config::FILE_NAME } else { "the defaults" }));
    findings
        .note("store", project.store.verify().and_then(|()| good(project.store.dir().display().to_string())));
    let repo = git(project, &mut findings);
    let sandbox = findings.need("sandbox", Sandbox::probe(project));
    if let Some(sandbox) = &sandbox {
        let off = || doubtful("off: agents and checks can change anything that you can");
        findings.note("sandbox", sandbox.kind().map_or_else(off, |kind| good(kind.as_str())));
    }
    let mut place = repo.zip(sandbox).and_then(|(repo, sandbox)| {
        let open = || {
            let mut slot = Slot::acquire(project, &repo, &sandbox)?;
            slot.switch_to(&repo.head()?).map(|()| slot)
        };
        findings.need("slot", open()).map(|slot| (repo, slot))
    });
    agents(project, place.as_ref().map(|(_, slot)| slot), cancel, &mut findings);
    models(project, depth, cancel, &mut findings);
    if let Some((repo, slot)) = &mut place {
        findings.note("check", check(&Gate::new(project, repo, Vec::new()), repo, slot, depth, cancel));
    }
    findings.note("backlog", backlog(project));
    for name in engine::configured_loops(project) {
        match name {
            LoopKind::Work => {}
            LoopKind::Learn => findings.note("learn", suite(project)),
            LoopKind::Evolve => findings.note("evolve", evolving(project)),
        }
    }
    findings.note("budget", budget(project));
    findings.note("notify", notifications(project));
    cancel.check().map(|()| findings.0)
}

fn git(project: &Project, findings: &mut Findings) -> Option<Repo> {
    let repo = findings.need("git", Repo::open(project))?;
    findings.note("git", repo.version().and_then(good));
    let author = findings.need("identity", repo.identity())?.author.clone();
    findings.note("identity", good(author));
    findings.need("repository", repo.require_ready()).map(|()| repo)
}

fn agents(project: &Project, slot: Option<&Slot>, cancel: &Cancel, findings: &mut Findings) {
    let work = &project.settings.work;
    let probe = |agent: &Agent| match slot {
        Some(slot) => agent.probe(slot.dir(), cancel).and_then(|()| good(agent.name())),
        None => doubtful(format!("{} was found, but cannot be tried without a slot", agent.name())),
    };
    let Some(agent) = findings.need("agent", Agent::configured(project)) else { return };
    findings.note("agent", probe(&agent));
    for name in work.fallback.iter().chain(&work.stronger) {
        findings
            .note(&format!("agent {name}"), Agent::resolve(project, name).and_then(|agent| probe(&agent)));
    }
    let reviewers = gate::review::reviewers(project, work.reviewers.as_deref(), agent.default_reviewer());
    let verdict = reviewers.and_then(|reviewers| match &reviewers[..] {
        [] => doubtful("none: a task with no check of its own will wait for `ratchet approve`"),
        some => good(some.iter().map(Model::name).collect::<Vec<_>>().join(", ")),
    });
    findings.note("reviewers", verdict);
}

fn models(project: &Project, depth: Depth, cancel: &Cancel, findings: &mut Findings) {
    let settings = &project.settings;
    let in_use =
        [&settings.learn.model, &settings.learn.reflector, &settings.evolve.model].into_iter().flatten();
    let reviewers = [&settings.work.reviewers, &settings.evolve.reviewers].into_iter().flatten().flatten();
    let names: BTreeSet<_> = settings.models.keys().chain(in_use).chain(reviewers).collect();
    let meter = Meter::new(project, LoopKind::Work, format!("doctor-{}", uuid::Uuid::new_v4()));
    let examine = |model: Model| {
        let state = if depth.ask_models {
            let request = Request { max_tokens: 16, ..Request::new("", "Say OK.") };
            format!("answered in {}", text::span(model.ask(&request, &meter, cancel)?.latency))
        } else if model.needs_download() {
            "downloaded on first use".to_owned()
        } else {
            "not asked; `--ask` does".to_owned()
        };
        let price = if model.price().is_none() { "; no known price" } else { "" };
        good(format!("{}{price}; {state}", model.id()))
    };
    for name in names {
        findings.note(&format!("model {name}"), Model::resolve(project, name).and_then(examine));
    }
}

fn check(gate: &Gate, repo: &Repo, slot: &mut Slot, depth: Depth, cancel: &Cancel) -> Verdict {
    let head = repo.head()?;
    let Some(check) = gate.foreseen_checks(&head)?.check else {
        return doubtful("none found: tasks land on their own checks or on review");
    };
    let command = check.command;
    if !depth.run_check {
        return good(format!("`{command}`, because {}; `--run-check` tries it", check.why));
    }
    let tried = gate.preflight(slot, &head, cancel)?;
    match tried.baseline {
        Baseline::RedTests { failing } => {
            doubtful(format!("`{command}` runs, with {}", text::count(failing.len(), "failing test")))
        }
        Baseline::Red { output } => doubtful(format!("`{command}` fails: {}", text::clip(&output, 400))),
        _ if !tried.warnings.is_empty() => doubtful(tried.warnings.join("; ")),
        _ => good(format!("`{command}` passes in a slot")),
    }
}

fn backlog(project: &Project) -> Verdict {
    let backlog = Backlog::load(project)?;
    let open = backlog.tasks.iter().filter(|task| task.is_workable()).count();
    backlog.warnings.first().map_or_else(|| good(text::count(open, "open task")), doubtful)
}

fn suite(project: &Project) -> Verdict {
    let suite = Suite::load(project, 0)?;
    eval::require_target(project)?;
    let cases = || good(format!("{} in {}", text::count(suite.cases.len(), "case"), suite.name));
    suite.warnings.first().map_or_else(cases, doubtful)
}

fn evolving(project: &Project) -> Verdict {
    EvolveLoop::new(project, EvolveOptions { cycles: None, interval: None })?;
    good("it can start; `ratchet evolve failures` shows what it reads")
}

fn budget(project: &Project) -> Verdict {
    let (limits, today) = (&project.settings.budget, budget::spent_today(project)?);
    let (run, day) = (dollars(limits.run_usd), dollars(limits.day_usd));
    good(format!("{run} a run, {day} a day; spent today: {today}; prices of {PRICES_DATED}"))
}

fn notifications(project: &Project) -> Verdict {
    let ways = notify::ways(project)?;
    good(if ways.is_empty() { "none".to_owned() } else { ways.join(" and ") })
}
