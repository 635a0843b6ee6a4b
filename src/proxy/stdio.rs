//! The process's own stdin, stdout and stderr, without buffers and without assuming what they are:
//! clients hand over pipes, sockets or files, and some leave them non-blocking.

use std::fs::File;
use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::fd::AsFd as Standard;
#[cfg(windows)]
use std::os::windows::io::AsHandle as Standard;

#[cfg(unix)]
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Stream(File);

impl Stream {
    pub fn of(standard: impl Standard) -> io::Result<Stream> {
        #[cfg(unix)]
        let owned = standard.as_fd().try_clone_to_owned();
        #[cfg(windows)]
        let owned = standard.as_handle().try_clone_to_owned();
        owned.map(|owned| Stream(owned.into()))
    }
}

#[cfg(unix)]
impl Stream {
    /// Whether the writer has gone, even if what it wrote has not all been read.
    pub fn has_hung_up(&self) -> bool {
        #[cfg(target_os = "linux")]
        let closed = PollFlags::HUP | PollFlags::RDHUP;
        #[cfg(not(target_os = "linux"))]
        let closed = PollFlags::HUP;
        self.poll(closed, Some(&Timespec::default()))
            .intersects(closed)
    }

    fn poll(&self, flags: PollFlags, timeout: Option<&Timespec>) -> PollFlags {
        let mut polled = [PollFd::new(&self.0, flags)];
        _ = poll(&mut polled, timeout);
        polled[0].revents()
    }

    fn wait(&self, to_write: bool) {
        self.poll(
            if to_write {
                PollFlags::OUT
            } else {
                PollFlags::IN
            },
            None,
        );
    }
}

#[cfg(windows)]
impl Stream {
    pub fn has_hung_up(&self) -> bool {
        false
    }

    fn wait(&self, _to_write: bool) {
        std::thread::yield_now();
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(false),
                done => return done,
            }
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(true),
                done => return done,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
