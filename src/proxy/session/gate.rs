//! The approval stage: nothing before a person's yes, and afterwards only what they saw.

use std::collections::BTreeSet;

use super::memory::Purpose;
use super::walk::{Failure, Walk, Walked};
use super::{Books, Outputs, Session, Settings, Stage, send};
use crate::approval::{Capture, Listing, Pins, Tool, canonical_json};
use crate::digest::sha256_hex;
use crate::proxy::refusal::{Evidence, Reason, Refusal, response_line};
use crate::wire::Side;
use crate::wire::{Era, Field, Kind, Message, ParseError};

/// The lists whose changes a client can be told of.
pub const LISTS: [&str; 3] = ["tools", "prompts", "resources"];

/// A reply to pass as it arrived (`None`), to pass in an edited form, or to refuse.
pub type Answer = Result<Option<Vec<u8>>, Refusal>;

#[derive(Default)]
pub struct Gate {
    pub is_on: bool,
    pins: Option<Pins>,
    /// What the server last said that it offers.
    catalog: Option<Capture>,
    /// Whether the catalog can be relied on without asking again.
    is_current: bool,
    /// Why the catalog could not be stored for review.
    unstored: Option<String>,
    instructions: Option<String>,
    /// Stands for the client's era and capabilities, which can change what a server lists.
    view: String,
    /// The `_meta` of the client's last list request, for a walk that one of its pages sets off.
    pub era_meta: Option<String>,
    pub walk: Option<Walk>,
    /// What was refused for want of approval, and should be asked for again once there is one.
    missed_lists: BTreeSet<&'static str>,
    pub missed_roots: bool,
}

impl Gate {
    pub fn new(is_on: bool) -> Gate {
        Gate {
            is_on,
            view: "legacy".to_owned(),
            ..Gate::default()
        }
    }

    pub fn is_open(&self) -> bool {
        !self.is_on || self.pins.is_some()
    }

    pub fn is_walking(&self) -> bool {
        self.walk.is_some()
    }

    pub fn doubt_catalog(&mut self) {
        self.is_current = false;
        self.walk
            .iter_mut()
            .for_each(|walk| walk.is_outdated = true);
    }

    pub fn learn_view(&mut self, request: &Message<'_>) {
        let (era, capabilities) = match (request.era(), request.method.as_str()) {
            _ if !self.is_on => return,
            (Era::Modern, "tools/list" | "tools/call") => ("modern", Field::ClientCapabilities),
            (Era::Legacy, "initialize") => ("legacy", Field::Capabilities),
            _ => return,
        };
        self.view = format!(
            "{era}-{}",
            &sha256_hex(canonical_json(
                &request.tree(capabilities).unwrap_or_default()
            ))[..12]
        );
        self.era_meta = request.era_meta();
    }

    fn is_pinned(&self, tool: &Tool) -> bool {
        !self.is_on
            || self
                .pins
                .as_ref()
                .is_some_and(|pins| pins.has_tool(&tool.sha256))
    }

    /// The descriptors that the server lists under `name`; one, unless the server misbehaves.
    fn listed(&self, name: &str) -> &[Tool] {
        let tools = self
            .catalog
            .as_ref()
            .map_or(&[][..], |catalog| &catalog.tools);
        let from = &tools[tools.partition_point(|tool| *tool.name < *name)..];
        &from[..from.partition_point(|tool| tool.name == name)]
    }

    fn may_call(&self, name: &str) -> bool {
        let listed = self.listed(name);
        !listed.is_empty() && listed.iter().all(|tool| self.is_pinned(tool))
    }
}

impl<B: Books> Session<B> {
    pub(super) fn refresh_pins(&mut self, out: &mut Outputs<'_>) {
        let Some(pins) = self.gate.is_on.then(|| self.books.changed_pins()).flatten() else {
            return;
        };
        self.gate.pins = pins;
        self.announce("tools", out);
        if self.gate.is_open() {
            std::mem::take(&mut self.gate.missed_lists)
                .into_iter()
                .for_each(|list| self.announce(list, out));
            if std::mem::take(&mut self.gate.missed_roots) {
                send(out, Side::Server, notification("roots", ""));
            }
        }
    }

    /// Tells the client to ask for a list again, in whichever way it listens.
    pub(super) fn announce(&self, list: &str, out: &mut Outputs<'_>) {
        if self.stage == Stage::Initialized {
            send(out, Side::Client, notification(list, ""));
        }
        let listening = self
            .subscriptions
            .iter()
            .filter(|(_, lists)| lists.contains(list));
        for open in listening.filter_map(|(id, _)| self.open[Side::Client as usize].get(id)) {
            let id = String::from_utf8_lossy(&open.spelled_id);
            let params = format!(
                r#","params":{{"_meta":{{"io.modelcontextprotocol/subscriptionId":{id}}}}}"#
            );
            send(out, Side::Client, notification(list, &params));
        }
    }

