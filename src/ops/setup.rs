//! What `setup` finds and changes.
