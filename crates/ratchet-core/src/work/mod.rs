//! The work loop: a backlog in, verified commits out.
