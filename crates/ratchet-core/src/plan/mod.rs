//! Turns a requirements document into a backlog.
