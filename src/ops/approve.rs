//! Finds the servers to review.
