//! The bridge as the proxy sees it: a thread that takes messages and delivers the replies.

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::backlog::Backlog;
use super::client::runtime;
use super::dispatcher::{Command, Dispatcher};
use super::error::RemoteError;
use super::message::Outgoing;
use super::outlet::Incoming;
use super::settings::Settings;

/// A running bridge to one server.
pub(crate) struct Bridge {
    commands: UnboundedSender<Command>,
    requests: Backlog,
    /// Notifications and responses are counted apart, because they are what ends stalled requests.
    one_way: Backlog,
    /// Disconnects when the bridge's thread has nothing left to do.
    ended: Mutex<mpsc::Receiver<Infallible>>,
}

impl Bridge {
    /// Checks the settings and starts the bridge, which connects when the first message is sent.
    /// `deliver` is called on the bridge's thread. It may block.
    pub fn start(
        settings: Settings,
        deliver: impl FnMut(Incoming<'_>) + Send + 'static,
    ) -> Result<Bridge, RemoteError> {
        let (commands, inbox) = unbounded_channel();
        let (running, ended) = mpsc::channel();
        let (report, started) = mpsc::channel();
        std::thread::Builder::new()
            .name("remote".to_owned())
            .spawn(move || {
                let dispatcher = Dispatcher::new(&settings, Box::new(deliver));
                match dispatcher.and_then(|dispatcher| Ok((dispatcher, runtime()?))) {
                    Err(error) => drop(report.send(error)),
                    Ok((dispatcher, runtime)) => {
                        drop(report);
                        runtime.block_on(dispatcher.run(inbox));
                        // A name lookup cannot be interrupted, and is not worth waiting for.
                        runtime.shutdown_background();
                        drop(running);
                    }
                }
            })?;
        match started.recv() {
            Ok(error) => Err(error),
            Err(mpsc::RecvError) => Ok(Bridge {
                commands,
                requests: Backlog::default(),
                one_way: Backlog::default(),
                ended: Mutex::new(ended),
            }),
        }
    }

    /// Queues one message. A request never blocks, and gets exactly one answer or fault, unless it
    /// is cancelled or the bridge has been closed. Another message waits for room in a full backlog.
    pub fn send(&self, message: &[u8]) {
        let message = Outgoing::new(Bytes::copy_from_slice(message));
        let admitted = match message.id {
            Some(_) => self.requests.admit(message.body.clone()),
            None => self.one_way.wait_to_admit(&message.body),
        };
        let command = match (admitted, message.id.clone()) {
            (Some(body), _) => Command::Send(Outgoing { body, ..message }),
            (None, Some(id)) => Command::Refuse(id),
            (None, None) => Command::Overflow(message.outline()),
        };
        let _ = self.commands.send(command);
    }

    /// Sends what is queued, ends every stream and the server's session, and returns `within` that time.
    pub fn close(&self, within: Duration) {
        let _ = self.commands.send(Command::Close(within));
        let ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = ended.recv_timeout(within);
    }
}
