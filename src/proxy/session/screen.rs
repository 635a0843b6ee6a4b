//! The credential stage: which of a message's hits count, and the refusal that they lead to.

use std::collections::BTreeSet;

use super::memory::{Open, Purpose};
use super::refuse::did_run;
use super::{Books, Decision, Session};
use crate::digest::sha256_hex;
use crate::policy::Direction;
use crate::proxy::refusal::{Evidence, Finding, MAX_LISTED, Reason, Refusal};
use crate::wire::Side;
use crate::wire::{Field, Hit, Message, Scan};

/// Fires beside every known format, so it says least about what was found.
const UMBRELLA_RULE: &str = "GLS-SD-001";

impl<B: Books> Session<B> {
    /// Checks a message that is not a tool call. `answers` is the request, if it is a response.
    pub(super) fn screen(
        &mut self,
        from: Side,
        message: &Message<'_>,
        answers: Option<&Open>,
    ) -> Result<(), Refusal> {
        let tool = answers.and_then(Open::tool);
        match self.find_credentials(from, message, answers, tool) {
            Some(refusal) if self.settings.options.observe => {
                let method = answers.map_or(&message.method, |open| &open.method);
                self.log_denial(
                    &refusal,
                    Decision {
                        method: Some(method),
                        tool,
                        ..Decision::default()
                    },
                );
                Ok(())
            }
            found => found.map_or(Ok(()), Err),
        }
    }

    pub(super) fn find_credentials(
        &mut self,
        from: Side,
        message: &Message<'_>,
        answers: Option<&Open>,
        tool: Option<&str>,
    ) -> Option<Refusal> {
        let Some(scan) = &message.scan else {
            return Some(Refusal::new(
                Reason::malformed(from),
                "the message was not passed on because it was not scanned.",
            ));
        };
        if scan.hits.is_empty() {
            return None;
        }
        let excused = self.excused_fields(from, message, answers);
        let direction = if from == Side::Client {
            Direction::Arguments
        } else {
            Direction::Results
        };
        let exempts = |hit: &&Hit| {
            tool.zip(self.books.policy())
                .is_some_and(|(tool, policy)| policy.exempts(tool, &hit.rule_id, direction))
        };
        // Several rules fire on one value, and to exempt one of them is to exempt the value.
        let exempt: BTreeSet<_> = scan
            .hits
            .iter()
            .filter(exempts)
            .map(|hit| hit.digest)
            .collect();
        let hits: Vec<&Hit> = scan
            .hits
            .iter()
            .filter(|hit| !excused.contains(&hit.field) && !exempt.contains(&hit.digest))
            .collect();

        let fingerprints = self
            .books
            .fingerprints(&hits.iter().map(|hit| hit.digest).collect::<Vec<_>>());
        let suffix = if from == Side::Server { "-API" } else { "" };
        let mut findings: Vec<Finding> = std::iter::zip(hits, fingerprints)
            .filter_map(|(hit, fingerprint)| {
                Some(Finding {
                    rule_id: format!("{}{suffix}", hit.rule_id),
                    path: hit.path.clone(),
                    fingerprint: fingerprint?,
                })
            })
            .collect();
        if findings.is_empty() && !scan.overflowed {
            return None;
        }
        let rule_ids = findings
            .iter()
            .map(|finding| finding.rule_id.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .take(MAX_LISTED)
            .collect();
        findings.truncate(MAX_LISTED);
        findings.sort_by(|a, b| (&a.path, &a.rule_id).cmp(&(&b.path, &b.rule_id)));
        let telling = most_telling(&findings);
        self.books.raise(&telling, tool);

        let reason = if from == Side::Client {
            Reason::ProhibitedSecret
        } else {
            Reason::ProhibitedContent
        };
        let explanation = self.explain(from, answers, &telling);
        let scan = Box::new(Scan {
            hits: Vec::new(),
            ..*scan
        });
        Some(Refusal {
            reason,
            explanation,
            evidence: Evidence::Findings {
                scan,
                rule_ids,
                findings,
            },
        })
    }

    /// The members that may look like credentials: what a person approved, and the protocol's
    /// opaque tokens at their own places.
    fn excused_fields(
        &mut self,
        from: Side,
        message: &Message<'_>,
        answers: Option<&Open>,
    ) -> Vec<Field> {
        let mut excused = Vec::new();
        match (from, answers) {
            (Side::Client, None) => {
                let is_issued = |field: &Field| {
                    token_digest(message, *field)
                        .is_some_and(|digest| self.issued.contains(&digest))
                };
                excused.extend(
                    [Field::Cursor, Field::EchoedState]
                        .into_iter()
                        .filter(is_issued),
                );
            }
            (Side::Server, Some(open)) => {
                // The gate has taken out whatever of these is not pinned.
                excused.extend(match open.purpose {
                    Purpose::Opening if self.gate.is_on => Some(Field::Instructions),
                    Purpose::ListTools { .. } if self.gate.is_on => Some(Field::Tools),
                    _ => None,
                });
                let tokens = [
                    (Field::NextCursor, open.method.ends_with("/list")),
                    (Field::IssuedState, message.requires_input()),
                ];
                excused.extend(
                    tokens
                        .into_iter()
                        .filter(|(field, belongs)| *belongs && self.note_issued(message, *field))
                        .map(|(field, _)| field),
                );
            }
            _ => {}
        }
        excused
    }

    /// Remembers an opaque token of the server's, and says whether the member is one.
    pub(super) fn note_issued(&mut self, reply: &Message<'_>, field: Field) -> bool {
        token_digest(reply, field)
            .map(|digest| self.issued.insert(digest))
            .is_some()
    }

    fn explain(&self, from: Side, answers: Option<&Open>, findings: &[Finding]) -> String {
        let what = match (from, answers) {
            (Side::Server, Some(open)) => format!("{}, but its result was withheld", did_run(open)),
            (Side::Server, None) => "the server's message was not passed on".to_owned(),
            (Side::Client, Some(_)) => "the client's answer was withheld".to_owned(),
            (Side::Client, None) => format!("nothing was sent to {}", self.settings.label),
        };
        let Some(first) = findings.first() else {
            return format!("{what}, because it holds too many credentials to check.");
        };
        let more = match findings.len() - 1 {
            0 => String::new(),
            more => format!(", and {more} more"),
        };
        let words: Vec<&str> = ["allow"]
            .into_iter()
            .chain(
                findings
                    .iter()
                    .take(4)
                    .map(|finding| finding.fingerprint.as_str()),
            )
            .collect();
        format!(
            "{what}, because {} holds a credential ({}){more}. If that is a false alarm, a person can run in a terminal: {}",
            first.path,
            first.rule_id,
            self.settings.commands.format(&words)
        )
    }
}

/// One finding for each value: that of the rule that says most about it.
fn most_telling(findings: &[Finding]) -> Vec<Finding> {
    let mut telling: Vec<Finding> = Vec::new();
    for finding in findings {
        match telling
            .iter_mut()
            .find(|kept| kept.fingerprint == finding.fingerprint)
        {
            Some(kept) if kept.rule_id.starts_with(UMBRELLA_RULE) => *kept = finding.clone(),
            Some(_) => {}
            None => telling.push(finding.clone()),
        }
    }
    telling
}

/// The digest of a member that is a string, as every opaque token is.
fn token_digest(message: &Message<'_>, field: Field) -> Option<String> {
    message.get::<String>(field).map(sha256_hex)
}
