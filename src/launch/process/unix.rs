//! On Unix the tree is a process group, and on Linux also the descendants that have left it.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::pipes::Pipes;

/// Dropping it kills what is left.
pub struct Tree {
    child: Child,
    group: Pid,
    watchdog: Option<Child>,
    strays: strays::Strays,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<(Tree, Pipes)> {
        let mut child = command.process_group(0).spawn()?;
        let pipes = Pipes {
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
        };
        // A message is forwarded only when it is whole, so it saves time if most fit the pipe.
        #[cfg(target_os = "linux")]
        pipes
            .stdout
            .iter()
            .for_each(|pipe| _ = rustix::pipe::fcntl_setpipe_size(pipe, 256 << 10));
        let group = Pid::from_child(&child);
        Ok((
            Tree {
                child,
                group,
                watchdog: watch(group).ok(),
                strays: Default::default(),
            },
            pipes,
        ))
    }

    /// The first process's exit code, once it has one. A shell's rule stands for a signal.
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = self.child.try_wait().ok()??;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    pub fn is_gone(&mut self) -> bool {
        self.exit_code().is_some()
            && test_kill_process_group(self.group).is_err()
            && self.strays.are_gone()
    }

    /// Notes the descendants now, while their parents live and lead to them.
    pub fn survey(&mut self) {
        if self.exit_code().is_none() {
            self.strays.find(self.group);
        }
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    fn signal(&mut self, signal: Signal) {
        self.survey();
        _ = kill_process_group(self.group, signal);
        self.strays.signal(signal);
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

/// Starts a shell that kills `group` when its stdin ends, which happens however this process dies,
/// SIGKILL included. The kernel's own parent-death signal exists only on Linux, and would reach
/// `npx` but not the server behind it.
fn watch(group: Pid) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args([
        "-c",
        r#"read line; kill -s KILL -- "-$1""#,
        "sunglasses-watchdog",
        &group.as_raw_pid().to_string(),
    ]);
    shell
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

#[cfg(target_os = "linux")]
mod strays {
    use std::os::fd::OwnedFd;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::process::{Pid, PidfdFlags, Signal, getpgid, pidfd_open, pidfd_send_signal};

    /// Held by descriptor, so that a process id that is used again is never signalled.
    #[derive(Default)]
    pub struct Strays(Vec<(Pid, OwnedFd)>);

    impl Strays {
        pub fn find(&mut self, group: Pid) {
            let stat =
                |pid: Pid| std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid())).ok();
            let parent = |pid| {
                Pid::from_raw(
                    stat(pid)?
                        .rsplit_once(')')?
                        .1
                        .split_whitespace()
                        .nth(1)?
                        .parse()
                        .ok()?,
                )
            };
            let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            let pids = entries
                .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
            let mut others: Vec<(Pid, Pid)> =
                pids.filter_map(|pid| Some((pid, parent(pid)?))).collect();
            let mut parents = vec![group];
            while let Some(parent) = parents.pop() {
                for (pid, _) in others.extract_if(.., |(_, of)| *of == parent) {
                    parents.push(pid);
                    if getpgid(Some(pid)) != Ok(group)
                        && self.0.iter().all(|(known, _)| *known != pid)
                    {
                        self.0.extend(
                            pidfd_open(pid, PidfdFlags::empty()).map(|handle| (pid, handle)),
                        );
                    }
                }
            }
        }

        pub fn signal(&self, signal: Signal) {
            self.0
                .iter()
                .for_each(|(_, handle)| _ = pidfd_send_signal(handle, signal));
        }

        pub fn are_gone(&self) -> bool {
            self.0.iter().all(|(_, handle)| {
                poll(
                    &mut [PollFd::new(handle, PollFlags::IN)],
                    Some(&Timespec::default()),
                ) != Ok(0)
            })
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod strays {
    use rustix::process::{Pid, Signal};

    /// Other systems have no safe handle on a process that is not our child.
    #[derive(Default)]
    pub struct Strays(());

    impl Strays {
        pub fn find(&mut self, _group: Pid) {}

        pub fn signal(&self, _signal: Signal) {}

        pub fn are_gone(&self) -> bool {
            true
        }
    }
}
