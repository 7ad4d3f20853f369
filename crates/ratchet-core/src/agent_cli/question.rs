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
    pub fn ask(&self, prompt: &str, timeout: Duration, cancel: &Cancel) -> (Result<String>, Charge) {
        let mut transcript = Transcript::new(None, &self.project.host);
        let mut ask = || {
            let folder = self.project.host.cache_dir()?.join("questions");
            std::fs::create_dir_all(&folder).context(|| format!("cannot make {}", folder.display()))?;
            let call = Call { prompt, folder: &folder, tools: false, resume: None, budget_usd: None };
            // The variable keeps ratchet's own Stop hook out of the conversation.
            let adapt = |job: Job| job.timeout(timeout).readable(&folder).env("RATCHET_TASK_ID", "question");
            let finished = self.run(&call, adapt, &mut transcript, |_, _| Flow::Continue, cancel)?;
            let unavailable = |why: String| self.explain(Outage::new(OutageKind::Unavailable, why));
            match (transcript.fault.clone(), finished.ending) {
                (Some(Fault::Outage(outage)), _) => Err(self.explain(outage)),
                (Some(Fault::Overflow(why)), _) => {
                    Err(Error::invalid("the prompt is too long for the model").with_cause(why))
                }
                (Some(Fault::Other(why) | Fault::Budget(why)), _) => Err(unavailable(why)),
                (None, Ending::Exited(_) | Ending::Lingered) => Ok(transcript.words.clone()),
                (None, _) => Err(unavailable(finished.summary())),
            }
        };
        let answer = ask();
        (answer, self.charge(&transcript))
    }
}
