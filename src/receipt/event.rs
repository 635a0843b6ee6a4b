//! An event, and the two forms in which it is logged: a receipt's row and protect-mcp's line on
//! stderr. Both are written for every call, so they are built by hand, without allocating.

use std::io::Write;
use std::ops::Deref;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::Deserialize;

use crate::text::is_hidden;

/// The kinds of row. `Withheld` and `Masked` are stored as `refusal` with a `result`, and read back so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// A tool call, allowed or not.
    #[default]
    Call,
    /// How a call that was passed on has ended. It has the call's `request_id`.
    Result,
    /// Any other message that was refused, withheld or dropped.
    Refusal,
    /// The answer to a call that ran, kept from the client. It has the call's `request_id`.
    Withheld,
    /// A message that was delivered with its credentials masked. If it answers a call, it has
    /// the call's `request_id`.
    Masked,
    /// A tool or other item that is held until a person approves its change.
    Hold,
    /// Text that an older approval did not cover, accepted as it was first seen.
    FirstSight,
    Approval,
    Revocation,
    Allowance,
    Pause,
    Resume,
    /// The index was rebuilt.
    Repair,
    /// These three rows only sign the chain.
    Start,
    Checkpoint,
    End,
    /// A kind that a later version writes.
    #[serde(other)]
    Unknown,
}

/// How a tool call ended: a row's `outcome`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Ok,
    /// The result has `isError`.
    ToolError,
    /// The answer is a JSON-RPC error, with this code.
    Error(Option<i32>),
    /// The server asked for more input, with which the client repeats the call.
    InputRequired,
    Cancelled,
    /// The call never reached the tool.
    Denied,
    /// The tool ran, and the client did not get its result.
    Withheld,
    Unanswered,
}

/// One decision. Names must be masked and shortened already; values never belong here.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Event<'a> {
    pub time_ms: u64,
    pub kind: Kind,
    pub server_id: &'a str,
    /// The server's `--name`.
    pub server: Option<&'a str>,
    pub slug: Option<&'a str>,
    pub method: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub allowed: bool,
    /// Whether the mode is `enforce` rather than `observe`.
    pub enforced: bool,
    pub reason: &'a str,
    /// Further denials of the same message, which arise when the first is only observed.
    pub other_reasons: &'a [&'a str],
    pub rule_ids: &'a [String],
    pub policy_digest: &'a str,
    pub request_id: &'a str,
    pub rate_limit_remaining: Option<u64>,
    pub require: Option<&'a str>,
    pub snapshot: Option<&'a str>,
    pub client: Option<&'a str>,
    pub project: Option<&'a str>,
    pub conversation: Option<&'a str>,
    pub outcome: Option<Ending>,
    pub duration_ms: Option<u64>,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Kind::Call => "call",
            Kind::Result => "result",
            Kind::Refusal | Kind::Withheld | Kind::Masked => "refusal",
            Kind::Hold => "hold",
            Kind::FirstSight => "first_sight",
            Kind::Approval => "approval",
            Kind::Revocation => "revocation",
            Kind::Allowance => "allowance",
            Kind::Pause => "pause",
            Kind::Resume => "resume",
            Kind::Repair => "repair",
            Kind::Start => "start",
            Kind::Checkpoint => "checkpoint",
            Kind::End => "end",
            Kind::Unknown => "unknown",
        }
    }
}

impl Ending {
    fn word(self) -> &'static str {
        match self {
            Ending::Ok => "ok",
            Ending::ToolError => "tool_error",
            Ending::Error(_) => "error",
            Ending::InputRequired => "input_required",
            Ending::Cancelled => "cancelled",
            Ending::Denied => "denied",
            Ending::Withheld => "withheld",
            Ending::Unanswered => "unanswered",
        }
    }
}

/// Ties together a call's line on stderr, its row and the row of its result. It looks like the
/// start of a UUID, as protect-mcp's does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RequestId([u8; 12]);

impl Deref for RequestId {
    type Target = str;

