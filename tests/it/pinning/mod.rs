//! Pinned packages, and `upgrade`.
