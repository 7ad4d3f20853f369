//! `instincts`, and the history of memory.

use std::path::PathBuf;

use jiff::tz::TimeZone;
use ratchet_core::memory::{
    self, Change, ChangeDetail, ChangeId, Example, Instinct, InstinctFilter, InstinctId, InstinctKind,
    NewInstinct, Published, SkillGroup, State,
};
use ratchet_core::store::Paging;
use ratchet_core::text::{count, one_line};
use ratchet_core::{Project, Result};

use super::{Import, Listing, export_json};
use crate::cli::output::{Output, printable, table};

#[derive(clap::Args)]
pub struct Instincts {
    #[command(flatten)]
    list: List,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Args)]
struct List {
    /// Only those in this state: trial, proven or retired
    #[arg(long)]
    state: Option<State>,
    /// Only those of this kind: rule or example
    #[arg(long)]
    kind: Option<InstinctKind>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the instincts, the most confident first (the default)
    List(List),
    /// Show one instinct with its evidence
    Show { id: InstinctId },
    /// Add a rule or, with --answer, a worked example, on trial
    Add {
        /// The rule, or the example's input
        text: String,
        /// The right answer to that input
        #[arg(long, value_name = "TEXT")]
        answer: Option<String>,
        /// The kind of input that it is for
        #[arg(long, value_name = "TEXT")]
        trigger: Option<String>,
        /// Words to find and group it by, with commas between them
        #[arg(long, alias = "tag", value_name = "WORDS", value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// Delete an instinct; its lessons stay
    Delete { id: InstinctId },
    /// Show what a prompt about this text would get
    Recall {
        text: String,
        /// As a case of this suite would
        #[arg(long, value_name = "NAME")]
        suite: Option<String>,
    },
    /// Remove the instincts that are under 0.2 confidence and 30 days old
    Prune,
    /// List groups of instincts that could become a skill
    Groups,
    /// List the changes to memory, or show what one of them replaced
    History {
        change: Option<ChangeId>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Take back a change to memory
    Undo { change: ChangeId },
    /// Add the lessons and instincts of an export
    Import(Import),
    /// Write all of memory as JSON, or the proven instincts for other agents to read
    Export(Export),
}

#[derive(clap::Args)]
struct Export {
    /// A Markdown file such as AGENTS.md or CLAUDE.md gets the proven instincts in a marked block;
    /// any other gets JSON [default: JSON on standard output]
    file: Option<PathBuf>,
    /// Write the proven instincts as a skill in this folder, such as .claude/skills/project-instincts
    #[arg(long, value_name = "FOLDER", conflicts_with = "file")]
    skill: Option<PathBuf>,
    /// In Markdown or a skill, only the group with this theme
    #[arg(long)]
    theme: Option<String>,
}

impl Instincts {
    pub fn run(self, project: &Project, out: Output) -> Result<()> {
        match self.action.unwrap_or(Action::List(self.list)) {
            Action::List(List { state, kind, listing }) => {
                let fetch = |paging| memory::instincts(project, InstinctFilter { state, kind }, paging);
                listing.show(
                    out,
                    fetch,
                    "No such instincts yet. `ratchet learn` makes and tests them.",
                    list,
                )?;
            }
            Action::Show { id } => out.report(&memory::instinct(project, id)?, describe),
            Action::Add { text, answer, trigger, tags } => {
                let example = answer.map(|answer| Example { input: text.clone(), answer });
                let new = NewInstinct { pattern: text, trigger: trigger.unwrap_or_default(), example, tags };
                out.report(&memory::add_instinct(project, new)?, describe);
            }
            Action::Delete { id } => {
                memory::delete_instinct(project, id)?;
                out.report(&serde_json::json!({ "deleted": id }), |_| format!("Deleted {id}."));
            }
            Action::Recall { text, suite } => {
                let budget = project.settings.learn.recall_tokens;
                let recalled = match suite {
                    Some(suite) => memory::recall_for_suite(project, &suite, &text, budget)?,
                    None => memory::recall(project, &text, budget)?,
                };
                out.report(&recalled, |recalled| match recalled.render() {
                    nothing if nothing.is_empty() => "No instinct bears on that.".to_owned(),
                    passage => printable(&passage),
                });
            }
            Action::Prune => out.report(&memory::prune_instincts(project)?, |done| {
                format!("Pruned {}; {} left.", count(done.pruned, "instinct"), done.remaining)
            }),
            Action::Groups => out.report(&memory::skill_groups(project)?[..], groups),
            Action::History { change: None, listing } => {
                listing.show(
                    out,
                    |paging| memory::history(project, paging),
                    "Memory has not changed yet.",
                    history,
                )?;
            }
            Action::History { change: Some(id), listing: Listing { limit, offset } } => {
                let paging = Paging { offset, limit: limit.unwrap_or(Paging::ALL.limit) };
                out.report(&memory::change(project, id, paging)?, describe_change);
            }
            Action::Undo { change } => out.report(&memory::undo(project, change)?, |undoing| {
                format!("{}: {}", undoing.id, undoing.description)
            }),
            Action::Import(import) => import.run(project, out)?,
            Action::Export(export) => export.run(project, out)?,
        }
        Ok(())
    }
}

impl Export {
    fn run(self, project: &Project, out: Output) -> Result<()> {
        let theme = self.theme.as_deref();
        let (Published { written, left_out }, file) = match (self.skill, self.file) {
            (Some(folder), _) => (memory::export_skill(project, &folder, theme)?, folder.join("SKILL.md")),
            (_, Some(file)) if file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")) => {
                (memory::export_block(project, &file, theme)?, file)
            }
            (_, file) => return export_json(project, out, file),
        };
        let report =
            serde_json::json!({ "file": file.to_string_lossy(), "instincts": written, "left_out": left_out });
        out.report(&report, |_| {
            let wrote = format!("Wrote {} to {}", count(written, "proven instinct"), file.display());
            match (written, left_out) {
                (0, 0) => format!("No instinct is proven, so {} gets none.", file.display()),
                (_, 0) => format!("{wrote}."),
                _ => format!("{wrote}; {left_out} more would make it too long."),
            }
        });
        Ok(())
    }
}

fn list(instincts: &[Instinct]) -> String {
    let row = |instinct: &Instinct| {
        let Instinct { id, state, confidence, pattern, evidence, .. } = instinct;
        let record =
            format!("{}-{} of {}", evidence.pairs.wins, evidence.pairs.losses, evidence.pairs.pairs());
        [id.to_string(), state.to_string(), format!("{confidence:.2}"), record, one_line(pattern, 110)]
    };
    table(["ID", "STATE", "CONFIDENCE", "WON-LOST", "PATTERN"], instincts.iter().map(row))
}

fn describe(instinct: &Instinct) -> String {
    let Instinct { id, kind, state, confidence, trigger, uses, successes, .. } = instinct;
    let content = match &instinct.example {
        Some(Example { input, answer }) => format!("Input:    {input}\nAnswer:   {answer}"),
        None => format!("Rule:     {}\nTrigger:  {}", instinct.pattern, one_line(trigger, 200)),
    };
    let pairs = instinct.evidence.pairs;
    let sources = instinct.scope.iter().cloned().chain(instinct.lessons.iter().map(ToString::to_string));
    let sources =
        sources.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "added by hand".to_owned());
    printable(&format!(
        "{id}: {kind}, {state}, confidence {confidence:.2}\n{content}\nFrom:     {sources}\n\
         Evidence: {} passed only with it, {} only without, {} both ways, {} neither\n\
         Used in {}, of which {successes} ended well",
        pairs.wins,
        pairs.losses,
        pairs.both_passed,
        pairs.both_failed,
        count(uses, "prompt")
    ))
}

