//! Refuses a message that holds a credential, unless a person or the protocol excuses it.

use std::collections::BTreeSet;

use super::check::{Check, Context, Verdict, or_wait};
use super::page::list_field;
use super::refusal::{Evidence, Finding, MAX_LISTED, Reason, Refusal};
use super::request::RequestKind;
use super::tokens::Tokens;
use crate::digest::sha256_hex;
use crate::policy::Direction;
use crate::scan::ANY_FORMAT;
use crate::wire::{Field, Hit, Message, Scan, Side};

#[derive(Default)]
pub struct Credentials {
    /// The cursors and request states that this server issued and that look like credentials.
    server_cursors: Tokens,
    /// The tokens of the download links that this server has handed over.
    delivered_links: Tokens,
}

impl Check for Credentials {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let Some(scan) = &message.scan else {
            let explanation = "the message was not passed on because it was not scanned.";
            return Verdict::Refuse(Refusal::new(Reason::malformed(context.from), explanation));
        };
        if scan.hits.is_empty() {
            return Verdict::Pass;
        }
        let excused = self.excused_fields(message, context);
        // The pages that the proxy fetches for itself go no further.
        if matches!(context.request.kind, RequestKind::Fetch(_))
            && message.json(Field::Result).is_some()
        {
            return Verdict::Pass;
        }
        let exempt = exempt_values(scan, context);
        let hits: Vec<&Hit> = (scan.hits.iter())
            .filter(|hit| !excused.contains(&hit.field) && !exempt.contains(&hit.digest))
            .filter(|hit| !self.is_handed_over(hit, context.from))
            .collect();
        if hits.is_empty() && !scan.overflowed {
            return Verdict::Pass;
        }

        let digests: Vec<_> = hits.iter().map(|hit| hit.digest).collect();
        let fingerprints = or_wait!(context.stores.fingerprints(&digests));
        let (reason, suffix) = match context.from {
            Side::Client => (Reason::ProhibitedSecret, ""),
            Side::Server => (Reason::ProhibitedContent, "-API"),
        };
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
            return Verdict::Pass;
        }
        let rule_ids: BTreeSet<_> = findings.iter().map(|found| found.rule_id.clone()).collect();
        findings.truncate(MAX_LISTED);
        findings.sort_by(|a, b| (&a.path, &a.rule_id).cmp(&(&b.path, &b.rule_id)));
        let values = one_for_each_value(&findings);
        or_wait!((context.stores).remember_withheld(&values, context.request.tool.as_deref()));
        Verdict::Refuse(Refusal {
            reason,
            explanation: explain(&values, context),
            evidence: Evidence::Findings {
                scan: Box::new(Scan {
                    hits: Vec::new(),
                    ..*scan
                }),
                rule_ids: rule_ids.into_iter().take(MAX_LISTED).collect(),
                findings,
            },
        })
    }
}

impl Credentials {
    /// A download link is made to be handed over. It passes from the server, and may go back to it.
    fn is_handed_over(&mut self, hit: &Hit, from: Side) -> bool {
        let digest = hex::encode(hit.digest);
        if hit.is_link_token && from == Side::Server {
            self.delivered_links.insert(digest);
            return true;
        }
        hit.is_link_token && self.delivered_links.contains(&digest)
    }

    /// The members that may look like credentials: text that a person approved, and the protocol's
    /// opaque tokens in their own places.
    fn excused_fields(&mut self, message: &Message<'_>, context: &Context<'_>) -> Vec<Field> {
        let digest = |field| message.get::<String>(field).map(sha256_hex);
        let mut excused = Vec::new();
        match (context.from, context.is_response) {
            (Side::Client, false) => {
                for field in [Field::Cursor, Field::EchoedState] {
                    if digest(field).is_some_and(|digest| self.server_cursors.contains(&digest)) {
                        excused.push(field);
                    }
                }
            }
            (Side::Server, true) => {
                // The gate has redacted these, and a person has approved what is left.
                let is_gated = context.settings.options.gated();
                excused.extend(match context.request.kind {
                    RequestKind::Handshake if is_gated => Some(Field::Instructions),
                    RequestKind::List { kind, .. } if is_gated => Some(list_field(kind)),
                    _ => None,
                });
                for (field, belongs) in [
                    (Field::NextCursor, context.request.method.ends_with("/list")),
                    (Field::IssuedState, message.requires_input()),
                ] {
                    if let Some(digest) = digest(field).filter(|_| belongs) {
                        self.server_cursors.insert(digest);
                        excused.push(field);
                    }
                }
            }
            _ => {}
        }
        excused
    }
}

