//! The git program, run safely on the user's repository.
