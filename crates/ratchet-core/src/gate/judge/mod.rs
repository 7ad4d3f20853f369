//! The decision on one submission: its checks first, then its proof.

mod proof;

use super::bench::Bench;
use super::change::Diff;
use super::definition::Definition;
use super::holds::Comparison;
use super::recheck::label;
use super::records::{self, Note};
use super::review::{self, Brief, Decision};
use super::rule::{self, Fault};
use super::run::{Run, list};
use super::{Evidence, Gate, Judgement, Submission, Verdict};
use crate::budget::Meter;
use crate::host::Cancel;
use crate::process::Profile;
use crate::slot::Slot;
use crate::types::Proof;
use crate::{Result, text};

const SHOWN_OUTPUT: usize = 4000;

const QUESTION: &str = "Does the change do all that the task asks? Say no if it does only part, only claims to \
(a comment, a stub, an answer hard-coded for the tests), does harm, or weakens, skips or removes a test or a check \
when the task does not ask for that. New tests must test the task. Weigh each point under CONCERNS.";
const QUESTION_IF_EMPTY: &str = "Nothing was changed. Say yes only if the task asks for no change to any file, and \
the checks shown are themselves what it asks for. If it asks for anything to be added, fixed or written, say no.";

impl Gate {
    /// Decides whether the task is done. When that cannot be told just now, the error is an outage.
    pub fn judge(
        &self,
        slot: &mut Slot,
        submission: &Submission,
        meter: &Meter,
        cancel: &Cancel,
    ) -> Result<Judgement> {
        let candidate = &submission.candidate;
        let diff = Diff::between(&self.files(&candidate.base), &candidate.commit)?
            .without(&submission.backlog_files);
        let dropped = slot.dropped_edits(&candidate.commit)?;
        let dropped = (!dropped.is_empty()).then(|| {
            format!(
                "the agent's edits inside {} were dropped, since a check sees only what is committed or set up",
                crate::git::list_paths(&dropped)
            )
        });
        let mut case = Case {
            bench: Bench::new(self, slot, &candidate.base, Profile::Standard, cancel)?,
            submission,
            evidence: Evidence {
                empty: diff.is_empty(),
                steps: dropped.iter().cloned().collect(),
                ..Evidence::default()
            },
            diff: &diff,
            lost: Vec::new(),
            output: String::new(),
            for_a_person: None,
        };
        let mut verdict = case.decide(meter)?;
        if let (Verdict::Fail { reason, .. }, Some(dropped)) = (&mut verdict, dropped) {
            *reason += &format!("; {dropped}");
        }
        if !case.lost.is_empty() && !matches!(verdict, Verdict::Fail { .. }) {
            let excuse = |tx: &crate::store::Tx<'_>| {
                case.lost.iter().try_for_each(|name| records::note(tx, Note::Excused, name).map(drop))
            };
            self.project.store.write(excuse)?;
        }
        case.evidence.flaky.sort();
        case.evidence.flaky.dedup();
        Ok(Judgement { verdict, evidence: case.evidence })
    }
}

struct Case<'a> {
    bench: Bench<'a>,
    submission: &'a Submission,
    diff: &'a Diff<'a>,
    evidence: Evidence,
    /// Tests that no longer run.
    lost: Vec<String>,
    /// What the checks printed, for the reviewer.
    output: String,
    /// Why no reviewer's yes is enough.
    for_a_person: Option<String>,
}

fn fail(reason: impl Into<String>, output: impl Into<String>) -> Verdict {
    Verdict::Fail { reason: reason.into(), output: output.into() }
}

