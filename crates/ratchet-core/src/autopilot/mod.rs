//! The work loop inside the user's own conversation with an agent.
