//! Chooses configs.
