//! What `init` and `doctor` find out about a project and its machine.
