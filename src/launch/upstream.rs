//! The server's end of a conversation: a process, or the bridge to a remote server.

use std::io::{self, Read, Write};
use std::process::ChildStderr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::address::Address;
use super::confine::{ConfineError, Hints, Sandbox};
use super::packages::{self, PinError};
use super::process::{Pipes, Tree};
use super::spec::LaunchSpec;
use crate::approval::Server;
use crate::remote::{self, Bridge, Incoming, RemoteError};
use crate::scan::{RuleError, Scanner};
use crate::wire::{Frame, Frames, content};

/// How long a server has after the end of its input, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
/// The same two times when the proxy itself has been told to end.
const HURRIED_EXIT: Duration = Duration::from_millis(150);
const HURRIED_GRACE: Duration = Duration::from_millis(500);
/// How often an ending looks at what it waits for.
pub const POLL: Duration = Duration::from_millis(2);

/// Why a server could not be started.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "cannot start {program}: {}; check that it is installed and on the client's PATH",
        crate::text::cause(source)
    )]
    Spawn { program: String, source: io::Error },
    #[error("the server was not started: {source}. To run it unconfined, {instruction}")]
    Confine {
        source: ConfineError,
        instruction: String,
    },
    #[error(transparent)]
    Remote(#[from] RemoteError),
    #[error(transparent)]
    Rules(#[from] RuleError),
    #[error(transparent)]
    Secret(#[from] crate::secrets::SecretError),
    #[error(transparent)]
    Pin(#[from] PinError),
    #[error("{source}. To rebuild it from its lock, {instruction}")]
    PinDamaged {
        source: PinError,
        instruction: String,
    },
    #[error("cannot set up the proxy: {0}")]
    System(#[from] io::Error),
}

/// What comes from the server's end.
pub enum Arrival<'a> {
    Frame(Frame<'a>),
    /// An error response that the transport made, with its line ending.
    TransportError(&'a [u8]),
    /// A line for the log, about a message that the transport could not pass on.
    Note(&'a str),
    Ended,
}

/// Writes one whole line. Dropping it closes that side's input.
pub type Sink = Box<dyn FnMut(&[u8]) -> io::Result<()> + Send>;

pub enum Upstream {
    Process {
        tree: Tree,
        stderr: Option<ChildStderr>,
        is_reading: Arc<AtomicBool>,
        sandbox: Option<Box<Sandbox>>,
    },
    Remote(Arc<Bridge>),
}

/// Shows whether the thread that reads a server is waiting for the server, or is busy elsewhere.
struct Watched<R>(R, Arc<AtomicBool>);

impl Upstream {
    /// Starts the server. `deliver` is called on another thread.
    pub fn start(
        address: Address<'_>,
        mut deliver: impl FnMut(Arrival<'_>) + Send + 'static,
    ) -> Result<(Upstream, Sink), StartError> {
        let Address {
            args: wrapper,
            host,
            state,
            commands,
            ..
        } = address;
        let Some(spec) = address.spec() else {
            let login_command = commands.format(&["login", &remote::login_id(wrapper)]);
            let settings = remote::Settings {
                wrapper: wrapper.clone(),
                env: host.env.clone(),
                state: state.clone(),
                login_command,
            };
            let bridge = Arc::new(Bridge::start(settings, move |incoming| match incoming {
                Incoming::Message(message) => {
                    deliver(Arrival::Frame(Frame::Line(&[message, b"\n"].concat())))
                }
                Incoming::Note(text) => deliver(Arrival::Note(text)),
                Incoming::Fault(error) => {
                    deliver(Arrival::TransportError(&[error, b"\n"].concat()))
                }
            })?);
            let sender = Arc::clone(&bridge);
            let sink = move |line: &[u8]| {
                sender.send(content(line));
                Ok(())
            };
            return Ok((Upstream::Remote(bridge), Box::new(sink)));
        };

        let (tree, pipes, sandbox) = spawn(address, spec)?;
        let (mut stdin, stdout) = pipes
            .stdin
            .zip(pipes.stdout)
            .ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        let is_reading = Arc::new(AtomicBool::new(false));
        let mut frames = Frames::new(
            Watched(stdout, Arc::clone(&is_reading)),
            wrapper.options.message_limit(),
        );
        let hints = sandbox.as_ref().map(|sandbox| sandbox.hints.clone());
        std::thread::Builder::new().spawn(move || {
            while let Some(frame) = frames.next_frame() {
                let hinted = match (&frame, &hints) {
                    (Frame::Line(line), Some(hints)) => hints.on_response(line),
                    _ => None,
                };
                match hinted {
                    Some(line) => deliver(Arrival::Frame(Frame::Line(&line))),
                    None => deliver(Arrival::Frame(frame)),
                }
            }
            deliver(Arrival::Ended);
        })?;
        Ok((
            Upstream::Process {
                tree,
                stderr: pipes.stderr,
                is_reading,
                sandbox,
            },
            Box::new(move |line| stdin.write_all(line)),
        ))
    }

    /// The server's stderr, which someone must read.
    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        match self {
            Upstream::Process { stderr, .. } => stderr.take(),
            Upstream::Remote(_) => None,
        }
    }

    /// What explains the server's errors, if it is confined.
    pub fn hints(&self) -> Option<Hints> {
        match self {
            Upstream::Process { sandbox, .. } => Some(sandbox.as_ref()?.hints.clone()),
            Upstream::Remote(_) => None,
        }
    }

    pub fn has_exited(&mut self) -> bool {
        match self {
            Upstream::Process { tree, .. } => tree.exit_code().is_some(),
            Upstream::Remote(_) => false,
        }
    }

    /// Ends the server: `close_input`, then SIGTERM, then SIGKILL, and all of it sooner once
    /// `is_urgent`. Returns its exit code, or 0 if it had to be signalled, and a flag that is set
    /// while its output is being waited for.
    pub fn stop(
        self,
        close_input: impl FnOnce(),
        is_urgent: impl Fn() -> bool,
    ) -> (i32, Option<Arc<AtomicBool>>) {
        // The temporary folder goes after the processes do.
        let (_sandbox, mut tree, is_reading) = match self {
            Upstream::Process {
                tree,
                is_reading,
                sandbox,
                ..
            } => (sandbox, tree, is_reading),
            Upstream::Remote(bridge) => {
                bridge.close(if is_urgent() { HURRIED_GRACE } else { GRACE });
                return (0, None);
            }
        };
        tree.survey();
        close_input();
        let closed = Instant::now();
        while tree.exit_code().is_none()
            && closed.elapsed() < if is_urgent() { HURRIED_EXIT } else { GRACE }
        {
            std::thread::sleep(POLL);
        }
        let own_code = tree.exit_code();
        if own_code.is_some() {
            tree.spare_daemons();
        }
        if !tree.is_gone() {
            tree.terminate();
        }
        let terminated = Instant::now();
        while !tree.is_gone()
            && terminated.elapsed() < if is_urgent() { HURRIED_GRACE } else { GRACE }
        {
            std::thread::sleep(POLL);
        }
        (own_code.unwrap_or(0), Some(is_reading))
    }
}

/// Takes the steps from an entry's command to its process. Confinement is the last.
fn spawn(
    address: Address<'_>,
    entry: LaunchSpec,
) -> Result<(Tree, Pipes, Option<Box<Sandbox>>), StartError> {
    let id = Server::identify(address.args, &address.host.cwd, []).id;
    let mut spec = entry.clone();
    packages::apply(&mut spec, &id, address.state, address.trial).map_err(
        |source| match source {
            PinError::Damaged(_) => StartError::PinDamaged {
                source,
                instruction: address.commands.instruction(&["approve", &id]),
            },
            other => other.into(),
        },
    )?;
    let refusal = |source| StartError::Confine {
        source,
        instruction: address.commands.instruction(&["confine", &id, "--off"]),
    };
    let sandbox = Sandbox::if_confined(address, &id, entry, &mut spec).map_err(refusal)?;
    let spawned = Tree::spawn(&spec, sandbox.as_ref()).map_err(refusal)?;
    let (tree, pipes) = spawned.map_err(|source| StartError::Spawn {
        program: Scanner::new()
            .mask(&spec.program.to_string_lossy())
            .into_owned(),
        source,
    })?;
    Ok((tree, pipes, sandbox.map(Box::new)))
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.store(true, Ordering::Relaxed);
        self.0
            .read(buffer)
            .inspect(|_| self.1.store(false, Ordering::Relaxed))
    }
}
