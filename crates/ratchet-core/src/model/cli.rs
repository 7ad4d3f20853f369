//! An agent CLI as a model, for people who have a subscription and no key.

use std::time::Duration;

use super::failure::Failure;
use super::{Answer, Request, Role};
use crate::agent_cli::Program;
use crate::config::budget::Price;
use crate::host::Cancel;
use crate::{Project, Result, text};

/// What is reserved for a CLI's default model, whose price only its answer tells.
pub const LIKELY_PRICE: Price = Price { input: 5.0, output: 25.0, cache_read: None, cache_write: None };

pub struct Cli {
    program: Box<Program>,
    timeout: Duration,
}

impl Cli {
    pub fn new(
        project: &Project,
        name: &str,
        model: Option<&str>,
        price: Option<Price>,
        timeout: Duration,
    ) -> Result<Self> {
        Ok(Self { program: Program::find(project, name.parse()?, model, price)?.into(), timeout })
    }

    pub fn ask(&self, request: &Request, cancel: &Cancel) -> Result<Answer, Failure> {
        match self.program.ask(&prompt(request), self.timeout, cancel) {
            (_, None) => Err(Failure::Lost(format!("it did not answer within {}", text::span(self.timeout)))),
            (Ok(text), Some(charge)) => Ok(Answer { text, charge, cut_short: false }),
            (Err(error), Some(charge)) if charge.tokens.total() > 0 => Err(Failure::Charged(error, charge)),
            (Err(error), _) => Err(error.into()),
        }
    }
}

/// A CLI takes one text, so earlier turns become a transcript.
fn prompt(request: &Request) -> String {
    let mut parts = vec![request.system.clone()];
    if let Some((last, earlier)) = request.turns.split_last() {
        parts.extend(earlier.iter().map(|turn| {
            let tag = if turn.role == Role::User { "earlier_question" } else { "your_answer" };
            format!("<{tag}>\n{}\n</{tag}>", turn.text)
        }));
        parts.push(last.text.clone());
    }
    parts.join("\n\n").trim_start().to_owned()
}
