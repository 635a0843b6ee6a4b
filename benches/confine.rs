//! The cost of confine.

fn main() {}
