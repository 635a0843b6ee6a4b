//! What each command does, as values. Nothing here prints or prompts.

pub mod allow;
pub mod approve;
pub mod doctor;
pub mod install;
pub mod inventory;
pub mod migrate;
pub mod scan_files;
pub mod select;
pub mod self_test;
