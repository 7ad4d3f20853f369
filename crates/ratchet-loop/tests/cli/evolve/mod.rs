//! Tests of evolve.
