//! Gets a project ready, and says what stands in the way.
