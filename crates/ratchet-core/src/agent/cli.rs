//! An agent CLI at work, within the budget.

use super::output::OutputFile;
use super::{Mishap, Report, Request};
use crate::agent_cli::{Call, Fault, Program, Transcript};
use crate::budget::{Charge, Meter};
use crate::host::Cancel;
use crate::process::{Flow, Profile, Sandbox};
use crate::{Error, Project, Result};

/// Set aside before a run has said what it costs. If ratchet is killed, this much goes on counting.
const FIRST_RESERVE_USD: f64 = 1.0;

pub(super) fn run(
    project: &Project,
    program: &Program,
    request: &Request<'_>,
    meter: &Meter,
    cancel: &Cancel,
) -> Result<Report> {
    let share = meter.usd_left()? / f64::from(project.settings.work.jobs.get());
    let mut reservation =
        meter.reserve_up_to(&Charge::usd(share.clamp(0.0001, FIRST_RESERVE_USD)), cancel)?;
    let budget_usd = Some(reservation.usd() + meter.usd_left()?).filter(|_| reservation.usd() > 0.0);
    let prompt = request.whole_prompt();
    let call =
        Call { prompt: &prompt, folder: &request.place.dir, tools: true, resume: request.resume, budget_usd };

    let (mut output, mut over_budget) = (OutputFile::open(request.output), None);
    let mut transcript = Transcript::new(request.resume, &project.host);
    let watch = |so_far: &Transcript, line: Option<&str>| {
        line.into_iter().for_each(|line| output.add(line));
        // With its result in hand there is nothing left to save by ending it.
        match reservation.cover(&program.charge(so_far)) {
            Err(limit) if !so_far.is_over() => over_budget = Some(limit),
            _ => {}
        }
        if over_budget.is_some() { Flow::Stop } else { Flow::Continue }
    };
    let finished =
        program.run(&call, |job| request.equip(job).silence(request.silence), &mut transcript, watch, cancel);
    let charge = program.charge(&transcript);
    if finished.is_err() && charge.tokens.total() == 0 {
        reservation.release()?
    } else {
        reservation.settle(&charge)?
    }

    let finished = finished?;
    let mishap = match (over_budget, transcript.fault.clone()) {
        (Some(limit), _) => return Err(limit),
        (None, Some(Fault::Outage(outage))) => return Err(program.explain(outage)),
        (None, Some(Fault::Budget(why))) => {
            return meter.check().and(Err(Error::limit(format!("the budget is spent: {why}"))));
        }
        (None, Some(Fault::Overflow(why))) => Some(Mishap::CutOff(format!("ran out of context: {why}"))),
        (None, Some(Fault::Other(why))) => {
            let denial = Sandbox::probe(project)?.denial(&finished.stderr, Profile::Standard);
            Some(Mishap::Failed(format!("failed: {}", denial.map_or(why, |denial| denial.to_string()))))
        }
        (None, None) => Mishap::of(finished.ending),
    };
    // A conversation that broke is not one to go back into.
    let session = transcript.session().filter(|_| mishap.is_none());
    Ok(Report { mishap, words: transcript.words, session, charge })
}
