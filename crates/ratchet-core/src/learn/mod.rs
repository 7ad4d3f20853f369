//! The learn loop: evals in, tested instincts out.
