//! A command on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::{Run, Sandbox, eventually};

pub struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen earlier expectations have used up.
    seen: usize,
    child: Child,
    reader: std::thread::JoinHandle<()>,
}

impl Terminal {
    /// A size of zero is one that is not known.
    pub fn start(mut command: Command, columns: u16, rows: u16) -> Terminal {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let slave = File::options()
            .read(true)
            .write(true)
            .open(name.to_str().unwrap())
            .unwrap();
        tcsetwinsize(
            &slave,
            Winsize {
                ws_col: columns,
                ws_row: rows,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        command
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave);
        let child = command.spawn().unwrap();

        let (keyboard, screen) = (File::from(master), Arc::new(Mutex::new(Vec::new())));
        let (mut output, shown) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend_from_slice(&chunk[..count]);
            }
        });
        Terminal {
            keyboard,
            screen,
            seen: 0,
            child,
            reader,
        }
    }

    /// Waits for `text` to appear.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Terminal {
        self.seen += eventually(text, || {
            let (has_ended, screen) = (self.reader.is_finished(), self.screen.lock().unwrap());
            let found = memchr::memmem::find(&screen[self.seen..], text.as_bytes());
            assert!(
                found.is_some() || !has_ended,
                "no {text:?} on the screen:\n{}",
                String::from_utf8_lossy(&screen)
            );
            found
        }) + text.len();
        self
    }

    pub fn type_line(&mut self, line: &str) -> &mut Terminal {
        writeln!(self.keyboard, "{line}").unwrap();
        self
    }

    /// Types once the program has turned the echo off, which it does just after its prompt.
    pub fn type_hidden(&mut self, line: &str) -> &mut Terminal {
        eventually("the echo to be off", || {
            let modes = rustix::termios::tcgetattr(&self.keyboard)
                .unwrap()
                .local_modes;
            (!modes.contains(rustix::termios::LocalModes::ECHO)).then_some(())
        });
        self.type_line(line)
    }

    #[track_caller]
    pub fn answer(mut self, answer: &str) -> Terminal {
        self.expect("[y/N] ").type_line(answer);
        self
    }

    /// Answers yes to every question, until the command ends.
    pub fn agree_to_all(mut self) -> Run {
        eventually("the command to end", || {
            if self.screen.lock().unwrap()[self.seen..].ends_with(b"[y/N] ") {
                self.seen = self.screen.lock().unwrap().len();
                self.type_line("y");
            }
            self.child.try_wait().unwrap()
        });
        self.finish()
    }

    /// `stdout` is all that was on the screen.
    pub fn finish(mut self) -> Run {
        let status = eventually("the command to end", || self.child.try_wait().unwrap());
        self.reader.join().unwrap();
        let stdout = String::from_utf8_lossy(&self.screen.lock().unwrap()).replace("\r\n", "\n");
        Run {
            code: status.code().unwrap_or(-1),
            stdout,
            stderr: String::new(),
        }
    }
}

impl Sandbox {
    /// `sunglasses ARGS` on a terminal of unknown size, without colour.
    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.command(args), 0, 0)
    }

    /// Runs the command in a refusal's message, and all that follows it, exactly as a person's shell would.
    #[track_caller]
    pub fn follow(&self, error: &serde_json::Value) -> Terminal {
        let message = error["message"]
            .as_str()
            .unwrap_or_else(|| panic!("{error}"));
        let mut shell = self.program("/bin/sh");
        shell.args(["-c", message.split_once("in a terminal: ").unwrap().1]);
        Terminal::start(shell, 0, 0)
    }
}
