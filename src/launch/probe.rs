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
use crate::approval::{ItemKind, Offer};
use crate::wire::{Field, Message};

/// How long a server must stay quiet for its lists to count as complete: as a rule, if it has said
/// that they can change, and if it has listed no tool. A server that adds its tools late is then
/// given time on every start.
const SETTLE: Duration = Duration::from_millis(50);
const SETTLE_CHANGING: Duration = Duration::from_millis(1000);
const SETTLE_EMPTY: Duration = Duration::from_secs(3);
const MAX_RELISTS: usize = 5;
/// How much longer than its first start a server may take over a request that some ignore.
const PATIENCE: Duration = Duration::from_secs(3);
/// Two starts must be this far apart for a time of day in a description to differ.
const ONE_TICK: Duration = Duration::from_millis(1100);

/// What each kind of client is offered, by its profile.
pub type Offers = Vec<(String, Offer)>;

/// Captures what clients of either era, with no capabilities or with all, are offered. Each start
/// of the server may take `timeout`.
pub fn probe(address: Address<'_>, timeout: Duration) -> Result<Offers, ProbeError> {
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
    let mut prober = Prober {
        timeout,
        waits_for_changes: true,
    };

    let started = Instant::now();
    let first = prober.legacy(start()?, "2025-11-25", &capable);
    let start_time = started.elapsed();
    let mut offers = Vec::new();
    // A server of the 2026 era alone refuses `initialize`, or ends on it.
    let (failure, patience) = match first {
        Ok(offer) => {
            if offer
                .items()
                .any(|item| item.meaning(true) != item.meaning(false))
            {
                std::thread::sleep(ONE_TICK);
            }
            offers.push(("legacy-capable", offer));
            let plain = prober.legacy(start()?, "2025-06-18", &json!({}));
            offers.extend(plain.map(|offer| ("legacy-plain", offer)));
            (None, timeout.min(start_time + PATIENCE))
        }
        Err(error @ (ProbeError::Silent(_) | ProbeError::Withheld(_))) => return Err(error),
        Err(error) => (Some(error), timeout),
    };
    let mut run = start()?;
    for (profile, capabilities) in [("modern-capable", &capable), ("modern-plain", &json!({}))] {
        let Ok(offer) = prober.modern(&mut run, capabilities, patience) else {
            break;
        };
        offers.push((profile, offer));
    }
    match failure {
        Some(error) if offers.is_empty() => Err(error),
        _ => Ok((offers.into_iter())
            .map(|(profile, offer)| (format!("probe-{profile}"), offer))
            .collect()),
    }
}

struct Prober {
    timeout: Duration,
    /// Whether it is worth waiting for the lists to change. It stops being so once they have not.
    waits_for_changes: bool,
}

impl Prober {
    fn legacy(
        &mut self,
        mut run: ProbeRun,
        version: &str,
        capabilities: &Value,
    ) -> Result<Offer, ProbeError> {
        let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info()});
        let handshake = run.ask("initialize", &params)?;
        run.notify("notifications/initialized");
        self.settled_offer(&mut run, &handshake, &json!({}))
    }

    fn modern(
        &mut self,
        run: &mut ProbeRun,
        capabilities: &Value,
        patience: Duration,
    ) -> Result<Offer, ProbeError> {
        let params = json!({"_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": client_info(),
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }});
        run.deadline = Instant::now() + patience;
        let handshake = run.ask("server/discover", &params)?;
        run.deadline = Instant::now() + self.timeout;
        self.settled_offer(run, &handshake, &params)
    }

    /// Asks for the lists, and again while the server is still adding to them.
    fn settled_offer(
        &mut self,
        run: &mut ProbeRun,
        handshake: &Message<'_>,
        params: &Value,
    ) -> Result<Offer, ProbeError> {
        let declared = handshake
            .tree(Field::ServerCapabilities)
            .unwrap_or_default();
        let mut offer = list(run, &declared, params)?;
        for round in 0..MAX_RELISTS {
            let quiet = match () {
                _ if !self.waits_for_changes => SETTLE,
                _ if offer.list(ItemKind::Tool).is_empty() && !declared["tools"].is_null() => {
                    SETTLE_EMPTY
                }
                _ if round > 0 || declared["tools"]["listChanged"] == true => SETTLE_CHANGING,
                _ => SETTLE,
            };
            if !run.wait_for_change(quiet) {
                self.waits_for_changes &= round > 0;
                break;
            }
            run.deadline = Instant::now() + self.timeout;
            offer = list(run, &declared, params)?;
        }
        Ok(offer)
    }
}

/// The session holds back whatever is not approved, but captures it first.
fn list(run: &mut ProbeRun, declared: &Value, params: &Value) -> Result<Offer, ProbeError> {
    match run.ask(ItemKind::Tool.method(), params) {
        Ok(_) | Err(ProbeError::Refused { code: -32601, .. }) => {}
        Err(ProbeError::Withheld(_)) if run.session.stores().offer.snapshot().is_some() => {}
        Err(error) => return Err(error),
    }
    for (kind, capability) in [
        (ItemKind::Prompt, "prompts"),
        (ItemKind::ResourceTemplate, "resources"),
    ] {
        if !declared[capability].is_null() {
            // A review can do without these lists. The proxy holds what it has not shown.
            run.deadline = Instant::now() + 3 * PATIENCE;
            _ = run.ask(kind.method(), params);
        }
    }
    let mut offer = run.session.stores().offer.clone();
    offer.0.entry(ItemKind::Tool).or_default();
    Ok(offer)
}

fn client_info() -> Value {
    json!({"name": "sunglasses", "version": env!("CARGO_PKG_VERSION")})
}
