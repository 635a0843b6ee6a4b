//! What each command does, as values. Nothing here prints or prompts.

pub mod allow;
pub mod approve;
pub mod check;
pub mod confine;
pub mod doctor;
pub mod hooks;
pub mod install;
pub mod inventory;
pub mod lock;
pub mod migrate;
pub mod otlp;
pub mod sarif;
pub mod scan_files;
pub mod secrets;
pub mod select;
pub mod self_test;
pub mod setup;
pub mod upgrade;