    fn deref(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

pub(crate) fn new_request_id() -> RequestId {
    let bits = fastrand::u64(..);
    RequestId(std::array::from_fn(|place| match place {
        8 => b'-',
        _ => b"0123456789abcdef"[(bits >> (4 * place)) as usize & 15],
    }))
}

/// Appends the whole `[PROTECT_MCP]` line, with its keys in protect-mcp's order.
pub(crate) fn write_decision_line(event: &Event<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(br#"[PROTECT_MCP] {"v":1"#);
    let mut line = Members(out);
    line.text(
        "tool",
        event
            .tool
            .filter(|tool| !tool.is_empty())
            .unwrap_or("unknown"),
    );
    line.word("decision", event.decision());
    line.text("reason_code", event.reason);
    line.text("policy_digest", event.policy_digest());
    line.text("request_id", event.request_id);
    line.number("timestamp", event.time_ms);
    line.word("mode", event.mode());
    event.write_limits(&mut line);
    out.extend_from_slice(b"}\n");
}

impl Event<'_> {
    /// Writes a row up to the members that chain it.
    pub(super) fn write_row(&self, out: &mut Vec<u8>) {
        let mut row = Members::row(out, self.time_ms, self.kind);
        row.optional("server", self.server);
        row.text("server_id", self.server_id);
        row.optional("slug", self.slug);
        // The method of a call is always `tools/call`.
        row.optional("method", self.method.filter(|_| self.kind != Kind::Call));
        row.optional("tool", self.tool);
        if self.kind != Kind::Result {
            self.write_decision(&mut row);
        }
        row.optional(
            "request_id",
            Some(self.request_id).filter(|id| !id.is_empty()),
        );
        row.optional("snapshot_sha256", self.snapshot);
        self.write_limits(&mut row);
        row.optional("outcome", self.outcome.map(Ending::word));
        if let Some(Ending::Error(Some(code))) = self.outcome {
            row.number("error_code", code);
        }
        if let Some(duration) = self.duration_ms {
            row.number("duration_ms", duration);
        }
        row.optional("client", self.client);
        row.optional("project", self.project);
        row.optional("conversation", self.conversation);
    }

    fn write_decision(&self, row: &mut Members<'_>) {
        row.word("decision", self.decision());
        row.word("mode", self.mode());
        row.text("reason_code", self.reason);
        if !self.other_reasons.is_empty() {
            row.list("other_reasons", self.other_reasons);
        }
        match self.kind {
            Kind::Withheld => row.word("result", "withheld"),
            Kind::Masked => row.word("result", "masked"),
            _ => {}
        }
        row.list("rule_ids", self.rule_ids);
        row.text("policy_digest", self.policy_digest());
    }

    fn write_limits(&self, members: &mut Members<'_>) {
        if let Some(remaining) = self.rate_limit_remaining {
            members.number("rate_limit_remaining", remaining);
        }
        members.optional("require", self.require);
    }

    fn decision(&self) -> &'static str {
        if self.allowed { "allow" } else { "deny" }
    }

    fn mode(&self) -> &'static str {
        if self.enforced { "enforce" } else { "observe" }
    }

    fn policy_digest(&self) -> &str {
        if self.policy_digest.is_empty() {
            "none"
        } else {
            self.policy_digest
        }
    }
}

/// Adds members to a JSON object that has one already.
pub(super) struct Members<'a>(pub &'a mut Vec<u8>);

impl<'a> Members<'a> {
    /// The size of a row up to the end of its time. Rows sort by these bytes as they do by time.
    pub const TIME_PREFIX: usize = r#"{"time":"2000-01-01T00:00:00.000Z"#.len();

    /// Starts a row.
    pub fn row(out: &'a mut Vec<u8>, time_ms: u64, kind: Kind) -> Members<'a> {
        Members::write_time(out, time_ms);
        out.push(b'"');
        let mut row = Members(out);
        row.word("kind", kind.word());
        row
    }

    /// Writes the first [`Members::TIME_PREFIX`] bytes of a row.
    pub fn write_time(out: &mut Vec<u8>, time_ms: u64) {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        out.extend_from_slice(br#"{"time":""#);
        // Writing to a vector cannot fail.
        let _ = PRINTER.print_timestamp(&timestamp(time_ms), &mut *out);
    }

    #[inline(always)]
    pub fn number(&mut self, key: &'static str, number: impl itoa::Integer) {
        self.key(key);
        self.0
            .extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }

    #[inline(always)]
    pub fn text(&mut self, key: &'static str, text: &str) {
        self.key(key);
        self.string(text);
    }

    #[inline(always)]
    pub fn optional(&mut self, key: &'static str, text: Option<&str>) {
        if let Some(text) = text {
            self.text(key, text);
        }
    }

    /// A string of ours, which needs no escapes.
    #[inline(always)]
    fn word(&mut self, key: &'static str, word: &'static str) {
        self.key(key);
        self.0.push(b'"');
        self.0.extend_from_slice(word.as_bytes());
        self.0.push(b'"');
    }

    fn list(&mut self, key: &'static str, texts: &[impl AsRef<str>]) {
        self.key(key);
        self.0.push(b'[');
        for (index, text) in texts.iter().enumerate() {
            self.0.extend((index > 0).then_some(b','));
            self.string(text.as_ref());
        }
        self.0.push(b']');
    }

    #[inline(always)]
    fn key(&mut self, key: &'static str) {
        self.0.extend_from_slice(b",\"");
        self.0.extend_from_slice(key.as_bytes());
        self.0.extend_from_slice(b"\":");
    }

    /// Hidden characters are escaped too, since people read these lines in terminals.
    fn string(&mut self, text: &str) {
        let is_plain = |byte: u8| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\');
        self.0.push(b'"');
        // Without an early exit the compiler checks many bytes at a time.
        if text
            .bytes()
            .fold(true, |plain, byte| plain & is_plain(byte))
        {
            self.0.extend_from_slice(text.as_bytes());
        } else {
            for c in text.chars() {
                let _ = match c {
                    '"' | '\\' => write!(self.0, "\\{c}"),
                    _ if is_hidden(c) => (c.encode_utf16(&mut [0; 2]).iter())
                        .try_for_each(|unit| write!(self.0, "\\u{unit:04x}")),
                    _ => write!(self.0, "{c}"),
                };
            }
        }
        self.0.push(b'"');
    }
}

pub(super) fn timestamp(time_ms: u64) -> Timestamp {
    let time = i64::try_from(time_ms).ok();
    time.and_then(|ms| Timestamp::from_millisecond(ms).ok())
        .unwrap_or(Timestamp::MAX)
}
