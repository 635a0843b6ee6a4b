//! Confinement, as the hostile server meets it. It needs Linux 6.2 or later.
#![cfg(target_os = "linux")]

mod command;
mod defaults;
mod home;
mod reach;
