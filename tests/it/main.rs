//! Drives the built program, always in a scratch home.

// Some of it serves only the tests that need a Unix terminal.
#[cfg_attr(not(unix), allow(dead_code, unused_imports))]
mod support;

#[cfg(unix)]
mod approval;
#[cfg(unix)]
mod compatibility;
#[cfg(unix)]
mod confinement;
mod demo;
mod hooks;
mod install;
mod layout;
#[cfg(unix)]
mod leaks;
mod manual;
#[cfg(unix)]
mod pinning;
mod policy;
mod proxy;
mod receipts;
mod remote;
mod scan;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod teams;
#[cfg(unix)]
mod upgrade;