impl Case<'_> {
    fn decide(&mut self, meter: &Meter) -> Result<Verdict> {
        let Submission { own_check, candidate, ticked, last_words, .. } = self.submission;
        if self.evidence.empty && asks(last_words) {
            return Ok(fail(
                "the agent changed nothing, and asked a question",
                "Nobody is there to answer. Decide, and do the task.",
            ));
        }
        let own = own_check
            .as_ref()
            .map(|command| self.bench.run_steadily(&candidate.commit, command).map(|run| (command, run)))
            .transpose()?;
        if let Some((command, run)) = &own {
            self.record("the task's check", command, run);
            if !run.passed() {
                let lead = if self.evidence.empty { "the agent changed nothing, and " } else { "" };
                return Ok(fail(
                    format!("{lead}the task's check {} {}", label(command), run.summary()),
                    &*run.output,
                ));
            }
        }
        let mut project = None;
        if let Some(command) = self.bench.attempt_check() {
            let compared = self.bench.compare(ticked, &command, self.diff, false)?;
            self.record("the check", &command, &compared.after);
            if let Some(reason) = compared.broken {
                return Ok(fail(reason, compared.after.output));
            }
            self.lost.clone_from(&compared.lost);
            project = Some((command, compared));
        }
        self.evidence.unchecked =
            project.as_ref().is_none_or(|(_, compared)| compared.after.results.found_none());
        self.find_concerns(project.as_ref().map(|(_, compared)| compared));
        let mut is_checked = false;
        if let Some((command, after)) = &own {
            let mut before = self.bench.run(&candidate.base, command)?;
            if rule::fault(&before, after, |_| false) == Some(Fault::NoResults) {
                return Ok(fail(
                    format!(
                        "the task's check {} exits with 0, but without the results of its tests",
                        label(command)
                    ),
                    &*after.output,
                ));
            }
            self.lost.extend(
                rule::lost(&before.results, &after.results).into_iter().filter(|name| {
                    after.results.of(name).is_some() || after.results.ran < before.results.ran
                }),
            );
            is_checked = self.own_check_proves(command, &mut before, after)?;
        }
        self.lost.sort();
        self.lost.dedup();
        if !self.lost.is_empty() {
            self.evidence.concerns.push(format!("these tests no longer run: {}", list(&self.lost)));
        }
        if is_checked && self.evidence.concerns.is_empty() {
            return Ok(Verdict::Pass(Proof::Checked));
        }
        let proof = match &project {
            _ if is_checked && self.lost.is_empty() && !self.diff.alters_tests() => Proof::Checked,
            Some((command, compared)) if self.brings_its_test(command, compared)? => Proof::Tested,
            _ => Proof::Reviewed,
        };
        self.review(proof, meter)
    }

    fn record(&mut self, what: &str, command: &str, run: &Run) {
        self.evidence.steps.push(format!("{what} {} {}", label(command), run.summary()));
        self.evidence.flaky.extend(run.flaky.iter().cloned());
        self.output += &format!("$ {command}\n{}\n", text::clip(&run.output, SHOWN_OUTPUT));
    }

    fn has_reviewer(&self) -> bool {
        !self.bench.gate.reviewers.is_empty()
    }

    fn find_concerns(&mut self, project: Option<&Comparison>) {
        let gate = self.bench.gate;
        let (base, changed) = (gate.files(self.bench.base), gate.files(&self.submission.candidate.commit));
        // Where there is no check yet, the first runner settings have nothing to weaken.
        self.evidence.concerns = self.diff.concerns(self.evidence.unchecked && !self.has_reviewer());
        let lost_nothing =
            project.is_some_and(|compared| compared.before.results.ran > 0 && compared.lost.is_empty());
        let mut commands: Vec<_> = [self.bench.full_check(), self.bench.attempt_check()]
            .into_iter()
            .flatten()
            .map(|command| (command, true))
            .collect();
        commands.dedup();
        commands.extend(self.submission.own_check.clone().map(|command| (command, false)));
        for (command, is_projects) in commands {
            for edit in Definition::of(&command, &base).edits(&Definition::of(&command, &changed)) {
                if edit.is_new_entry && self.evidence.unchecked && !self.has_reviewer() {
                    continue;
                }
                let concern = format!("it changes {}, which {} runs", edit.name, label(&command));
                if is_projects && edit.may_weaken && !(edit.only_adds && lost_nothing) {
                    self.for_a_person = Some(concern.clone());
                }
                self.evidence.concerns.push(concern);
            }
        }
        if self.diff.changes_settings() {
            let concern = format!("it changes {}", crate::config::FILE_NAME);
            self.evidence.concerns.push(concern.clone());
            self.for_a_person = Some(concern);
        }
    }

    fn review(&mut self, proof: Proof, meter: &Meter) -> Result<Verdict> {
        let Submission { title, body, .. } = self.submission;
        if self.evidence.empty && !self.has_reviewer() {
            return Ok(fail(
                "the agent changed nothing",
                "No file was changed, and nothing shows that the task is done.",
            ));
        }
        let concerns = self.evidence.concerns.join("\n");
        let material = [
            ("TASK", &*format!("{title}\n{body}")),
            (
                "DIFF",
                &*if self.has_reviewer() {
                    self.diff.render(review::LONGEST_MATERIAL)
                } else {
                    String::new()
                },
            ),
            ("CHECKS", &*format!("{}\n\n{}", self.evidence.steps.join("\n"), self.output)),
            ("CONCERNS", &*concerns),
        ];
        let brief = Brief {
            question: if self.evidence.empty { QUESTION_IF_EMPTY } else { QUESTION },
            material: &material,
        };
        let review = review::ask(&self.bench.gate.reviewers, &brief, meter, self.bench.cancel)?;
        self.evidence.reviews = review.opinions;
        let unseen = self.diff.unseen().map(|path| format!("{path} cannot be shown to a reviewer"));
        Ok(match (review.decision, self.for_a_person.take().or(unseen)) {
            (Decision::Refused(reason), _) => {
                fail(text::one_line(&reason, 300), format!("{reason}\n{concerns}"))
            }
            (_, Some(why)) => {
                Verdict::NeedsPerson { reason: format!("{why}, and only a person may approve that") }
            }
            (Decision::Approved, None) => Verdict::Pass(proof),
            (Decision::Undecided(why), None) => {
                let doubt = self
                    .evidence
                    .concerns
                    .first()
                    .map_or("no check proves that the task is done", |first| first);
                Verdict::NeedsPerson { reason: format!("{doubt}, and {why}") }
            }
        })
    }
}

fn asks(words: &str) -> bool {
    words.split_whitespace().any(|word| word.trim_end_matches(['*', '"', ')']).ends_with(['?', '？']))
}
