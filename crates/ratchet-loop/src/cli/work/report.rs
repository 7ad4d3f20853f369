//! `ratchet tasks`, `next` and `log`.

use std::time::Duration;

use ratchet_core::store::{Entry, JournalFilter, Paging};
use ratchet_core::text::{count, one_line};
use ratchet_core::types::LoopKind;
use ratchet_core::work::{Action, Board, Prediction, TaskView};
use ratchet_core::{Error, Project, Result, backlog};

use super::styled;
use crate::cli::follow;
use crate::cli::output::{BOLD, DIM, Output, table};
use crate::cli::session::Session;

const DATE_AND_TIME: &str = "%Y-%m-%d %H:%M:%S";

pub fn tasks(project: &Project, out: Output) -> Result<()> {
    let board = Board::load(project)?;
    out.report(&board.page(None, Paging::ALL).items, |tasks| render_tasks(tasks));
    board.backlog.warnings.iter().for_each(|warning| out.warn(one_line(warning, 300)));
    for file in backlog::unconfirmed(project)? {
        let (name, boxes) = (one_line(&file.path.to_string_lossy(), 200), count(file.open, "open task"));
        out.say(format_args!(
            "{DIM}Not worked until named: {name} has {boxes} (`ratchet work {name}`){DIM:#}"
        ));
    }
    Ok(())
}

fn render_tasks(tasks: &[TaskView]) -> String {
    if tasks.is_empty() {
        return "No tasks. Write `- [ ] A task` in TODO.md, or run `ratchet plan FILE`.".to_owned();
    }
    let rows = tasks.iter().map(|task| {
        let behind = task.blocked_by.as_ref().map(|other| format!("after {other}"));
        let remark = behind
            .or(task.reason.clone())
            .map(|remark| format!("  {DIM}({}){DIM:#}", one_line(&remark, 100)));
        let indent = if task.parent.is_some() { "  " } else { "" };
        let title = format!("{indent}{}{}", one_line(&task.title, 100), remark.unwrap_or_default());
        [one_line(task.id.as_str(), 100), styled(task.status), one_line(&task.origin, 60), title]
    });
    table(["ID", "STATUS", "WHERE", "TASK"], rows)
}

pub fn next(project: &Project, out: Output) -> Result<()> {
    out.report(&Board::load(project)?.next(project)?, |next: &Prediction| {
        let verb = match next.action {
            Action::Work => "Work on",
            Action::Retry => "Retry",
            Action::MendCheck => "Mend the check, along with",
            Action::Wait => "Wait",
            Action::Nothing => "Nothing to do",
        };
        let reason = one_line(&next.reason, 500);
        match next.task.as_ref().zip(next.title.as_ref()) {
            Some((id, title)) => {
                let (title, percent) = (one_line(title, 200), next.confidence * 100.0);
                format!(
                    "{BOLD}{verb} {id}{BOLD:#}: {title}\nWhy: {reason}\nChance that it lands: {percent:.0}%"
                )
            }
            None => format!("{BOLD}{verb}{BOLD:#}: {reason}"),
        }
    });
    Ok(())
}

#[derive(clap::Args)]
pub struct LogArgs {
    /// Only what concerns this task or fix
    id: Option<String>,
    /// Only this loop: work, learn or evolve
    #[arg(long = "loop", value_name = "LOOP")]
    source: Option<LoopKind>,
    /// How many of the newest entries to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    last: u32,
    /// Go on printing entries as they come
    #[arg(short, long)]
    follow: bool,
}

pub fn log(session: &Session, project: &Project, args: &LogArgs) -> Result<()> {
    let (out, store) = (session.out, &project.store);
    if args.follow && out.json {
        return Err(Error::invalid("`--json` prints one value, so it cannot follow")
            .with_hint("`ratchet serve` streams the journal as server-sent events"));
    }
    let filter = JournalFilter { source: args.source, subject: args.id.clone() };
    let lines =
        |entries: &[Entry]| entries.iter().map(|entry| follow::line(entry, DATE_AND_TIME) + "\n").collect();
    let mut seen = store.journal_end()?;
    out.report(&*store.journal_before(Some(seen + 1), &filter, args.last)?, |entries| match entries {
        [] => "Nothing is recorded yet.".to_owned(),
        _ => lines(entries),
    });
    if args.follow {
        let cancel = session.cancel_on_signal()?;
        while cancel.sleep(Duration::from_millis(250)).is_ok() {
            for entry in store.journal_after(seen, &filter, 1000)? {
                out.say(follow::line(&entry, DATE_AND_TIME));
                seen = entry.id;
            }
        }
    }
    Ok(())
}
