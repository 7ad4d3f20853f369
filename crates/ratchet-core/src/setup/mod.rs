//! Gets a project ready, and says what stands in the way.

mod first_commit;
mod init;
mod template;

pub use init::{Choices, Initialised, init};
