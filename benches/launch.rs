//! The cost of launch.

fn main() {}
