//! The standard streams of a server's process.

use std::process::{ChildStderr, ChildStdin, ChildStdout};

pub struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
}
