//! Starts a server only to see what it offers, so that it can be reviewed before any client runs.
//!
//! Servers list different tools to clients of different eras and capabilities, and keep to the
//! first that they meet. So the probe plays each kind in turn, on a fresh start.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::address::Address;
use super::probe_run::{ProbeError, ProbeRun};
use super::upstream::StartError;
use crate::approval::Capture;

/// How long a server that has announced a change to its list must stay quiet to count as settled.
const SETTLE: Duration = Duration::from_millis(250);
const MAX_RELISTS: usize = 5;
/// How much longer than its first start a server may take over `server/discover`, which some ignore.
const DISCOVER_PATIENCE: Duration = Duration::from_secs(3);

/// What one kind of client is offered.
pub struct Offer {
    pub profile: String,
    pub capture: Capture,
}

/// Captures what clients of either era, with no capabilities or with all, are offered. Each start
/// of the server may take `timeout`.
pub fn probe(address: Address<'_>, timeout: Duration) -> Result<Vec<Offer>, ProbeError> {
    let scanner = Arc::new(address.scanner().map_err(StartError::from)?);
    let start = || ProbeRun::start(address, &scanner, timeout);
    let capable = json!({
        "roots": {"listChanged": true},
        "sampling": {"context": {}, "tools": {}},
        "elicitation": {"form": {}, "url": {}},
        "tasks": {"list": {}, "cancel": {}, "requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
        "extensions": {
            "io.modelcontextprotocol/tasks": {},
            "io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]},
        },
    });
    let offer = |profile: &str, capture| Offer {
        profile: format!("probe-{profile}"),
        capture,
    };

    let started = Instant::now();
    let first = legacy(start()?, "2025-11-25", &capable);
    let start_time = started.elapsed();
    let mut offers = Vec::new();
    // A server of the 2026 era alone refuses `initialize`, or ends on it.
    let (failure, patience) = match first {
        Ok(capture) => {
            offers.push(offer("legacy-capable", capture));
            let plain = legacy(start()?, "2025-06-18", &json!({}));
            offers.extend(plain.map(|capture| offer("legacy-plain", capture)));
            (None, timeout.min(start_time + DISCOVER_PATIENCE))
        }
        Err(error @ (ProbeError::Silent(_) | ProbeError::Withheld(_))) => return Err(error),
        Err(error) => (Some(error), timeout),
    };
    let mut run = start()?;
    for (profile, capabilities) in [("modern-capable", &capable), ("modern-plain", &json!({}))] {
        let Ok(capture) = modern(&mut run, capabilities, patience, timeout) else {
            break;
        };
        offers.push(offer(profile, capture));
    }
    failure
        .filter(|_| offers.is_empty())
        .map_or(Ok(offers), Err)
}

fn legacy(mut run: ProbeRun, version: &str, capabilities: &Value) -> Result<Capture, ProbeError> {
    let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info()});
    run.ask("initialize", &params)?;
    run.notify("notifications/initialized");
    settled_capture(&mut run, &json!({}))
}

fn modern(
    run: &mut ProbeRun,
    capabilities: &Value,
    patience: Duration,
    timeout: Duration,
) -> Result<Capture, ProbeError> {
    let params = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": client_info(),
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    }});
    run.deadline = Instant::now() + patience;
    run.ask("server/discover", &params)?;
    run.deadline = Instant::now() + timeout;
    settled_capture(run, &params)
}

/// Lists the tools, and again while the server is still adding to them.
fn settled_capture(run: &mut ProbeRun, params: &Value) -> Result<Capture, ProbeError> {
    let mut latest = capture(run, params)?;
    for round in 0..MAX_RELISTS {
        if !run.wait_for_change(if round == 0 { SETTLE / 5 } else { SETTLE }) {
            break;
        }
        latest = capture(run, params)?;
    }
    Ok(latest)
}

/// The session refuses a list that is not approved, but captures it first.
fn capture(run: &mut ProbeRun, params: &Value) -> Result<Capture, ProbeError> {
    let listed = run.ask("tools/list", params);
    match (run.session.stores().capture.take(), listed) {
        (Some(capture), _) => Ok(capture),
        (None, Ok(_) | Err(ProbeError::Refused { code: -32601, .. })) => Ok(Capture::new(
            Vec::new(),
            run.session.stores().instructions.clone(),
        )),
        (None, Err(error)) => Err(error),
    }
}

fn client_info() -> Value {
    json!({"name": "sunglasses", "version": env!("CARGO_PKG_VERSION")})
}
