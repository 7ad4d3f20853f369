use std::time::Duration;

use ratchet_testkit::TestEnv;

use super::*;
use crate::host::{Cancel, Clock, Host};
use crate::types::{LoopKind, Tokens};
use crate::{ErrorKind, Project};

fn open(env: &TestEnv, settings: &str) -> Project {
    env.write("ratchet.toml", format!("[budget]\n{settings}"));
    let mut host = Host::new(&env.root, env.vars.clone());
    host.clock = Clock::simulated("2027-01-01T12:00:00Z".parse().unwrap());
    Project::open(host).unwrap()
}

fn pay(meter: &Meter, charge: Charge) -> crate::Result<()> {
    meter.reserve(&charge, &Cancel::default())?.settle(&charge)
}

#[test]
fn parallel_workers_use_the_whole_budget_and_no_more() {
    let env = TestEnv::new();
    let meter = Meter::new(&open(&env, "run_usd = 1.0"), LoopKind::Work, 1);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while let Ok(held) = meter.reserve(&Charge::usd(0.3), &Cancel::default()) {
                    held.settle(&Charge::usd(0.1)).unwrap();
                }
            });
        }
    });
    assert_eq!(meter.spent().unwrap().cost_usd, Some(0.8));
}

#[test]
fn an_unsettled_reservation_counts_for_whoever_comes_next() {
    let env = TestEnv::new();
    let first = Meter::new(&open(&env, "day_usd = 1.0"), LoopKind::Work, 1);
    let held = first.reserve_up_to(&Charge::usd(5.0), &Cancel::default()).unwrap();
    assert_eq!(held.usd(), 1.0);
    first.check().unwrap();
    drop(held);
    assert_eq!(*first.check().unwrap_err().kind(), ErrorKind::Limit);
    let second = Meter::new(&open(&env, "day_usd = 1.0"), LoopKind::Learn, 2);
    assert_eq!(
        pay(&second, Charge::usd(0.01)).unwrap_err().to_string(),
        "the day's budget of $1.00 is spent"
    );
}

#[test]
fn a_new_run_starts_afresh_and_the_day_stays_until_midnight() {
    let env = TestEnv::new();
    let project = open(&env, "run_usd = 2\nday_usd = 3");
    let run = |id| Meter::new(&project, LoopKind::Work, id).for_subject("task");
    pay(&run(1), Charge::usd(2.0)).unwrap();
    assert!(run(1).check().unwrap_err().hint().unwrap().contains("run_usd"));
    pay(&run(2), Charge::usd(1.0)).unwrap();
    assert!(run(3).check().unwrap_err().hint().unwrap().contains("day_usd"));
    prune(&project, project.host.clock.after(Duration::from_secs(1))).unwrap();
    project.host.clock.set(project.host.clock.after(Duration::from_hours(12)));
    run(3).check().unwrap();
    assert_eq!(spent_by_subject(&project, LoopKind::Work, "task").unwrap().to_string(), "$3.00");
    let days: Vec<_> = spent_by_day(&project, 2).unwrap().iter().map(|day| day.spend.cost_usd).collect();
    assert_eq!(days, [Some(0.0), Some(3.0)]);
}

#[test]
fn an_unpriced_model_is_capped_in_tokens_and_has_no_cost() {
    let env = TestEnv::new();
    let meter = Meter::new(&open(&env, "run_tokens = 150"), LoopKind::Learn, 1);
    let call = Charge::at(None, Tokens { input: 25, cache_read: 75, ..Tokens::default() });
    pay(&meter, call).unwrap();
    assert_eq!(*pay(&meter, call).unwrap_err().kind(), ErrorKind::Limit);
    let spend = meter.spent().unwrap();
    assert_eq!((spend.cost_usd, spend.cache_hit_rate), (None, Some(0.75)));
    pay(&meter, Charge::usd(0.5)).unwrap();
    assert_eq!(meter.spent().unwrap().to_string(), "$0.50 plus unpriced calls");
}

#[test]
fn a_long_call_is_stopped_at_the_limit_and_its_overrun_is_recorded() {
    let env = TestEnv::new();
    let meter = Meter::new(&open(&env, "run_usd = 1"), LoopKind::Work, 1);
    let mut held = meter.reserve(&Charge::usd(0.1), &Cancel::default()).unwrap();
    held.cover(&Charge::usd(0.9)).unwrap();
    held.cover(&Charge::usd(1.2)).unwrap_err();
    held.settle(&Charge::usd(1.25)).unwrap();
    let spend = meter.spent().unwrap();
    assert_eq!((spend.cost_usd, spend.unsettled_usd), (Some(1.25), 0.0));
}

#[test]
fn notional_dollars_are_labelled_and_count_unless_that_is_switched_off() {
    let call = Charge { notional: true, ..Charge::usd(2.0) };
    let env = TestEnv::new();
    pay(&Meter::new(&open(&env, "run_usd = 1"), LoopKind::Work, 1), call).unwrap_err();
    let meter = Meter::new(&open(&env, "run_usd = 1\ncount_notional = false"), LoopKind::Work, 1);
    pay(&meter, call).unwrap();
    assert_eq!(meter.spent().unwrap().to_string(), "$2.00 notional");
}

#[test]
fn a_budget_of_zero_admits_only_free_calls() {
    let env = TestEnv::new();
    let meter = Meter::new(&open(&env, "run_usd = 0"), LoopKind::Work, 1);
    meter.check().unwrap();
    pay(&meter, Charge::usd(0.0)).unwrap();
    pay(&meter, Charge::usd(0.001)).unwrap_err();
}

#[test]
fn prices_go_by_exact_family_and_settings_win() {
    let settings = toml::from_str("prices.gpt-4o = { input = 1, output = 2 }").unwrap();
    let input = |model| price_of(&settings, model).map(|price| price.input);
    assert_eq!(input("gpt-4o-2024-08-06"), Some(1.0));
    assert_eq!(input("anthropic/claude-sonnet-4-5-20250929"), Some(3.0));
    assert_eq!(input("gpt-5-pro"), None);
    let million =
        Tokens { input: 1_000_000, output: 1_000_000, cache_read: 1_000_000, cache_write: 1_000_000 };
    assert_eq!(price_of(&settings, "claude-opus-5-5").unwrap().cost(million), 29.2);
}

#[test]
fn a_negative_or_endless_amount_is_refused() {
    for line in ["run_usd = -1", "day_usd = nan", "day_usd = inf", "weekly_reserve = 20"] {
        crate::config::Settings::parse(&format!("[budget]\n{line}")).unwrap_err();
    }
}
