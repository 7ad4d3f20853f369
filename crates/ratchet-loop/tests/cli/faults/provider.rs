//! A model server that stalls, fails or cuts its replies short changes no outcome.

use std::collections::HashSet;
use std::sync::Mutex;

use ratchet_testkit::model_server::{Fault, ModelServer, Request, Step};

use super::scenarios::{Hazard, WITH_A_MODEL, for_each};

/// Spoils the first reply to each question.
struct Unreliable(fn(Step) -> Step);

impl Hazard for Unreliable {
    fn serve(&mut self, answer: fn(&Request) -> Step) -> ModelServer {
        let (spoil, asked) = (self.0, Mutex::new(HashSet::new()));
        ModelServer::answering(move |request| {
            let is_new = asked.lock().unwrap().insert(request.text());
            if is_new { spoil(answer(request)) } else { answer(request) }
        })
    }
}

#[test]
fn stalls() {
    for_each(WITH_A_MODEL, |scenario| scenario(&mut Unreliable(|_| Step::stall())));
}

#[test]
fn cuts_replies_short() {
    for_each(WITH_A_MODEL, |scenario| scenario(&mut Unreliable(Step::cut)));
}

#[test]
fn is_overloaded() {
    for_each(WITH_A_MODEL, |scenario| scenario(&mut Unreliable(|_| Step::error(Fault::Overloaded))));
}
