//! Runs a suite against a model, an agent CLI or the user's own program, and keeps the scores.

mod briefing;
mod judge;
mod report;
mod runner;
mod runs;
mod target;

pub(crate) use briefing::Briefing;
pub use report::{AreaScore, CaseResult, Outcome, Report, Summary};
pub use runner::Progress;
pub(crate) use runner::{Run, Runner};
pub use runs::{Standing, history, prune, report, standing, weak_areas};
pub(crate) use runs::{record, weak_areas_with};

use crate::budget::Meter;
use crate::host::Cancel;
use crate::memory::Recalled;
use crate::suite::Suite;
use crate::types::LoopKind;
use crate::{Project, Result};

/// Whether prompts get the instincts that bear on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Used,
    LeftOut,
}

/// Scores the suite of the `[learn]` settings once. It changes no memory.
///
/// An outage or a spent budget is no `Err`: the cases that it stops are errors in the report.
pub fn evaluate(project: &Project, memory: Memory, progress: &Progress, cancel: &Cancel) -> Result<Report> {
    let suite = Suite::load(project, 0)?;
    let meter = Meter::new(project, LoopKind::Learn, uuid::Uuid::new_v4());
    let runner = Runner::new(project, &suite, meter, progress, cancel)?;
    let briefing = match memory {
        Memory::Used => Some(Briefing::new(&runner)?),
        Memory::LeftOut => None,
    };
    let recall =
        |case| briefing.as_ref().map_or_else(|| Ok(Recalled::default()), |briefing| briefing.recall(case));
    let run = runner.run("running the suite", suite.cases.len(), |case| Ok((case, recall(case)?)))?;
    let mut report = Report::new(&runner, briefing.as_ref(), run)?;
    project.store.write(|tx| {
        record(tx, &mut report)?;
        tx.emit(&runs::EvalEvent::EvalComplete(&report.summary))
    })?;
    Ok(report)
}

/// Fails unless the settings name something that can be tested.
pub fn require_target(project: &Project) -> Result<()> {
    target::Target::resolve(project).map(drop)
}
