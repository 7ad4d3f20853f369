//! An agent CLI as a model: one question, with no tools.

use std::time::Duration;

use super::{Call, Fault, Program, Transcript};
use crate::budget::Charge;
use crate::host::Cancel;
use crate::process::{Ending, Flow, Job};
use crate::types::{Outage, OutageKind};
use crate::{Context, Error, Result};

impl Program {
    /// Asks one question with no tools, in an empty folder. The charge holds whether or not there is an answer.
    /// There is none if the CLI was ended while it waited for its model, which may bill all the same.
    pub fn ask(&self, prompt: &str, timeout: Duration, cancel: &Cancel) -> (Result<String>, Option<Charge>) {
        let (mut transcript, mut was_waiting) = (Transcript::new(None, &self.project.host), false);
        let mut ask = || {
            let folder = self.project.host.cache_dir()?.join("questions");
            std::fs::create_dir_all(&folder).context(|| format!("cannot make {}", folder.display()))?;
            let call = Call { prompt, folder: &folder, tools: false, resume: None, budget_usd: None };
            // The variable keeps ratchet's own Stop hook out of the conversation.
            let adapt = |job: Job| job.timeout(timeout).readable(&folder).env("RATCHET_TASK_ID", "question");
            let finished = self.run(&call, adapt, &mut transcript, |_, _| Flow::Continue, cancel)?;
            was_waiting = finished.ending == Ending::TimedOut && transcript.fault.is_none();
            let unavailable = |why: String| self.explain(Outage::new(OutageKind::Unavailable, why));
            match (transcript.fault.clone(), finished.ending) {
                (Some(Fault::Outage(outage)), _) => Err(self.explain(outage)),
                (Some(Fault::Overflow(why)), _) => {
                    Err(Error::invalid("the prompt is too long for the model").with_cause(why))
                }
                (Some(Fault::Other(why) | Fault::Budget(why) | Fault::NoModel(why)), _) => {
                    Err(unavailable(why))
                }
                (None, Ending::Exited(_) | Ending::Lingered) if transcript.has_result => {
                    Ok(transcript.words.clone())
                }
                (None, Ending::Exited(_)) => Err(unavailable("it ended without a whole answer".to_owned())),
                (None, _) => Err(unavailable(finished.summary())),
            }
        };
        let answer = ask();
        (answer, (!was_waiting).then(|| self.charge(&transcript)))
    }
}
