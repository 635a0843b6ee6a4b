//! The encrypted store of secrets, and the references to them that stand in configs.
