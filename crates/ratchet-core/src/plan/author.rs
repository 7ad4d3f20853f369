//! Gets a sound task list out of an agent, which works in a slot that is then thrown away.

use std::path::Path;

use super::validate::task_list;
use super::{is_markdown, prompts};
use crate::agent::{Agent, Mishap, Request};
use crate::budget::Meter;
use crate::git::Repo;
use crate::host::Cancel;
use crate::process::Sandbox;
use crate::redact::redact;
use crate::slot::Slot;
use crate::types::Oid;
use crate::{Error, ErrorKind, Project, Result, edit, text};

const DRAFTS: usize = 3;
const LONGEST_QUOTE: usize = 30_000;

pub struct Author<'a> {
    project: &'a Project,
    cancel: &'a Cancel,
    agent: Agent,
    repo: Repo,
    slot: Slot,
    base: Oid,
}

/// The commit on which work lands, or would.
pub fn tip(project: &Project, repo: &Repo) -> Result<Oid> {
    let branch =
        project.settings.work.branch.as_ref().map(|name| repo.resolve(&format!("refs/heads/{name}")));
    branch.transpose()?.flatten().map_or_else(|| repo.head(), Ok)
}

impl<'a> Author<'a> {
    pub fn new(project: &'a Project, cancel: &'a Cancel) -> Result<Self> {
        let repo = Repo::open(project)?;
        repo.require_ready()?;
        let (agent, base) = (Agent::configured(project)?, tip(project, &repo)?);
        let mut slot = Slot::acquire(project, &repo, &Sandbox::probe(project)?)?;
        slot.switch_to(&base)?;
        agent.probe(slot.dir(), cancel)?;
        Ok(Self { project, cancel, agent, repo, slot, base })
    }

    /// Asks until `judge` accepts a draft. Its `Invalid` errors go back to the agent, and to `on_refusal`.
    pub fn draft<T>(
        &mut self,
        prompt: &str,
        file: &Path,
        meter: &Meter,
        judge: impl Fn(&str) -> Result<T>,
        on_refusal: impl Fn(&str),
    ) -> Result<T> {
        let (mut asking, mut complaint) = (prompt.to_owned(), String::new());
        for attempt in 0..DRAFTS {
            if attempt > 0 {
                on_refusal(&complaint);
            }
            meter.check()?;
            let (draft, mishap) = self.ask(&asking, file, meter)?;
            complaint = match (mishap, judge(&draft)) {
                (Some(Mishap::CutOff(why) | Mishap::Failed(why)), _) => format!("the agent {why}"),
                (None, Err(error)) if *error.kind() == ErrorKind::Invalid => error.to_string(),
                (None, verdict) => return verdict,
            };
            asking = prompts::again(prompt, &text::clip(&draft, LONGEST_QUOTE), &complaint);
        }
        Err(Error::invalid(format!("the agent gave no usable tasks in {DRAFTS} tries"))
            .with_cause(complaint)
            .with_hint("make the document more exact, or choose another agent with `--agent`"))
    }

    /// The file that the agent wrote, or else the tasks among its words, or else its words.
    fn ask(&mut self, prompt: &str, file: &Path, meter: &Meter) -> Result<(String, Option<Mishap>)> {
        self.slot.switch_to(&self.base)?;
        let work = &self.project.settings.work;
        let request = Request {
            place: &self.slot.lend_to_agent()?,
            task_id: "plan",
            title: "Write the backlog",
            standing: "",
            prompt,
            task: prompt,
            failure: None,
            resume: None,
            timeout: work.attempt_timeout.0,
            silence: work.silence_timeout.0,
            output: None,
        };
        let report = self.agent.run(&request, meter, self.cancel)?;
        let draft = self.written(file)?.or_else(|| task_list(&report.words)).unwrap_or(report.words);
        Ok((redact(&draft).into_owned(), report.mishap))
    }

    /// The task list that it wrote: in `file`, or in any other Markdown file that it changed.
    fn written(&mut self, file: &Path) -> Result<Option<String>> {
        let asked_for = self.project.prefix().join(file);
        let mut paths = Vec::new();
        if self.repo.entry(&self.base, &asked_for)?.is_none() {
            paths.push(asked_for);
        }
        if let Ok(commit) = self.slot.snapshot(&self.base, "Draft a plan")? {
            paths.extend(self.repo.changes(&self.base, &commit)?.into_iter().map(|change| change.path));
        }
        let markdown = paths.iter().filter(|path| is_markdown(path));
        let mut texts = markdown.filter_map(|path| edit::read_inside(self.slot.top(), path).ok()?);
        Ok(texts.find(|text| task_list(text).is_some()))
    }
}
