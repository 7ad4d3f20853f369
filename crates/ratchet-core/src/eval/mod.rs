//! Runs a suite against the thing under test, and scores it.
