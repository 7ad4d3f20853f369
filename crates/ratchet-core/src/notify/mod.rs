//! Tells a person about journal entries that concern them.
