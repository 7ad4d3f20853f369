//! Starts every child but ratchet's own git, confines it, watches it and ends all its descendants.
//!
//! Describe a [`Job`], and hand it to [`Sandbox::run`] or [`Sandbox::stream`].

mod job;
mod keeper;
mod output;
mod pump;
mod sandbox;
mod tree;
mod watch;

#[cfg(test)]
mod tests;

pub use job::{Ending, Finished, Flow, Job, Line, Stream};
pub use sandbox::{Denial, Profile, Sandbox, prune};
