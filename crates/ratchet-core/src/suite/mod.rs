//! Eval suites and their assertions.
