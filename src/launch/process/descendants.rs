//! Finds the processes that a server has started, and signals them.

use rustix::process::{Pid, Signal};

/// On Linux it is held by a descriptor, so that a process id that is used again is never signalled.
pub struct Descendant {
    pub pid: Pid,
    #[cfg(target_os = "linux")]
    handle: std::os::fd::OwnedFd,
}

/// The children of `root`, their children, and so on.
pub fn of(root: Pid) -> Vec<Pid> {
    let (mut others, mut found) = (processes_and_parents(), vec![root]);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(
            others
                .extract_if(.., |(_, of)| *of == parent)
                .map(|(pid, _)| pid),
        );
        next += 1;
    }
    found.split_off(1)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.trim().parse().ok()?)
}

#[cfg(target_os = "linux")]
fn processes_and_parents() -> Vec<(Pid, Pid)> {
    let read = |entry: std::fs::DirEntry| {
        let pid = parse_pid(entry.file_name().to_str()?)?;
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((
            pid,
            parse_pid(stat.rsplit_once(')')?.1.split_whitespace().nth(1)?)?,
        ))
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn processes_and_parents() -> Vec<(Pid, Pid)> {
    let listed = std::process::Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid="])
        .output();
    let table = listed.map(|output| output.stdout).unwrap_or_default();
    let read = |line: &str| {
        let (pid, parent) = line.trim().split_once(' ')?;
        parse_pid(pid).zip(parse_pid(parent))
    };
    String::from_utf8_lossy(&table)
        .lines()
        .filter_map(read)
        .collect()
}

#[cfg(target_os = "linux")]
impl Descendant {
    pub fn open(pid: Pid) -> Option<Descendant> {
        let handle = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()?;
        Some(Descendant { pid, handle })
    }

    pub fn signal(&self, signal: Signal) {
        _ = rustix::process::pidfd_send_signal(&self.handle, signal);
    }

    pub fn is_gone(&self) -> bool {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        poll(
            &mut [PollFd::new(&self.handle, PollFlags::IN)],
            Some(&Timespec::default()),
        ) != Ok(0)
    }
}

#[cfg(not(target_os = "linux"))]
impl Descendant {
    pub fn open(pid: Pid) -> Option<Descendant> {
        Some(Descendant { pid })
    }

    pub fn signal(&self, signal: Signal) {
        _ = rustix::process::kill_process(self.pid, signal);
    }

    pub fn is_gone(&self) -> bool {
        rustix::process::test_kill_process(self.pid).is_err()
    }
}
