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

/// A CLI may have begun the request after the next by the time that it tells what the next one cost.
const REQUESTS_AHEAD: u32 = 2;

/// What a run will have cost by the next time that it can be ended.
#[derive(Default)]
struct Outlook {
    round: u64,
    /// Dollars and tokens, as is `latest`.
    before_round: (f64, u64),
    /// Of the latest request.
    latest: (f64, u64),
}

impl Outlook {
    fn ahead(&mut self, round: u64, mut charge: Charge) -> Charge {
        let (usd, tokens) = (charge.usd.unwrap_or_default(), charge.tokens.total());
        if tokens > self.before_round.1 {
            self.latest = ((usd - self.before_round.0).max(0.0), tokens - self.before_round.1);
        }
        if round != self.round {
            (self.round, self.before_round) = (round, (usd, tokens));
        }
        charge.usd = charge.usd.map(|usd| usd + self.latest.0 * f64::from(REQUESTS_AHEAD));
        charge.tokens.input += self.latest.1 * u64::from(REQUESTS_AHEAD);
        charge
    }
}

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
    let budget_usd = (reservation.usd() > 0.0).then_some(reservation.usd() + meter.usd_left()?);
    let prompt = request.whole_prompt();
    let call =
        Call { prompt: &prompt, folder: &request.place.dir, tools: true, resume: request.resume, budget_usd };

    let (mut output, mut outlook) = (OutputFile::open(request.output), Outlook::default());
    let (mut shortage, mut over_budget) = (None, None);
    let mut transcript = Transcript::new(request.resume, &project.host);
    let watch = |so_far: &Transcript, line: Option<&str>| {
        line.into_iter().for_each(|line| output.add(line));
        if let Err(limit) = reservation.cover(&outlook.ahead(so_far.round(), program.charge(so_far))) {
            shortage = Some(limit);
        }
        // Ending it during what may be its last answer would save nothing.
        if so_far.goes_on() && over_budget.is_none() {
            over_budget = shortage.take();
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
        (None, Some(Fault::Other(why) | Fault::NoModel(why))) => {
            let denial = Sandbox::probe(project)?.denial(&finished.stderr, Profile::Standard);
            Some(Mishap::Failed(format!("failed: {}", denial.map_or(why, |denial| denial.to_string()))))
        }
        (None, None) => Mishap::of(finished.ending),
    };
    // A conversation that broke is not one to go back into.
    let session = transcript.session().filter(|_| mishap.is_none());
    Ok(Report { mishap, words: transcript.words, session, charge })
}
