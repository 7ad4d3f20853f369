//! Everything that ratchet does, with no terminal: operations in, journal events out.
//!
//! Imports point down the list in ARCHITECTURE.md, never up.

#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod agent;
pub mod agent_cli;
pub mod autopilot;
pub mod backlog;
pub mod budget;
pub mod config;
pub mod driver;
pub mod edit;
pub mod engine;
pub mod error;
pub mod eval;
pub mod evolve;
pub mod gate;
pub mod git;
pub mod host;
pub mod install;
pub mod landing;
pub mod learn;
pub mod logs;
pub mod memory;
pub mod model;
pub mod notify;
pub mod plan;
pub mod process;
pub mod project;
pub mod redact;
pub mod scores;
pub mod setup;
pub mod slot;
pub mod stats;
pub mod store;
pub mod suite;
pub mod text;
pub mod types;
pub mod work;

pub use error::{Context, Error, ErrorKind, Result};
pub use project::Project;
