//! Reads runtime logs and groups their failures.
