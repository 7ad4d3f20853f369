//! Turns in, text out: a provider's API, an agent CLI or the embedded model, behind one interface.

mod cli;
mod dialect;
mod download;
mod failure;
mod http;
#[cfg_attr(not(feature = "local"), path = "no_local.rs")]
mod local;
mod pace;
mod request;
mod resolve;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use download::{Download, on_download};
use failure::Failure;
pub use failure::is_overflow;
#[cfg(feature = "local")]
pub use local::{watch_download, weights};
use pace::Pace;
pub use request::{Reply, Request, Role, Turn, estimate_tokens};

use crate::budget::{Charge, Meter};
use crate::config::budget::Price;
use crate::config::models::ModelSettings;
use crate::host::{Cancel, Clock};
use crate::types::{Outage, OutageKind, Tokens};
use crate::{Context, Result};

const DEFAULT_RETRIES: u8 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for a longer wait than this has an outage, which is the loop's to sit out.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The room that a model gets once it has spent a whole reply on reasoning.
const ROOM_TO_THINK: u32 = 16_000;

/// Cheap to clone. Resolving one makes no call and loads no weights.
#[derive(Clone)]
pub struct Model(Arc<Shared>);

struct Shared {
    name: String,
    id: String,
    settings: ModelSettings,
    price: Option<Price>,
    backend: Backend,
    pace: Arc<Pace>,
    clock: Clock,
    /// It has spent a whole reply on reasoning, so that asking with less room would only pay twice.
    thinks_long: AtomicBool,
}

enum Backend {
    Http(http::Api),
    Cli(cli::Cli),
    Local(local::Embedded),
}

/// What a backend got back.
struct Answer {
    text: String,
    charge: Charge,
    cut_short: bool,
}

impl Model {
    /// The name by which it was resolved.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The provider and its name for the model, such as `openai/gpt-5`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The embedded model's verdicts are noise, so it never reviews.
    pub fn can_review(&self) -> bool {
        !self.is_embedded()
    }

    /// Whether this is the embedded model, which needs short and plain prompts.
    pub fn is_embedded(&self) -> bool {
        matches!(self.0.backend, Backend::Local(_))
    }

    /// Whether the first question must fetch weights.
    pub fn needs_download(&self) -> bool {
        matches!(&self.0.backend, Backend::Local(embedded) if embedded.needs_download())
    }

    /// How many calls may run at once. More callers than this queue.
    pub fn concurrency(&self) -> usize {
        self.0.pace.concurrency()
    }

    pub fn price(&self) -> Option<Price> {
        self.0.price
    }

    /// Asks one question, with secrets removed, within the budget and the model's rate limits.
    ///
    /// A provider that cannot answer after a few retries gives `Outage`, and a spent budget `Limit`.
    pub fn ask(&self, request: &Request, meter: &Meter, cancel: &Cancel) -> Result<Reply> {
        let Shared { name, settings, pace, clock, thinks_long, .. } = &*self.0;
        let mut request = request.redacted();
        if let Some(most) = settings.max_tokens {
            request.max_tokens = most.get();
        } else if thinks_long.load(Ordering::Relaxed) {
            request.max_tokens = request.max_tokens.max(ROOM_TO_THINK);
        }
        let retries = settings.retries.unwrap_or(DEFAULT_RETRIES);
        let mut failures = 0;
        loop {
            let (mut outage, retry) = match self.ask_once(&request, meter, cancel) {
                Ok(reply) if !reply.cut_short || !reply.text.trim().is_empty() => {
                    pace.set_down(false);
                    return Ok(reply);
                }
                Ok(_)
                    if settings.max_tokens.is_none()
                        && !self.is_embedded()
                        && request.max_tokens < ROOM_TO_THINK =>
                {
                    thinks_long.store(true, Ordering::Relaxed);
                    request.max_tokens = ROOM_TO_THINK;
                    continue;
                }
                Ok(_) => {
                    let why = "the reply reached `max_tokens` before its first word";
                    (Outage::new(OutageKind::Unavailable, why), false)
                }
                Err(Failure::Refused(outage)) => {
                    let passing = matches!(outage.kind, OutageKind::RateLimit | OutageKind::Unavailable);
                    (outage, passing)
                }
                // Each of these may have been billed, and may have taken the whole time-out.
                Err(Failure::Lost(why)) => (Outage::new(OutageKind::Unavailable, why), failures == 0),
                Err(Failure::Final(error) | Failure::Charged(error, _)) => {
                    return Err(error).context(|| format!("model `{name}`"));
                }
            };
            let stated = outage.until.map(|until| clock.until(until));
            let wait = stated.unwrap_or_else(|| backoff(failures));
            // While the provider is down, each of a thousand queued questions must not sit out its own retries.
            let known_down = pace.is_down() && stated.is_none();
            if !retry || known_down || failures >= retries || wait > LONGEST_WAIT {
                pace.set_down(true);
                outage.message = format!("model `{name}`: {}", outage.message);
                return Err(self.explain(outage));
            }
            if outage.kind == OutageKind::RateLimit {
                pace.hold_until(clock.after(wait));
            }
            clock.sleep_until(clock.after(wait), cancel)?;
            failures += 1;
        }
    }

    fn ask_once(&self, request: &Request, meter: &Meter, cancel: &Cancel) -> Result<Reply, Failure> {
        let Shared { backend, price, pace, clock, .. } = &*self.0;
        let _turn = pace.take_turn(clock, cancel)?;
        let most =
            Tokens { input: request.estimate(), output: request.max_tokens.into(), ..Tokens::default() };
        let reservation = match (backend, price) {
            (Backend::Cli(_), None) => {
                meter.check()?;
                meter.reserve_up_to(&Charge::at(Some(cli::LIKELY_PRICE), most), cancel)?
            }
            _ => meter.reserve(&Charge::at(*price, most), cancel)?,
        };
        let started = Instant::now();
        let answer = match backend {
            Backend::Http(api) => api.ask(request, *price, clock, cancel),
            Backend::Cli(cli) => cli.ask(request, cancel),
            Backend::Local(embedded) => embedded.ask(request, cancel),
        };
        let latency = started.elapsed();
        match answer {
            Ok(Answer { text, charge, cut_short }) => {
                reservation.settle(&charge)?;
                Ok(Reply { text, tokens: charge.tokens, cost: charge.usd, latency, cut_short })
            }
            Err(Failure::Charged(error, charge)) => {
                reservation.settle(&charge)?;
                Err(error.into())
            }
            Err(failure) if failure.may_be_billed() => Err(failure),
            Err(failure) => {
                reservation.release()?;
                Err(failure)
            }
        }
    }

    fn explain(&self, outage: Outage) -> crate::Error {
        let hint = match (outage.kind, &self.0.backend) {
            (OutageKind::Auth, Backend::Http(api)) => api.key_hint(&self.0.name),
            (OutageKind::Billing, _) => "add credit to the account, or choose another model".to_owned(),
            _ => "try again later; `ratchet doctor --ask` tests each model".to_owned(),
        };
        crate::Error::from(outage).with_hint(hint)
    }
}

fn backoff(failures: u8) -> Duration {
    let jitter = 0.75 + fastrand::f64() / 2.0;
    (FIRST_BACKOFF * (1 << failures.min(6))).mul_f64(jitter)
}
