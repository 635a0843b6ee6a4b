//! Checks and repairs.
