//! Tests of autopilot.
