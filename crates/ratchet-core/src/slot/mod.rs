//! Reusable working copies in which agents and checks run.
