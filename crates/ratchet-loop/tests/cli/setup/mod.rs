//! `init`, `doctor` and `plan`.

mod plan;
