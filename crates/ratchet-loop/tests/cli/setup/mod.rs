//! `init`, `doctor` and `plan`.

mod init;
mod journey;
mod plan;
