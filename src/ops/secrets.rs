//! What `secrets` does.
