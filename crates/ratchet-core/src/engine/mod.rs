//! Operations that span the loops.
