//! The bridge to servers that are reached over HTTP.
//!
//! It is a transport and nothing more: messages go in and come out as raw JSON, and every check is
//! made by the session above it. It runs on a thread of its own, which a stdio wrap never starts.

mod body;
mod endpoint;
mod event_limit;
mod exchange;
mod fault;
mod link;
mod message;
mod modern;
mod oauth;
mod session;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::proxy_args::ProxyArgs;
use crate::state::StateRoot;

pub(crate) use endpoint::parse_url;
use link::{Link, Order};
pub(crate) use oauth::{Account, Choices, Forgotten, log_in, log_out};

/// What the bridge needs to know.
pub(crate) struct Settings {
    pub wrapper: ProxyArgs,
    /// Where header values and the proxy variables are looked up.
    pub env: BTreeMap<String, String>,
    pub state: StateRoot,
    /// The command that a person runs to sign in to this server.
    pub login_command: String,
}

/// What the bridge hands to the session.
pub(crate) enum Incoming<'a> {
    /// One message from the server, on one line and without a line ending.
    Message(&'a [u8]),
    /// An error response that the bridge made. It quotes nothing from the body of a reply.
    Fault(&'a [u8]),
}

/// Why a remote server cannot be used as it is configured. None of these shows a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("the server's address is not a URL ({0}); write it like https://example.com/mcp")]
    Url(url::ParseError),
    #[error("the server's address must start with https:// or http://")]
    Scheme,
    #[error(
        "{0} is plain http to another machine, which anyone on the way can read; use https, or add --allow-http"
    )]
    PlainHttp(String),
    #[error("a name given to --header-env is not a header's name; write it like X-Api-Key=MY_KEY")]
    HeaderName,
    #[error("{variable}, which should hold {purpose}, is not set; set it in the entry's env")]
    Unset {
        variable: String,
        purpose: &'static str,
    },
    #[error("{0} holds a line break or a control character, which a header cannot; correct it")]
    HeaderValue(String),
    #[error("{0} is not the http or https address of a proxy; correct it or unset it")]
    Proxy(String),
    #[error("cannot use {}: {cause}; it must be a PEM file of certificates", path.display())]
    Authorities { path: PathBuf, cause: String },
    #[error("cannot set up TLS: {0}; install the system's CA certificates, or give --ca-file")]
    Tls(String),
    #[cfg(not(feature = "tls"))]
    #[error("this build cannot reach remote servers; build it with the `tls` feature")]
    NoTls,
    #[error("cannot start the HTTP client: {0}")]
    Runtime(#[from] io::Error),
}

/// A running bridge to one server.
pub(crate) struct Bridge {
    orders: UnboundedSender<Order>,
    /// Disconnects when the bridge's thread has nothing left to do.
    ended: Mutex<mpsc::Receiver<Infallible>>,
}

impl Bridge {
    /// Checks the settings and starts the bridge, which connects when the first message is sent.
    /// `deliver` is called on the bridge's thread. It may block, and it may call [`Bridge::send`].
    pub fn start(
        settings: Settings,
        deliver: impl FnMut(Incoming<'_>) + Send + 'static,
    ) -> Result<Bridge, RemoteError> {
        let (orders, inbox) = unbounded_channel();
        let (running, ended) = mpsc::channel();
        let (report, started) = mpsc::channel();
        std::thread::Builder::new()
            .name("remote".to_owned())
            .spawn(move || {
                let link = Link::new(&settings, Box::new(deliver));
                match link.and_then(|link| Ok((link, runtime()?))) {
                    Err(error) => drop(report.send(error)),
                    Ok((link, runtime)) => {
                        drop(report);
                        runtime.block_on(link.run(inbox));
                        // A name lookup cannot be interrupted, and is not worth waiting for.
                        runtime.shutdown_background();
                        drop(running);
                    }
                }
            })?;
        match started.recv() {
            Ok(error) => Err(error),
            Err(mpsc::RecvError) => Ok(Bridge {
                orders,
                ended: Mutex::new(ended),
            }),
        }
    }

    /// Queues one message, without blocking. A request gets exactly one answer or fault, unless it
    /// is cancelled or the bridge has been closed.
    pub fn send(&self, message: &[u8]) {
        let _ = self
            .orders
            .send(Order::Send(Bytes::copy_from_slice(message)));
    }

    /// Sends what is queued, ends every stream and the server's session, and returns in time.
    pub fn close(&self, within: Duration) {
        let _ = self.orders.send(Order::Close(within));
        let ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = ended.recv_timeout(within);
    }
}

fn runtime() -> io::Result<LocalRuntime> {
    Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default())
}
