//! The same command is started three times at once.

use std::process::Stdio;
use std::sync::{Arc, RwLock};

use ratchet_testkit::model_server::{ModelServer, Request, Step};
use ratchet_testkit::{Ran, TestEnv, wait_until};

use super::scenarios::{ALL, Hazard, for_each};

#[derive(Default)]
struct Twins {
    /// The model answers nobody until only one of them is left, so that they really overlap.
    silence: Arc<RwLock<()>>,
}

impl Hazard for Twins {
    fn run(&mut self, env: &TestEnv, args: &[&str]) -> Ran {
        let silence = self.silence.write().unwrap();
        let start =
            || env.ratchet_command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut all = [start(), start(), start()];
        wait_until("two have ended", || {
            all.iter_mut().filter_map(|one| one.try_wait().unwrap()).count() >= 2
        });
        drop(silence);
        let ended = all.map(|one| Ran::from(one.wait_with_output().unwrap()));
        let is_refusal = |ran: &Ran| {
            ran.code == Some(2)
                && ["already running", "no landing"].iter().any(|why| ran.to_string().contains(why))
        };
        let worked = ended.into_iter().filter(|ran| !is_refusal(ran));
        worked.max_by_key(|ran| ran.code).expect("one does the work")
    }

    fn serve(&mut self, answer: fn(&Request) -> Step) -> ModelServer {
        let silence = Arc::clone(&self.silence);
        ModelServer::answering(move |request| {
            drop(silence.read());
            answer(request)
        })
    }
}

#[test]
fn only_one_does_the_work() {
    for_each(&ALL, |scenario| scenario(&mut Twins::default()));
}
