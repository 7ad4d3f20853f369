//! The example service, running for real.

use std::path::Path;

use ratchet_testkit::wait_until;

use super::*;

struct Service {
    env: TestEnv,
    model: ModelServer,
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.env.command("./restart.sh").arg("stop").status();
    }
}

impl Service {
    /// It has priced some orders, crashed on one with no coupon, and been given this fix.
    fn mended_with(replace: &str) -> Self {
        let env = crate::env();
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/service/.");
        assert!(env.command("cp").arg("-r").arg(example).arg(".").status().unwrap().success());
        let edit = format!(
            "FILE: pricing.py\nDESCRIPTION: Allow an order with no coupon\nFIND:\norder[\"coupon\"]\nREPLACE:\n{replace}\nEND"
        );
        let model = ModelServer::script([Step::text(edit), Step::text(YES)]);
        env.write(
            "ratchet.toml",
            format!("{}model = 'main'\n{}", env.read("ratchet.toml"), model.settings("main")),
        );
        env.commit_all("Start");
        env.command("./restart.sh").status().unwrap();
        let service = Self { env, model };
        service.order("with-coupon", 8, "priced");
        service.order("no-coupon", 1, "KeyError");
        assert_fixes(&cycle(&service.env), &[("applied", "")]);
        service
    }

    fn order(&self, name: &str, times: usize, logs: &str) {
        let env = &self.env;
        let logged = || {
            std::fs::read_to_string(env.root.join("service.log")).unwrap_or_default().matches(logs).count()
        };
        let before = logged();
        for number in 0..times {
            env.write("inbox/draft", env.read(format!("orders/{name}.json")));
            std::fs::rename(env.root.join("inbox/draft"), env.root.join(format!("inbox/{number}.json")))
                .unwrap();
        }
        wait_until("the service has taken the orders", || logged() == before + times);
    }
}

#[test]
fn it_crashes_is_mended_and_the_fix_is_kept() {
    let service = Service::mended_with("order.get(\"coupon\")");
    service.order("no-coupon", 4, "priced");
    assert_fixes(&cycle(&service.env), &[("applied", "4 scores")]);
    service.order("with-coupon", 4, "priced");
    assert_fixes(&cycle(&service.env), &[("kept", "from 10.00 to 10.00 over 8 scores")]);
}

#[test]
fn a_fix_that_lowers_the_score_is_reverted_from_under_later_commits() {
    let service = Service::mended_with("order.get(\"cupon\")");
    let env = &service.env;
    env.write("pricing.py", env.read("pricing.py").replace("0.25", "0.30"));
    env.commit_all("Raise the staff discount");
    service.order("with-coupon", 8, "quality=3");
    assert_fixes(&cycle(env), &[("reverted", "from 10.00 to 3.00")]);
    assert_eq!(
        env.git(&["log", "--format=%s"]),
        "Revert \"Allow an order with no coupon\"\nRaise the staff discount\nAllow an order with no coupon\nStart"
    );
    assert!(env.read("pricing.py").contains("order[\"coupon\"]") && env.read("pricing.py").contains("0.30"));
    assert_eq!(service.model.calls(), 2);
    service.order("with-coupon", 1, "quality=10");
}
