//! The cost of hook.

fn main() {}
