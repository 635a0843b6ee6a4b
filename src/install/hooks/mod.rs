//! Adds our hooks to a client's settings, and says whether they are active.
