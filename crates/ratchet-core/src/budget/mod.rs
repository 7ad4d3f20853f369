//! The one meter for every paid call, and the limits that it enforces.
