//! A row as it is read back, and what it says happened.

use jiff::Timestamp;
use serde::Deserialize;

use super::event::Kind;

/// The part of a row that tables, totals and filters use.
#[derive(Debug, Deserialize)]
pub(crate) struct Row {
    #[serde(deserialize_with = "time")]
    pub time: Timestamp,
    pub(super) kind: Kind,
    #[serde(default)]
    pub(super) server: String,
    #[serde(default)]
    pub(super) server_id: String,
    #[serde(default)]
    pub(super) slug: String,
    #[serde(default)]
    pub(super) method: String,
    #[serde(default)]
    pub tool: String,
    #[serde(default)]
    decision: Word,
    #[serde(default)]
    mode: Word,
    #[serde(default)]
    pub(super) result: Option<Word>,
    #[serde(default)]
    pub reason_code: String,
    #[serde(default)]
    other_reasons: Vec<String>,
    #[serde(default)]
    pub rule_ids: Vec<String>,
    #[serde(default)]
    policy_digest: Word,
    #[serde(default)]
    pub(super) request_id: String,
    /// How many equal events the row stands for, if it is a counted row.
    pub count: Option<u32>,
    #[serde(default)]
    pub(super) client: String,
    #[serde(default)]
    pub(super) project: String,
    /// How a call ended. Joining copies this and the next two to the call from its `result` row.
    #[serde(rename = "outcome")]
    pub ending: Option<String>,
    pub(super) error_code: Option<i32>,
    pub duration_ms: Option<u64>,
    /// The stored line, if the reader was asked to keep it.
    #[serde(skip)]
    pub text: String,
    /// For a call, the row that says that its result was withheld or masked.
    #[serde(skip)]
    pub(super) answer: Option<Box<Row>>,
}

/// The values that a reader looks for in the short fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Word {
    Deny,
    Enforce,
    Masked,
    None,
    #[default]
    #[serde(other)]
    Other,
}

/// What really happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Passed,
    /// A denial was only logged.
    WouldDeny,
    Denied,
    /// A tool ran, and the client did not get its result.
    Withheld,
    /// The server ended before it answered a call, which may have run.
    Unanswered,
    Masked,
    /// The row is the `result` of a call that was shown earlier.
    Ended,
    Held,
    /// Text was accepted as it was first seen after an upgrade.
    Recorded,
    Approved,
    Revoked,
    Allowance,
    Paused,
    Resumed,
    Repaired,
    /// The row is of a kind that a later version writes.
    Unknown,
}

impl Row {
    pub fn parse(line: &str) -> Option<Row> {
        serde_json::from_str(line).ok()
    }

    pub fn outcome(&self) -> Outcome {
        match self.kind {
            Kind::Call | Kind::Refusal => self.traffic_outcome(),
            Kind::Result => Outcome::Ended,
            Kind::Hold => Outcome::Held,
            Kind::FirstSight => Outcome::Recorded,
            Kind::Approval => Outcome::Approved,
            Kind::Revocation => Outcome::Revoked,
            Kind::Allowance => Outcome::Allowance,
            Kind::Pause => Outcome::Paused,
            Kind::Resume => Outcome::Resumed,
            Kind::Repair => Outcome::Repaired,
            _ => Outcome::Unknown,
        }
    }

    fn traffic_outcome(&self) -> Outcome {
        match (&self.answer, self.decision, self.mode) {
            (Some(answer), ..) => answer.outcome(),
            _ if self.result == Some(Word::Masked) => Outcome::Masked,
            _ if self.is_result() && self.reason_code == "upstream_closed" => Outcome::Unanswered,
            (_, Word::Deny, Word::Enforce) if self.is_result() => Outcome::Withheld,
            (_, Word::Deny, Word::Enforce) => Outcome::Denied,
            (_, Word::Deny, _) => Outcome::WouldDeny,
            _ => Outcome::Passed,
        }
    }

    /// Every reason for the outcome: those of the call, and then those of its result.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        let is_passed = self.is_call() && self.decision != Word::Deny;
        let own = match is_passed && self.policy_digest == Word::None {
            true => "no_policy",
            false => &self.reason_code,
        };
        let own = (!is_passed || self.answer.is_none()).then_some(own);
        let answer = self.answer.iter().flat_map(|answer| {
            [&answer.reason_code]
                .into_iter()
                .chain(&answer.other_reasons)
        });
        own.into_iter()
            .chain(self.other_reasons.iter().chain(answer).map(String::as_str))
    }

    /// The server's name or, if it has none, the start of its id.
    pub fn server(&self) -> &str {
        let short_id = self.server_id.get(..8).unwrap_or(&self.server_id);
        let mut names = [&*self.server, &*self.slug].into_iter();
        names.find(|name| !name.is_empty()).unwrap_or(short_id)
    }

    /// The tool or, for a message about none, the method.
    pub fn subject(&self) -> &str {
        if self.tool.is_empty() {
            &self.method
        } else {
            &self.tool
        }
    }

    pub fn is_call(&self) -> bool {
        self.kind == Kind::Call
    }

    /// Whether the row is about a message, and not about an approval or the log itself.
    pub fn is_traffic(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::Refusal)
    }

    /// Whether the row is about the result of a tool call.
    pub fn is_result(&self) -> bool {
        let is_answer = self.result.is_some() || self.method == "tools/call";
        self.kind == Kind::Refusal && is_answer && !self.tool.is_empty()
    }

    /// Whether something was kept back, wholly or in part, or would have been.
    pub fn is_denied(&self) -> bool {
        use Outcome::{Denied, Held, Masked, Withheld, WouldDeny};
        matches!(
            self.outcome(),
            WouldDeny | Denied | Withheld | Masked | Held
        )
    }

    /// Whether the row counts as a receipt. A `result` row is part of its call's receipt.
    pub(super) fn is_receipt(&self) -> bool {
        !self.is_signature() && self.kind != Kind::Result
    }

    /// The stored line, with the outcome and the duration that were joined to a call.
    pub fn json(&self) -> String {
        let joined = self.ending.as_ref().zip(self.duration_ms);
        match (joined, self.text.rfind(r#","seq":"#)) {
            (Some((ending, duration)), Some(at)) if !self.text.contains(r#","duration_ms":"#) => {
                let (row, chain) = self.text.split_at(at);
                let ending = serde_json::json!(ending);
                let code = (self.error_code).map(|code| format!(r#","error_code":{code}"#));
                let code = code.unwrap_or_default();
                format!(r#"{row},"outcome":{ending}{code},"duration_ms":{duration}{chain}"#)
            }
            _ => self.text.clone(),
        }
    }

    /// Whether the row is there only to sign the chain.
    pub(super) fn is_signature(&self) -> bool {
        matches!(self.kind, Kind::Start | Kind::Checkpoint | Kind::End)
    }
}

fn time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    <&str>::deserialize(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}
