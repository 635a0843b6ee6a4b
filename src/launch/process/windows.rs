//! On Windows the tree is a job object, which the system ends when this process dies.

use std::io;
use std::process::Command;

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};

use super::pipes::Pipes;
use crate::launch::confine::{ConfineError, Sandbox};
use crate::launch::spec::LaunchSpec;

/// Dropping it kills what is left.
pub struct Tree(Box<dyn ChildWrapper>);

impl Tree {
    /// Nothing can be confined here, so a sandbox is an error.
    pub fn spawn(
        spec: &LaunchSpec,
        sandbox: Option<&Sandbox>,
    ) -> Result<io::Result<(Tree, Pipes)>, ConfineError> {
        match sandbox {
            Some(_) => Err(ConfineError::Unproven),
            None => Ok(Tree::in_job(spec.command())),
        }
    }

    fn in_job(command: Command) -> io::Result<(Tree, Pipes)> {
        let mut child = CommandWrap::from(command)
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()?;
        let pipes = Pipes {
            stdin: child.stdin().take(),
            stdout: child.stdout().take(),
            stderr: child.stderr().take(),
        };
        Ok((Tree(child), pipes))
    }

    /// The first process's exit code, once it has one.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.0.try_wait().ok()??.code()
    }

    pub fn is_gone(&mut self) -> bool {
        self.exit_code().is_some()
    }

    /// The job knows its own members.
    pub fn survey(&mut self) {}

    /// No process can leave the job, so a daemon ends with its server.
    pub fn spare_daemons(&mut self) {}

    /// Windows has no gentler way to end a console program that is not on our console.
    pub fn terminate(&mut self) {
        _ = self.0.start_kill();
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.terminate();
    }
}
