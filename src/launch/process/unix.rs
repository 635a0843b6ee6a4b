//! On Unix the server gets a process group of its own, so that one signal reaches all of it.
//!
//! Under a terminal it stays in ours instead. Only the terminal's foreground group may read from
//! it, and programs such as ssh ask their questions there.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{
    Pid, Signal, getpgid, getpgrp, kill_process, kill_process_group, test_kill_process_group,
};

use super::descendants::{self, Descendant};
use super::pipes::Pipes;
use crate::launch::confine::{ConfineError, Sandbox};
use crate::launch::spec::LaunchSpec;

/// Dropping it kills what is left.
pub struct Tree {
    child: Child,
    /// The server's own process group, if it has one.
    group: Option<Pid>,
    watchdog: Option<Child>,
    /// The descendants that a signal to that group does not reach.
    others: Vec<Descendant>,
}

impl Tree {
    /// The outer error is the confinement's, and the inner one the program's.
    pub fn spawn(
        spec: &LaunchSpec,
        sandbox: Option<&Sandbox>,
    ) -> Result<io::Result<(Tree, Pipes)>, ConfineError> {
        let has_own_group = std::fs::File::open("/dev/tty").is_err();
        let start = |spec: &LaunchSpec| {
            let mut command = spec.command();
            if has_own_group {
                command.process_group(0);
            }
            command.spawn()
        };
        let child = match sandbox {
            Some(sandbox) => sandbox.spawn(spec, start)?,
            None => start(spec),
        };
        Ok(child.map(|child| Tree::around(child, has_own_group)))
    }

    fn around(mut child: Child, has_own_group: bool) -> (Tree, Pipes) {
        let pipes = Pipes {
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
        };
        // A message is forwarded only when it is whole, so it saves time if most fit the pipe.
        #[cfg(target_os = "linux")]
        if let Some(pipe) = &pipes.stdout {
            _ = rustix::pipe::fcntl_setpipe_size(pipe, 256 << 10);
        }
        let pid = Pid::from_child(&child);
        let tree = Tree {
            child,
            group: has_own_group.then_some(pid),
            watchdog: watch(pid, has_own_group).ok(),
            others: Vec::new(),
        };
        (tree, pipes)
    }

    /// The first process's exit code, once it has one. As in a shell, a signal gives 128 plus its number.
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = self.child.try_wait().ok()??;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    pub fn is_gone(&mut self) -> bool {
        self.exit_code().is_some()
            && self
                .group
                .is_none_or(|group| test_kill_process_group(group).is_err())
            && self.others.iter().all(Descendant::is_gone)
    }

    /// Notes the descendants now, while their parents are alive and lead to them.
    pub fn survey(&mut self) {
        if self.exit_code().is_none() {
            for pid in descendants::of(Pid::from_child(&self.child)) {
                if getpgid(Some(pid)).ok() != self.group
                    && self.others.iter().all(|known| known.pid != pid)
                {
                    self.others.extend(Descendant::open(pid));
                }
            }
        }
    }

    /// Lets the processes that have left the server's group live on, as they would without us.
    pub fn spare_daemons(&mut self) {
        let group = self.group.unwrap_or_else(getpgrp);
        self.others
            .retain(|other| getpgid(Some(other.pid)) == Ok(group));
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    fn signal(&mut self, signal: Signal) {
        self.survey();
        if let Some(group) = self.group {
            _ = kill_process_group(group, signal);
        } else if self.exit_code().is_none() {
            _ = kill_process(Pid::from_child(&self.child), signal);
        }
        self.others.iter().for_each(|other| other.signal(signal));
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !self.is_gone() {
            self.signal(Signal::KILL);
        }
        if let Some(watchdog) = &mut self.watchdog {
            _ = watchdog.kill();
            _ = watchdog.wait();
        }
    }
}

/// Starts a shell that kills the server when its stdin ends, which happens however this process
/// dies, SIGKILL included. The kernel's own parent-death signal exists only on Linux, and would
/// reach `npx` but not the server behind it.
fn watch(server: Pid, has_own_group: bool) -> io::Result<Child> {
    const KILL_GROUP: &str = r#"read line; kill -s KILL -- "-$1""#;
    const KILL_TREE: &str = r#"end() {
        kill -s STOP "$1"
        for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do end "$child"; done
        kill -s KILL "$1"
    }; read line; end "$1""#;
    Command::new("/bin/sh")
        .args(["-c", if has_own_group { KILL_GROUP } else { KILL_TREE }])
        .args(["sunglasses-watchdog", &server.as_raw_pid().to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}
