//! Tests a runtime live.
