//! Tests of the binary as users run it. They share one executable, to save link time.

mod agents;
mod autopilot;
mod backlog;
mod demo;
mod evolve;
mod faults;
mod gate;
mod landing;
mod learn;
mod manual;
mod models;
mod setup;
mod web;
mod work;

use ratchet_testkit::TestEnv;

/// An isolated home and an empty project folder, with the binary under test.
pub fn env() -> TestEnv {
    TestEnv::new().with_binary(env!("CARGO_BIN_EXE_ratchet"))
}
