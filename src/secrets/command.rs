//! Runs the command that prints a secret, such as `op read`.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::error::SecretError;
use super::reference::has_reference;
use crate::host::Host;
use crate::text::cause;

/// The most bytes that a value may have. Linux allows a variable twice as many.
const MAX_VALUE: u64 = 64 << 10;

/// A command, with what it had of the terminal in which it was set. A client gives its servers
/// another `PATH`, and starts them in a folder that a repository controls.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ValueCommand {
    /// An absolute path.
    program: PathBuf,
    args: Vec<String>,
    home: PathBuf,
    path: Option<String>,
    timeout_seconds: u64,
}

impl ValueCommand {
    /// `None` means that the program was not found.
    pub fn new(words: &[String], timeout_seconds: u64, host: &Host) -> Option<ValueCommand> {
        let (program, args) = words.split_first()?;
        Some(ValueCommand {
            program: which::which_in(program, host.var("PATH"), &host.cwd).ok()?,
            args: args.to_vec(),
            home: host.home.clone(),
            path: host.var("PATH").map(str::to_owned),
            timeout_seconds,
        })
    }

    /// The value of the secret `name`. The command's stderr is not shown, since that may hold it.
    pub fn run(&self, name: &str, host: &Host) -> Result<String, SecretError> {
        self.output(host).map_err(|problem| SecretError::Command {
            name: name.to_owned(),
            problem,
        })
    }

    fn output(&self, host: &Host) -> Result<String, String> {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.home).env_clear();
        command.envs(host.variables().filter(|(_, value)| !has_reference(value)));
        command.env("HOME", &self.home);
        command.envs(self.path.iter().map(|path| ("PATH", path)));
        command.stdin(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = (command.stdout(Stdio::piped()).spawn())
            .map_err(|error| format!("cannot be started: {}", cause(&error)))?;
        self.wait(&mut child).inspect_err(|_| end(&mut child))
    }

    fn wait(&self, child: &mut Child) -> Result<String, String> {
        let (started, limit) = (Instant::now(), Duration::from_secs(self.timeout_seconds));
        let late = || format!("did not finish within {} s", self.timeout_seconds);
        let (sender, printed) = channel();
        let stdout = child.stdout.take();
        std::thread::spawn(move || stdout.map(|stdout| sender.send(read_value(stdout))));
        let value = printed.recv_timeout(limit).map_err(|_| late())?;
        loop {
            match (child.try_wait(), &value) {
                (Ok(Some(status)), _) if !status.success() => {
                    return Err(format!("ended with {status}"));
                }
                (_, Err(problem)) => return Err(format!("printed a value that {problem}")),
                (Ok(Some(_)), Ok(value)) => return Ok(value.clone()),
                _ if started.elapsed() > limit => return Err(late()),
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }
}

/// Reads a value to its end, without a byte-order mark or the line ending that follows it.
pub fn read_value(from: impl Read) -> Result<String, String> {
    let text = io::read_to_string(from.take(MAX_VALUE + 1));
    let text = text.map_err(|error| format!("cannot be read as UTF-8 text ({})", error.kind()))?;
    let value = text.trim_start_matches('\u{feff}');
    match value.trim_end_matches(['\r', '\n']) {
        _ if text.len() as u64 > MAX_VALUE => Err("is longer than 64 KiB".to_owned()),
        value if value.trim().is_empty() => Err("is empty".to_owned()),
        value if value.contains('\0') => Err("has a NUL character; is it UTF-16?".to_owned()),
        value if has_reference(value) => Err("is a reference to a secret".to_owned()),
        value => Ok(value.to_owned()),
    }
}

/// Ends the command, and on Unix whatever it has started.
fn end(child: &mut Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
    _ = child.kill();
    _ = child.wait();
}
