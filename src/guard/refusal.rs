//! Why a message was not passed on, and the JSON-RPC error that says so.

use serde::Serialize;

use crate::approval::{ItemKind, ListingError};
use crate::policy::Denial;
use crate::text::visible;
use crate::wire::{Era, ParseError, Scan, Side, error_line};

/// The most rule ids and findings that one refusal lists.
pub const MAX_LISTED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    ApprovalRequired,
    DescriptorChanged,
    ProhibitedSecret,
    ProhibitedContent,
    /// A placeholder was on its way to the server.
    MaskedValue,
    /// A built-in tool was to touch the state root.
    ProtectedPath,
    ConfirmationRequired,
    /// With the name of the limit.
    OverBudget(&'static str),
    MalformedClient,
    MalformedUpstream,
    /// The server ended before it answered.
    UpstreamClosed,
    ReceiptIoError,
    StateIoError,
    /// With the policy's own reason code.
    Policy(&'static str),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: Reason,
    /// What happened and what to do, for a person.
    pub explanation: String,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default)]
pub enum Evidence {
    #[default]
    None,
    Capture {
        server_id: String,
        snapshot_sha256: Option<String>,
    },
    Findings {
        scan: Box<Scan>,
        rule_ids: Vec<String>,
        findings: Vec<Finding>,
    },
    Confirmation {
        confirmation_id: String,
    },
    Policy {
        rule_ids: Vec<String>,
        data: Option<serde_json::Value>,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule_id: String,
    pub path: String,
    pub fingerprint: String,
    /// The kind of credential, in words.
    pub kind: String,
    /// The variable or key beside it.
    pub name: Option<String>,
    pub line: Option<usize>,
    /// The file that the call named.
    pub file: Option<String>,
}

#[derive(Serialize)]
struct Data<'a> {
    reason_code: String,
    rule: &'static str,
    budget: Option<&'static str>,
    accepted: bool,
    status: &'static str,
    inspection_complete: bool,
    inspected_utf8_bytes: usize,
    observed_content_bytes: usize,
    elapsed_ms: u64,
    rule_ids: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    server_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snapshot_sha256: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confirmation_id: Option<&'a str>,
    findings: &'a [Finding],
}

impl Reason {
    /// The reason as logs and receipts spell it. The wire has it in capitals.
    pub fn code(self) -> &'static str {
        match self {
            Reason::ApprovalRequired => "approval_required",
            Reason::DescriptorChanged => "descriptor_changed",
            Reason::ProhibitedSecret => "prohibited_secret",
            Reason::ProhibitedContent => "prohibited_content",
            Reason::MaskedValue => "masked_value",
            Reason::ProtectedPath => "protected_path",
            Reason::ConfirmationRequired => "confirmation_required",
            Reason::OverBudget(_) => "over_budget",
            Reason::MalformedClient => "malformed_client",
            Reason::MalformedUpstream => "malformed_upstream",
            Reason::UpstreamClosed => "upstream_closed",
            Reason::ReceiptIoError => "receipt_io_error",
            Reason::StateIoError => "state_io_error",
            Reason::Policy(code) => code,
        }
    }

    fn rule(self) -> &'static str {
        match self {
            Reason::ProhibitedSecret | Reason::ProhibitedContent | Reason::MaskedValue => "S2",
            Reason::OverBudget(_)
            | Reason::ProtectedPath
            | Reason::UpstreamClosed
            | Reason::ReceiptIoError
            | Reason::StateIoError
            | Reason::Policy(_) => "S3",
            Reason::ApprovalRequired | Reason::DescriptorChanged | Reason::ConfirmationRequired => {
                "S4"
            }
            Reason::MalformedClient | Reason::MalformedUpstream => "S5",
        }
    }

    pub fn malformed(from: Side) -> Reason {
        match from {
            Side::Client => Reason::MalformedClient,
            Side::Server => Reason::MalformedUpstream,
        }
    }

    pub fn of_error(error: ParseError, from: Side) -> Reason {
        match error {
            ParseError::TooLarge(_) => Reason::OverBudget("frame"),
            ParseError::TooDeep => Reason::OverBudget("depth"),

            _ => Reason::malformed(from),
        }
    }
}

impl Refusal {
    pub fn new(reason: Reason, explanation: impl Into<String>) -> Refusal {
        Refusal {
            reason,
            explanation: explanation.into(),
            evidence: Evidence::None,
        }
    }

