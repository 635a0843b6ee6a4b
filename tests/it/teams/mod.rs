//! The lock file, `check` and shared policies.
