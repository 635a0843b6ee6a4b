//! The command line: one module for each command, and all printing and prompting.

#[macro_use]
mod output;

mod allow;
mod approve;
mod clients;
mod command;
mod confirm;
mod context;
mod demo;
mod doctor;
mod error;
mod install;
mod layout;
mod list;
mod login;
mod pause;
mod policy;
mod prompt;
mod proxy;
mod receipts;
mod reference;
mod revoke;
mod scan;
mod selection;
mod self_test;
mod uninstall;

pub use command::main;
use context::Context;
use error::{Failure, Outcome};