fn groups(groups: &[SkillGroup]) -> String {
    if groups.is_empty() {
        return "No three instincts share a theme yet.".to_owned();
    }
    let row = |group: &SkillGroup| {
        let SkillGroup { theme, instincts, suggested_skill_name, avg_confidence } = group;
        [
            one_line(theme, 40),
            instincts.len().to_string(),
            format!("{avg_confidence:.2}"),
            suggested_skill_name.clone(),
        ]
    };
    table(["THEME", "INSTINCTS", "CONFIDENCE", "SKILL"], groups.iter().map(row))
}

fn history(changes: &[Change]) -> String {
    let row = |change: &Change| {
        let time = change.at.to_zoned_datetime(TimeZone::system()).strftime("%F %H:%M").to_string();
        [
            change.id.to_string(),
            time,
            format!("{}{}", if change.undone { "(undone) " } else { "" }, change.description),
        ]
    };
    table(["ID", "TIME", "CHANGE"], changes.iter().map(row))
}

fn describe_change(detail: &ChangeDetail) -> String {
    let rows = detail.items.items.iter().map(|item| {
        [
            item.id.clone(),
            item.before.as_ref().map_or_else(|| "(new)".to_owned(), |old| printable(&old.to_string())),
        ]
    });
    format!("{}\n{}", history(std::slice::from_ref(&detail.change)), table(["ITEM", "BEFORE"], rows))
}
