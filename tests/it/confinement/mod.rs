//! Confined servers.
