//! What `upgrade` does.
