//! Turns in, text out: over HTTP, through an agent CLI, or embedded.
