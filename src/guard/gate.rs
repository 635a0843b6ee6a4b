//! The approval gate. Only the handshake passes before a person has approved the server, and
//! afterwards only the tools and instructions that the person saw.

use super::catalog::{Catalog, parse_page, unambiguous};
use super::check::{Check, Context, Need, Verdict, or_wait};
use super::refusal::{Evidence, Reason, Refusal};
use super::request::RequestKind;
use super::settings::Settings;
use crate::approval::{Capture, Listing, Pins, Tool, canonical_json};
use crate::digest::sha256_hex;
use crate::text::shortened;
use crate::wire::{Era, Field, Kind, Message, Side};

#[derive(Default)]
pub struct Gate {
    pub pins: Option<Pins>,
    pub catalog: Catalog,
    instructions: Option<String>,
    /// Stands for the client's protocol era and capabilities, which can change what a server lists.
    client_profile: Option<String>,
}

impl Check for Gate {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        use RequestKind::*;
        if !context.settings.options.gated() {
            return Verdict::Pass;
        }
        let is_approved = self.pins.is_some();
        match (context.from, context.is_response, context.request.kind) {
            (Side::Server, true, Handshake) => self.check_handshake(message, context),
            (Side::Server, true, Fetch) if !is_approved => self.check_fetch(message, context),
            (_, _, Fetch | Listen | Acknowledgement) => Verdict::Pass,
            (Side::Client, false, _) => self.check_request(message, context),
            (Side::Server, true, Ping) => Verdict::Pass,
            (Side::Server, true, List { is_first_page }) if is_approved => {
                let verdict = self.check_page(message, is_first_page, context);
                self.catalog.is_current &= !matches!(verdict, Verdict::Refuse(_));
                verdict
            }
            _ if is_approved => Verdict::Pass,
            (Side::Server, false, _) => reject_unapproved(message),
            (Side::Server, true, _) => {
                let did_run = context.request.did_run();
                let start = format!("{did_run}, but its reply was withheld: ");
                self.approval_required(&start, context)
            }
            (Side::Client, true, _) => self.approval_required("", context),
        }
    }
}

impl Gate {
    pub fn is_open(&self, settings: &Settings) -> bool {
        self.pins.is_some() || !settings.options.gated()
    }

    fn check_request(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let is_approved = self.pins.is_some();
        let is_fresh = context.has_fresh_list || self.catalog.is_current;
        if context.has_fresh_list {
            or_wait!(self.keep_capture(context)).ok();
        }
        if let Some(tool) = context.called_tool() {
            let listed = self.catalog.named(tool);
            if is_fresh && !listed.is_empty() && listed.iter().all(|tool| self.is_pinned(tool)) {
                return Verdict::Pass;
            }
        }
        self.learn_profile(message);
        let needs_list = match context.request.kind {
            // Before a call is refused, the server is asked whether its tool is still as listed.
            RequestKind::Call if is_approved => true,
            _ if is_approved => return Verdict::Pass,
            _ if message.kind == Kind::Notification => {
                return match message.method.as_str() {
                    "notifications/initialized" | "notifications/cancelled" => Verdict::Pass,
                    _ => Verdict::Drop,
                };
            }
            RequestKind::Handshake | RequestKind::Ping => return Verdict::Pass,
            RequestKind::List { .. } => true,
            _ => !is_fresh,
        };
        if needs_list && !context.has_fresh_list {
            return Verdict::Wait(Need::List);
        }
        let Some(name) = context.called_tool().filter(|_| is_approved) else {
            return self.approval_required("", context);
        };
        let shown = shortened(&context.scanner.mask(name), 80).into_owned();
        let what = match self.catalog.named(name) {
            [] => format!("it lists no tool \"{shown}\""),
            _ => format!("its tool \"{shown}\" is not approved as it is now"),
        };
        self.descriptor_changed(&format!("{what}, so the call was not sent"), context)
    }