    /// Refuses a request or a notification that could not be parsed.
    pub fn unreadable(error: ParseError, from: Side) -> Refusal {
        let explanation = format!("a message from the {from} was not passed on because {error}.");
        Refusal::new(Reason::of_error(error, from), explanation)
    }

    /// Refuses a list of `kind` that is malformed or past a limit.
    pub fn of_list(kind: ItemKind, error: ListingError) -> Refusal {
        let reason = match error {
            ListingError::Malformed => Reason::MalformedUpstream,
            ListingError::TooManyItems => Reason::OverBudget("tools"),
            ListingError::TooManyPages => Reason::OverBudget("pages"),
            ListingError::TooManyParts => Reason::OverBudget("nodes"),
            ListingError::TooLarge => Reason::OverBudget("content"),
        };
        let noun = kind.noun();
        Refusal::new(
            reason,
            format!("the server's {noun} list {error}, so its {noun}s cannot be checked."),
        )
    }

    pub fn rule_ids(&self) -> &[String] {
        match &self.evidence {
            Evidence::Findings { rule_ids, .. } | Evidence::Policy { rule_ids, .. } => rule_ids,
            _ => &[],
        }
    }

    /// The fingerprint of each value that it lists.
    pub fn fingerprints(&self) -> Vec<String> {
        match &self.evidence {
            Evidence::Findings { findings, .. } => findings
                .iter()
                .map(|found| found.fingerprint.clone())
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The same refusal, with `what` in the place of all that comes before its "because".
    pub fn saying(self, what: &str) -> Refusal {
        let cause = self
            .explanation
            .find(" because ")
            .map_or("", |at| &self.explanation[at..]);
        Refusal {
            explanation: format!("{what}{cause}"),
            ..self
        }
    }

    pub fn snapshot(&self) -> Option<&str> {
        match &self.evidence {
            Evidence::Capture {
                snapshot_sha256, ..
            } => snapshot_sha256.as_deref(),
            _ => None,
        }
    }

    /// The one line that most clients show.
    pub fn message(&self) -> String {
        format!(
            "SUNGLASSES_WITHHELD {}: {}",
            self.reason.code().to_ascii_uppercase(),
            visible(&self.explanation)
        )
    }

    /// The error response to the request whose id is spelled `id`.
    pub fn to_line(&self, id: &[u8], era: Era) -> Vec<u8> {
        // A policy's denial has protect-mcp's form.
        if let Evidence::Policy { data, .. } = &self.evidence {
            return error_line(id, -32600, &self.explanation, data.as_ref());
        }
        // Protocol version 2026-07-28 reserves the range that -32070 is in.
        let code = if era == Era::Legacy { -32070 } else { -31070 };
        error_line(id, code, &self.message(), Some(&self.data()))
    }

    /// The `data` member of that error.
    pub fn data(&self) -> impl Serialize {
        let (scan, findings) = match &self.evidence {
            Evidence::Findings { scan, findings, .. } => (Some(scan), findings.as_slice()),
            _ => (None, &[][..]),
        };
        Data {
            reason_code: self.reason.code().to_ascii_uppercase(),
            rule: self.reason.rule(),
            budget: if let Reason::OverBudget(budget) = self.reason {
                Some(budget)
            } else {
                None
            },
            accepted: scan.is_some(),
            status: if scan.is_some() {
                "complete"
            } else {
                "not_run"
            },
            inspection_complete: scan.is_some(),
            inspected_utf8_bytes: scan.map_or(0, |scan| scan.inspected_bytes),
            observed_content_bytes: scan.map_or(0, |scan| scan.content_bytes),
            elapsed_ms: scan.map_or(0, |scan| scan.elapsed_ms),
            rule_ids: self.rule_ids(),
            server_id: if let Evidence::Capture { server_id, .. } = &self.evidence {
                Some(server_id)
            } else {
                None
            },
            snapshot_sha256: self.snapshot(),
            confirmation_id: match &self.evidence {
                Evidence::Confirmation { confirmation_id } => Some(confirmation_id),
                _ => None,
            },
            findings,
        }
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Refusal {
        Refusal {
            reason: Reason::Policy(denial.reason),
            explanation: denial.message,
            evidence: Evidence::Policy {
                rule_ids: Vec::from_iter(denial.rule_id),
                data: denial.data,
            },
        }
    }
}
