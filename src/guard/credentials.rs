//! Refuses a message that holds a credential, unless a person or the protocol excuses it.

use super::check::{Check, Context, Verdict, or_wait};
use super::findings::{Findings, excused_fields, issued_tokens};
use super::refusal::{Reason, Refusal};
use super::request::RequestKind;
use super::tokens::Tokens;
use crate::digest::sha256_hex;
use crate::wire::{Field, Hit, Message, Side};

/// What the server has handed over may go back to it.
#[derive(Default)]
pub struct Credentials {
    /// The cursors and request states that look like credentials.
    server_cursors: Tokens,
    /// The tokens of download links, each of which opens one thing for a short time.
    delivered_links: Tokens,
}

impl Check for Credentials {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let Some(scan) = &message.scan else {
            let explanation = "the message was not passed on because it was not scanned.";
            return Verdict::Refuse(Refusal::new(Reason::malformed(context.from), explanation));
        };
        if scan.hits.is_empty() || context.settings.options.no_scan {
            return Verdict::Pass;
        }
        let excused = match context.from {
            Side::Server => {
                self.remember_handed_over(message, &scan.hits, context);
                // The pages that the proxy fetches for itself go no further.
                if matches!(context.request.kind, RequestKind::Fetch(_))
                    && message.has(Field::Result)
                {
                    return Verdict::Pass;
                }
                excused_fields(message, context)
            }
            Side::Client => {
                let is_issued = |field: &Field| {
                    (message.get::<String>(*field))
                        .is_some_and(|token| self.server_cursors.contains(&sha256_hex(token)))
                };
                [Field::Cursor, Field::EchoedState]
                    .into_iter()
                    .filter(is_issued)
                    .collect()
            }
        };
        let from = context.from;
        let is_excused = |hit: &Hit| {
            excused.contains(&hit.field)
                || hit.is_link_token
                    && (from == Side::Server
                        || self.delivered_links.contains(&hex::encode(hit.digest)))
        };
        let Some(findings) = or_wait!(Findings::of(scan, is_excused, context)) else {
            return Verdict::Pass;
        };
        Verdict::Refuse(or_wait!(findings.withhold(context)))
    }
}

impl Credentials {
    fn remember_handed_over(&mut self, message: &Message<'_>, hits: &[Hit], context: &Context<'_>) {
        for (_, token) in issued_tokens(message, context) {
            self.server_cursors.insert(sha256_hex(token));
        }
        for link in hits.iter().filter(|hit| hit.is_link_token) {
            self.delivered_links.insert(hex::encode(link.digest));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sha2::{Digest, Sha256};

    use super::*;
    use crate::approval::{EVERY_SERVER, FINGERPRINT_DIGITS, FingerprintKey};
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
        let key = FingerprintKey::new(&[0; 32]);
        bench.stores.allowed.insert(key.hash(
            EVERY_SERVER,
            &Sha256::digest(aws_key()),
            FINGERPRINT_DIGITS,
        ));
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
