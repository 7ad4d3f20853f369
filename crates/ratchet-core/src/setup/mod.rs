//! Gets a project ready, and says what stands in the way.

mod doctor;
mod first_commit;
mod init;
mod template;

pub use doctor::{Depth, Finding, Health, doctor};
pub use init::{Choices, Initialised, init};
