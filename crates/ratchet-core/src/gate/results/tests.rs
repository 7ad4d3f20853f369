//! Output as the real runners print it.