    /// Hands back a client's message if the gate lets it go on. Otherwise it has been refused, or
    /// waits for a look at the server's tools.
    pub(super) fn pass_gate<'a>(
        &mut self,
        message: Message<'a>,
        purpose: &Purpose,
        walked: Option<&Walked>,
        out: &mut Outputs<'a>,
    ) -> Option<Message<'a>> {
        let gate = &self.gate;
        let needs_walk = match purpose {
            _ if !gate.is_on => return Some(message),
            Purpose::Call { tool, .. } if gate.is_open() => {
                if gate.may_call(tool) && walked.map_or(gate.is_current, Result::is_ok) {
                    return Some(message);
                }
                // Before a refusal it is worth asking whether the tool is still as it was last listed.
                true
            }
            _ if gate.is_open() => return Some(message),
            _ if message.kind == Kind::Notification => {
                let passes = matches!(
                    message.method.as_str(),
                    "notifications/initialized" | "notifications/cancelled"
                );
                return passes.then_some(message);
            }
            _ if purpose.passes_unapproved() => return Some(message),
            Purpose::ListTools { .. } => true,
            _ => !gate.is_current,
        };
        if needs_walk && walked.is_none() {
            let meta = message.era_meta();
            self.gate.learn_view(&message);
            self.park_for_walk(Side::Client, message, meta, out);
            return None;
        }
        let refusal = match (walked, purpose) {
            (Some(Err(Failure::Relay(error))), _) => {
                send(
                    out,
                    Side::Client,
                    response_line(message.spelled_id(), "error", error),
                );
                return None;
            }
            (Some(Err(Failure::Refuse(refusal))), _) => refusal.clone(),
            (_, Purpose::Call { tool, .. }) if self.gate.is_open() => self.tool_held(tool),
            _ => self.approval_required(),
        };
        self.gate.missed_lists.extend(
            LISTS[1..]
                .iter()
                .find(|list| message.method.strip_suffix("/list") == Some(list)),
        );
        self.refuse(Side::Client, &message, &refusal, out);
        None
    }

    /// Leaves instructions out of an opening's answer unless a person has approved that very text.
    pub(super) fn check_opening(&mut self, message: &Message<'_>) -> Answer {
        if !self.gate.is_on {
            return Ok(None);
        }
        unambiguous(message, &[Field::Instructions])?;
        let Some(text) = message.instructions() else {
            return Ok(None);
        };
        let is_pinned = self
            .gate
            .pins
            .as_ref()
            .is_some_and(|pins| pins.has_instructions(&text));
        if !is_pinned {
            // A client that has no use for tools never sets off a capture.
            self.books.keep_instructions(&self.gate.view, &text);
        }
        self.gate.instructions = Some(text);
        if is_pinned {
            return Ok(None);
        }
        if self.gate.is_open() {
            let command = self
                .settings
                .commands
                .format(&["approve", &self.settings.server_id]);
            self.books.note(&format!("the server's instructions have changed and are left out. To review them, run: {command}"));
        }
        Ok(Some(message.without(Field::Instructions)))
    }

    /// Checks the page of tools that the client is about to get, whatever the proxy was told
    /// before. `None` means that the whole list must be seen first.
    pub(super) fn check_page(
        &mut self,
        message: &Message<'_>,
        is_first: bool,
        walked: Option<&Walked>,
    ) -> Option<Answer> {
        let hides = self.settings.options.enforce && self.books.policy().is_some();
        if message.json(Field::Result).is_none() || !(self.gate.is_on || hides) {
            return Some(Ok(None));
        }
        let page = match parse_page(message) {
            Ok(page) => page,
            Err(refusal) => return Some(Err(refusal)),
        };
        if self.gate.is_on {
            let tools = page.iter().map(|(tool, _)| tool);
            let is_whole = is_first && message.json(Field::NextCursor).is_none();
            let is_unknown = |tool: &Tool| {
                !self.gate.is_pinned(tool) && !self.gate.listed(&tool.name).contains(tool)
            };
            let known = match walked {
                _ if is_whole => Some(&[][..]),
                _ if !tools.clone().any(is_unknown) => None,
                None => return None,
                Some(Err(Failure::Refuse(refusal))) => return Some(Err(refusal.clone())),
                // The server told the proxy one thing and the client another. Both wait for review.
                Some(_) => Some(
                    self.gate
                        .catalog
                        .as_ref()
                        .map_or(&[][..], |catalog| &catalog.tools),
                ),
            };
            if let Some(known) = known {
                let mut listing = Listing::default();
                if let Err(error) = listing.add_page(known.iter().chain(tools).cloned(), false) {
                    return Some(Err(error.into()));
                }
                self.adopt(listing.finish());
            } else if is_first && walked.is_none() {
                self.gate.doubt_catalog();
            }
        }
        Some(self.filter_page(message, &page, hides))
    }

    fn filter_page(&mut self, message: &Message<'_>, page: &[(Tool, &str)], hides: bool) -> Answer {
        let gate = &self.gate;
        let pinned: Vec<_> = page
            .iter()
            .filter(|(tool, _)| gate.is_pinned(tool))
            .collect();
        if pinned.len() < page.len() {
            if !gate
                .catalog
                .iter()
                .flat_map(|catalog| &catalog.tools)
                .any(|tool| gate.is_pinned(tool))
            {
                return Err(self.descriptor_changed("none of its tools is approved as it is now"));
            }
            let note = self
                .descriptor_changed("new or changed tools are left out of its list")
                .explanation;
            self.books.note(&note);
        }
        let is_hidden = |tool: &Tool| {
            hides
                && self
                    .books
                    .policy()
                    .is_some_and(|policy| policy.hides(&tool.name))
        };
        let kept: Vec<&str> = pinned
            .iter()
            .filter(|(tool, _)| !is_hidden(tool))
            .map(|(_, text)| *text)
            .collect();
        // A list that we have shortened must not outlive the reason in anyone's cache.
        Ok((kept.len() < page.len()).then(|| {
            let tools = format!("[{}]", kept.join(","));
            message.with_values(&[
                (Field::Tools, &tools),
                (Field::TtlMs, "0"),
                (Field::CacheScope, "\"private\""),
            ])
        }))
    }

    /// Takes `tools`, sorted, as all that the server offers, and stores them for review.
    pub(super) fn adopt(&mut self, tools: Vec<Tool>) {
        let capture = Capture::new(tools, self.gate.instructions.clone());
        if self.gate.catalog.as_ref() != Some(&capture) || self.gate.unstored.is_some() {
            self.gate.unstored = self.books.keep_capture(&self.gate.view, &capture).err();
        }
        (self.gate.catalog, self.gate.is_current) = (Some(capture), true);
    }

    pub(super) fn approval_required(&self) -> Refusal {
        self.review_refusal(
            Reason::ApprovalRequired,
            format!(
                "{} is held until a person approves its tools",
                self.settings.label
            ),
        )
    }

    fn tool_held(&self, name: &str) -> Refusal {
        let shown = self.scanner.mask(name);
        let shown = crate::text::shortened(&shown, 80);
        match self.gate.listed(name) {
            [] => self.descriptor_changed(&format!(
                "it lists no tool \"{shown}\", so the call was not sent"
            )),
            _ => self.descriptor_changed(&format!(
                "its tool \"{shown}\" is not approved as it is now, so the call was not sent"
            )),
        }
    }

    fn descriptor_changed(&self, what: &str) -> Refusal {
        self.review_refusal(
            Reason::DescriptorChanged,
            format!("{} is approved, but {what}", self.settings.label),
        )
    }

    fn review_refusal(&self, reason: Reason, what: String) -> Refusal {
        let Settings {
            server_id,
            commands,
            ..
        } = &self.settings;
        let snapshot_sha256 = self
            .gate
            .catalog
            .as_ref()
            .map(|catalog| catalog.snapshot_sha256.clone());
        let explanation = match (&self.gate.unstored, &snapshot_sha256) {
            (Some(error), _) => {
                format!("{what}, and they could not be stored for review: {error}.")
            }
            (None, Some(snapshot)) => {
                format!(
                    "{what}. To review, run in a terminal: {}",
                    commands.format(&["proxy", "approve", server_id, "--snapshot", snapshot])
                )
            }
            (None, None) => format!(
                "{what}. To review, run in a terminal: {}",
                commands.format(&["approve", server_id])
            ),
        };
        Refusal {
            reason,
            explanation,
            evidence: Evidence::Capture {
                server_id: server_id.clone(),
                snapshot_sha256,
            },
        }
    }
}

/// The tools in a `tools/list` result, each with its text.
pub fn parse_page<'m>(message: &'m Message<'_>) -> Result<Vec<(Tool, &'m str)>, Refusal> {
    unambiguous(message, &[Field::Tools, Field::NextCursor])?;
    Ok(Tool::parse_page(
        message.json(Field::Tools).unwrap_or("[]"),
    )?)
}

fn unambiguous(reply: &Message<'_>, fields: &[Field]) -> Result<(), Refusal> {
    match reply.is_ambiguous_in(fields) {
        true => Err(Refusal::new(
            Reason::MalformedUpstream,
            format!(
                "the server's reply was withheld because {}.",
                ParseError::LetterCase
            ),
        )),
        false => Ok(()),
    }
}

fn notification(list: &str, params: &str) -> Vec<u8> {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":\"notifications/{list}/list_changed\"{params}}}\n")
        .into_bytes()
}
