//! Keeps or reverts a candidate without touching the user's own work.
