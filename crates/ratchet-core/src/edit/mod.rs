//! The one parser of the edits that models write.
