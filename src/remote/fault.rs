//! Why a request got no answer, and the error response that says so.
//!
//! A fault reaches the client without being scanned, and before approval too. So it never quotes
//! the body or the headers of a reply.

use std::error::Error;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use reqwest::Response;
use serde_json::json;

use super::message::RequestId;
use crate::text::visible;

/// JSON-RPC's "internal error", which every revision of the protocol allows.
const CODE: i32 = -32603;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be reached ({0}). Check the address and the network, then try again")]
    Unreachable(String),
    #[error(
        "has a certificate that is not trusted ({0}). If it comes from an authority of your own, add --ca-file FILE"
    )]
    Certificate(String),
    #[error("broke off before it had answered ({0})")]
    Interrupted(String),
    #[error("answered HTTP {status}{}", advice(*status, *retry_after))]
    Status {
        status: StatusCode,
        retry_after: Option<Duration>,
    },
    #[error(
        "points to another origin, where nothing is sent. If the server has moved, put its new address in the entry"
    )]
    Elsewhere,
    #[error("sent a message of more than {0} bytes. To allow it, raise --max-message-size")]
    TooLarge(usize),
    #[error("{0}. Check that the address is the server's MCP endpoint")]
    Unusable(&'static str),
    #[error("would not open a new session. Reconnect the server in the client")]
    NoSession,
    #[error("has too many calls waiting, so this one was not sent. Try again when some have ended")]
    Busy,
    #[error("has stopped accepting notifications and responses")]
    Stalled,
    #[error("speaks only the HTTP+SSE transport, which needs a client that starts with initialize")]
    OldTransport,
    #[error("needs a sign-in{}. A person should run `{command}` in a terminal", if *more_scope { " that allows more" } else { "" })]
    Login { more_scope: bool, command: String },
    #[error("needs a sign-in that cannot be used just now: {0}")]
    Renewal(String),
    #[error("put a token of the sign-in, or a cookie, into a message, which is withheld")]
    Echo,
}

impl Fault {
    pub fn of_status(response: &Response) -> Fault {
        let wait = response.headers().get(RETRY_AFTER);
        let seconds = wait.and_then(|wait| wait.to_str().ok()?.parse::<u32>().ok());
        Fault::Status {
            status: response.status(),
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds.into())),
        }
    }

    pub fn ended_early() -> Fault {
        Fault::Interrupted("the stream ended".to_owned())
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Fault::Status { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }

    pub fn suggests_old_transport(&self) -> bool {
        matches!(self.status(), Some(400 | 404 | 405)) || matches!(self, Fault::OldTransport)
    }

    /// Whether asking again later would get the same reply.
    pub fn is_final(&self) -> bool {
        match self {
            Fault::Status { status, .. } => {
                !matches!(status.as_u16(), 401 | 408 | 409 | 429 | 500 | 502..)
            }
            Fault::Elsewhere | Fault::Unusable(_) => true,
            _ => false,
        }
    }

    pub fn describe(&self, server: &str) -> String {
        format!("SUNGLASSES_REMOTE: {server} {}", visible(&self.to_string()))
    }

    /// The error response to request `id`.
    pub fn response(&self, id: &RequestId, server: &str) -> Vec<u8> {
        let mut message = self.describe(server);
        message.push_str(if self.may_have_run() {
            ". The request may have run."
        } else {
            "."
        });
        let mut data = json!({"reason_code": self.reason(), "may_have_run": self.may_have_run()});
        if let Fault::Status {
            status,
            retry_after,
        } = self
        {
            data["http_status"] = status.as_u16().into();
            if let Some(wait) = retry_after {
                data["retry_after_ms"] = (wait.as_secs() * 1000).into();
            }
        }
        let error = json!({"code": CODE, "message": message, "data": data});
        id.error_response(&error.to_string())
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Fault::Unreachable(_) => "REMOTE_UNREACHABLE",
            Fault::Certificate(_) => "REMOTE_CERTIFICATE",
            Fault::Interrupted(_) => "REMOTE_INTERRUPTED",
            Fault::Status { .. } => "REMOTE_STATUS",
            Fault::Elsewhere => "REMOTE_REDIRECT",
            Fault::TooLarge(_) => "OVER_BUDGET",
            Fault::Unusable(_) => "MALFORMED_UPSTREAM",
            Fault::NoSession | Fault::OldTransport => "REMOTE_SESSION",
            Fault::Busy | Fault::Stalled => "REMOTE_BUSY",
            Fault::Login { .. } => "LOGIN_REQUIRED",
            Fault::Renewal(_) => "LOGIN_UNAVAILABLE",
            Fault::Echo => "PROHIBITED_CONTENT",
        }
    }

    fn may_have_run(&self) -> bool {
        match self {
            Fault::Interrupted(_) | Fault::TooLarge(_) | Fault::Unusable(_) | Fault::Echo => true,
            Fault::Status { status, .. } => status.is_server_error(),
            _ => false,
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Fault {
        let error = error.without_url();
        let cause = root_cause(&error);
        match error.is_connect() {
            true if cause.contains("certificate") => Fault::Certificate(cause),
            true => Fault::Unreachable(cause),
            false => Fault::Interrupted(cause),
        }
    }
}

/// The innermost cause. The outer ones repeat the address, which may hold a secret; and what
/// follows a bracket or a semicolon can be the server's text, such as the names in its certificate.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
    let text = innermost.unwrap_or(error).to_string();
    let brief = text.split(['(', ';']).next().unwrap_or_default();
    brief.trim().to_owned()
}

fn advice(status: StatusCode, retry_after: Option<Duration>) -> String {
    match (status.as_u16(), retry_after) {
        (_, Some(wait)) => format!(". Try again in {} s", wait.as_secs()),
        (408 | 429 | 500.., _) => ". Try again later".to_owned(),
        (300..=399 | 404 | 405, _) => ". Check the address in the entry".to_owned(),
        (401 | 403, _) => ". Check the credentials in the entry, and what they allow".to_owned(),
        _ => String::new(),
    }
}
