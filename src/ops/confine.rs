//! What `confine` does.
