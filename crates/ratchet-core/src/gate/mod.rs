//! Judges a candidate: checks, proof and review.
