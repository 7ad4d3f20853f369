//! Each agent CLI's arguments, events and kinds of failure.
