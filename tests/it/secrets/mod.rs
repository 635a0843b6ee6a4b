//! The store of secrets.