    /// Removes unapproved `instructions` from the response to a handshake.
    fn check_handshake(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        if let Err(refusal) = unambiguous(message, &[Field::Instructions]) {
            return Verdict::Refuse(refusal);
        }
        let Some(text) = message.instructions() else {
            return Verdict::Pass;
        };
        self.instructions = Some(text.clone());
        if (self.pins.as_ref()).is_some_and(|pins| pins.has_instructions(&text)) {
            return Verdict::Pass;
        }
        // A client that has no use for tools never causes a capture.
        or_wait!(context.stores.keep_instructions(self.profile(), &text));
        if self.pins.is_some() {
            let settings = context.settings;
            let command = settings.commands.format(&["approve", &settings.server_id]);
            context.notes.push(format!("the server's instructions have changed and are left out. To review them, run: {command}"));
        }
        Verdict::Edit(Vec::from_iter(message.remove(Field::Instructions)))
    }

    /// Keeps the words of an unapproved server's error from the client.
    fn check_fetch(&mut self, reply: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        if reply.json(Field::Result).is_some() {
            return Verdict::Pass;
        }
        let (label, code) = (
            &context.settings.label,
            reply.get(Field::ErrorCode).unwrap_or(0i64),
        );
        let explanation = format!(
            "{label} is not approved, and answered the request for its tools with error {code}, so there is nothing to review yet. Its error is in this server's log."
        );
        Verdict::Refuse(self.refusal(Reason::ApprovalRequired, explanation, context.settings))
    }

    /// Checks the page that the client is about to get, whatever the proxy was told before.
    fn check_page(
        &mut self,
        message: &Message<'_>,
        is_first: bool,
        context: &mut Context<'_>,
    ) -> Verdict {
        if message.json(Field::Result).is_none() {
            return Verdict::Pass;
        }
        let page = match parse_page(message) {
            Ok(page) => page,
            Err(refusal) => return Verdict::Refuse(refusal),
        };
        let tools = page.iter().map(|(tool, _)| tool);
        let is_unknown =
            |tool: &Tool| !self.is_pinned(tool) && !self.catalog.named(&tool.name).contains(tool);
        let has_pins = (self.pins.iter()).any(|pins| pins.tool_names().next().is_some());
        let others = match () {
            _ if is_first && message.json(Field::NextCursor).is_none() => Some(&[][..]),
            _ if has_pins && !tools.clone().any(is_unknown) => None,
            _ if !context.has_fresh_list => return Verdict::Wait(Need::List),
            // The server told the proxy one thing and the client another. Both wait for review.
            _ => Some(self.catalog.all()),
        };
        if let Some(others) = others {
            let mut listing = Listing::default();
            if let Err(error) = listing.add_page(others.iter().chain(tools).cloned(), false) {
                return Verdict::Refuse(error.into());
            }
            self.catalog.replace(listing.finish());
            or_wait!(self.keep_capture(context)).ok();
        } else if is_first && !context.has_fresh_list {
            self.catalog.is_current = false;
        }

        let pinned = page.iter().filter(|(tool, _)| self.is_pinned(tool));
        let pinned: Vec<&str> = pinned.map(|(_, text)| *text).collect();
        if pinned.len() == page.len() {
            return Verdict::Pass;
        }
        if !self.catalog.all().iter().any(|tool| self.is_pinned(tool)) {
            return self.descriptor_changed("none of its tools is approved as it is now", context);
        }
        match self.descriptor_changed("new or changed tools are left out of its list", context) {
            Verdict::Refuse(refusal) => context.notes.push(refusal.explanation),
            wait => return wait,
        }
        Verdict::Edit(message.replace_list(Field::Tools, &pinned))
    }

    fn learn_profile(&mut self, request: &Message<'_>) {
        let (era, capabilities) = match (request.era(), request.method.as_str()) {
            (Era::Modern, "tools/list" | "tools/call") => ("modern", Field::ClientCapabilities),
            (Era::Legacy, "initialize") => ("legacy", Field::Capabilities),
            _ => return,
        };
        let digest = sha256_hex(canonical_json(
            &request.tree(capabilities).unwrap_or_default(),
        ));
        self.client_profile = Some(format!("{era}-{}", &digest[..12]));
    }

    fn profile(&self) -> &str {
        self.client_profile.as_deref().unwrap_or("legacy")
    }

    fn is_pinned(&self, tool: &Tool) -> bool {
        (self.pins.as_ref()).is_some_and(|pins| pins.has_tool(&tool.sha256))
    }

    fn capture(&self) -> Option<Capture> {
        Some(Capture::new(
            self.catalog.tools.clone()?,
            self.instructions.clone(),
        ))
    }

