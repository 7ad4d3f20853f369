//! What ratchet's tests share. Fakes stand at the process and HTTP boundary, never inside the core.

mod agent;
mod env;
pub mod model_server;

pub use agent::ScriptedAgent;
pub use env::{Ran, TestEnv, wait_until};
