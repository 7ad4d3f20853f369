//! Starts, watches and ends child processes, inside the sandbox.
