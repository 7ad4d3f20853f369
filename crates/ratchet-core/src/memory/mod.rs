//! Lessons, instincts and their recall.