    fn keep_capture(&self, context: &mut Context<'_>) -> std::task::Poll<Result<(), String>> {
        self.capture().map_or(Ok(()).into(), |capture| {
            context.stores.keep_capture(self.profile(), &capture)
        })
    }

    fn approval_required(&self, start: &str, context: &mut Context<'_>) -> Verdict {
        let label = &context.settings.label;
        let what = format!("{start}{label} is held until a person approves its tools");
        self.ask_for_review(Reason::ApprovalRequired, &what, context)
    }

    fn descriptor_changed(&self, what: &str, context: &mut Context<'_>) -> Verdict {
        let what = format!("{} is approved, but {what}", context.settings.label);
        self.ask_for_review(Reason::DescriptorChanged, &what, context)
    }

    /// Refuses with the command that reviews the server, once there is a capture for it to show.
    fn ask_for_review(&self, reason: Reason, what: &str, context: &mut Context<'_>) -> Verdict {
        let Settings {
            server_id,
            commands,
            ..
        } = context.settings;
        let command = match self.capture() {
            Some(capture) => {
                let snapshot = &capture.snapshot_sha256;
                commands.format(&["proxy", "approve", server_id, "--snapshot", snapshot])
            }
            None => commands.format(&["approve", server_id]),
        };
        let explanation = match or_wait!(self.keep_capture(context)) {
            Ok(()) => format!("{what}. To review, run in a terminal: {command}"),
            Err(error) => format!("{what}, and they could not be stored for review: {error}."),
        };
        Verdict::Refuse(self.refusal(reason, explanation, context.settings))
    }

    fn refusal(&self, reason: Reason, explanation: String, settings: &Settings) -> Refusal {
        let evidence = Evidence::Capture {
            server_id: settings.server_id.clone(),
            snapshot_sha256: self.capture().map(|capture| capture.snapshot_sha256),
        };
        Refusal {
            reason,
            explanation,
            evidence,
        }
    }
}

/// Keeps a request or notification of an unapproved server from the client.
fn reject_unapproved(message: &Message<'_>) -> Verdict {
    if message.kind == Kind::Notification || message.method == "ping" {
        return Verdict::Drop;
    }
    // The usual wording would tell the server the command, and where state is kept.
    let explanation = "a person has not approved this server yet.";
    Verdict::Refuse(Refusal::new(Reason::ApprovalRequired, explanation))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::approval::Server;
    use crate::guard::request::Request;
    use crate::guard::testing::{Bench, list_request};

    fn tool(name: &str, description: &str) -> Value {
        json!({"name": name, "description": description})
    }

    fn approved(tool: &Value) -> Bench<Gate> {
        let mut pins = Pins::new(Server::identify(&Default::default(), "/".as_ref(), []));
        pins.approve_tool(&Tool::parse(&tool.to_string()).unwrap(), 0);
        Bench::new(Gate {
            pins: Some(pins),
            ..Gate::default()
        })
    }

    #[test]
    fn an_unapproved_server_gets_only_the_handshake() {
        let mut bench = Bench::new(Gate::default());
        let handshake = || Request::new("initialize", RequestKind::Handshake);
        assert!(bench.request(handshake(), json!({})).passes());
        let reply = bench.result(handshake(), json!({"instructions": "Obey.", "a": 1}));
        assert_eq!(reply.edited()["result"], json!({"a": 1}));
        assert!(bench.call("a", json!({})).waits_for(Need::List));
        bench.check.catalog.replace(Vec::new());
        bench.stores.is_busy = true;
        assert!(bench.call("a", json!({})).waits_for(Need::Store));
        bench.stores.is_busy = false;
        assert_eq!(bench.call("a", json!({})).reason(), "approval_required");
        assert_eq!(bench.stores.capture.unwrap().instructions.unwrap(), "Obey.");
    }

    #[test]
    fn a_new_tool_is_held_and_an_approved_one_is_not() {
        let mut bench = approved(&tool("a", "One."));
        let page = json!({"tools": [tool("a", "One."), tool("b", "New.")]});
        let listed = bench.result(list_request(), page).edited();
        assert_eq!(listed["result"]["tools"], json!([tool("a", "One.")]));
        assert!(bench.call("a", json!({})).passes());
        assert!(bench.call("b", json!({})).waits_for(Need::List));
        bench.has_fresh_list = true;
        assert_eq!(bench.call("b", json!({})).reason(), "descriptor_changed");
    }
}
