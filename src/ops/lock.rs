//! What `lock` does.
