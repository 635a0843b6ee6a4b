//! What `check` does.
