//! The command line: one module for each command, and all printing and prompting.

#[macro_use]
mod output;

mod allow;
mod approve;
mod check;
mod clients;
mod command;
mod confine;
mod confirm;
mod context;
mod demo;
mod doctor;
mod error;
mod hook;
mod install;
mod layout;
mod list;
mod lock;
mod login;
mod overview;
mod pause;
mod policy;
mod prompt;
mod proxy;
mod receipts;
mod reference;
mod revoke;
mod scan;
mod secrets;
mod selection;
mod self_test;
mod setup;
mod uninstall;
mod upgrade;

pub use command::main;
use context::Context;
use error::{Failure, Outcome};