/// The values that the policy lets pass for this tool. Several rules can fire on one value, and an
/// exemption from one of them covers the value.
fn exempt_values(scan: &Scan, context: &Context<'_>) -> BTreeSet<[u8; 32]> {
    let Some((engine, tool)) = context.policy.zip(context.request.tool.as_deref()) else {
        return BTreeSet::new();
    };
    let direction = match context.from {
        Side::Client => Direction::Arguments,
        Side::Server => Direction::Results,
    };
    let is_exempt = |hit: &&Hit| engine.policy().exempts(tool, &hit.rule_id, direction);
    scan.hits
        .iter()
        .filter(is_exempt)
        .map(|hit| hit.digest)
        .collect()
}

/// For each value, the finding of the rule that says most about it.
fn one_for_each_value(findings: &[Finding]) -> Vec<Finding> {
    let mut values: Vec<Finding> = Vec::new();
    for finding in findings {
        match (values.iter_mut()).find(|kept| kept.fingerprint == finding.fingerprint) {
            Some(kept) if kept.rule_id.starts_with(ANY_FORMAT) => *kept = finding.clone(),
            Some(_) => {}
            None => values.push(finding.clone()),
        }
    }
    values
}

fn explain(values: &[Finding], context: &Context<'_>) -> String {
    let what = match (context.from, context.is_response) {
        (Side::Server, true) => {
            format!("{}, but its result was withheld", context.request.did_run())
        }
        (Side::Server, false) => "the server's message was not passed on".to_owned(),
        (Side::Client, true) => "the client's answer was withheld".to_owned(),
        (Side::Client, false) => format!("nothing was sent to {}", context.settings.label),
    };
    let Some(first) = values.first() else {
        return format!("{what}, because it holds too many credentials to check.");
    };
    let more = match values.len() - 1 {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    let fingerprints = values
        .iter()
        .take(4)
        .map(|value| value.fingerprint.as_str());
    let words: Vec<&str> = ["allow"].into_iter().chain(fingerprints).collect();
    format!(
        "{what}, because {} holds a credential ({}){more}. If that is a false alarm, a person can {}",
        first.path,
        first.rule_id,
        context.settings.commands.instruction(&words)
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sha2::{Digest, Sha256};

    use super::*;
    use crate::guard::check::Need;
    use crate::guard::request::Request;
    use crate::guard::testing::{Bench, aws_key, call_request};

    #[test]
    fn a_credential_is_refused_both_ways_until_it_is_allowed() {
        let mut bench = Bench::new(Credentials::default());
        let text = json!({"text": aws_key()});
        assert!(bench.call("a", json!({"text": "ordinary"})).passes());
        assert_eq!(bench.call("a", text.clone()).reason(), "prohibited_secret");
        let result = bench.result(call_request("a"), text.clone());
        assert_eq!(result.reason(), "prohibited_content");
        bench.stores.is_busy = true;
        assert!(bench.call("a", text.clone()).waits_for(Need::Store));
        bench.stores.allowed.push(Sha256::digest(aws_key()).into());
        assert!(bench.call("a", text).passes());
    }

    #[test]
    fn a_cursor_comes_back_only_as_the_server_issued_it() {
        let mut bench = Bench::new(Credentials::default());
        let list = || Request::new("resources/list", RequestKind::Other);
        let cursor = json!({"cursor": aws_key()});
        assert!(!bench.request(list(), cursor.clone()).passes());
        assert!(
            bench
                .result(list(), json!({"nextCursor": aws_key()}))
                .passes()
        );
        assert!(bench.request(list(), cursor.clone()).passes());
        assert!(!bench.call("a", cursor).passes());
    }
}
