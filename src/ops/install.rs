//! The install command's work.
