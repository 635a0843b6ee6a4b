//! The inventory command's work.
