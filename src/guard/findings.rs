//! Decides which of a message's hits are credentials that must not pass, and describes them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::task::{Poll, ready};

use super::check::Context;

use super::refusal::{Evidence, Finding, MAX_LISTED, Reason, Refusal};

use crate::approval::{
    EVERY_SERVER, FINGERPRINT_DIGITS, FingerprintKey, MAX_DESCRIBED, WithheldMessage, WithheldValue,
};
use crate::policy::Direction;
use crate::scan::ANY_FORMAT;
use crate::text::shortened;
use crate::wire::{Field, Hit, Message, Scan, Side};

/// The hits of one message that nothing excuses.
pub struct Findings<'m> {
    scan: &'m Scan,
    pub hits: Vec<&'m Hit>,
    /// For each value's digest, its fingerprints on this server and on every server.
    fingerprints: BTreeMap<[u8; 32], [String; 2]>,
    pub key: Option<FingerprintKey>,
}

impl<'m> Findings<'m> {
    /// Leaves out what `is_excused`, what the policy exempts and what a person has allowed. `None`
    /// means that the message is clean.
    pub fn of(
        scan: &'m Scan,
        is_excused: impl Fn(&Hit) -> bool,
        context: &mut Context<'_>,
    ) -> Poll<Option<Findings<'m>>> {
        let exempt = exempt_values(scan, context);
        let mut hits: Vec<&Hit> = (scan.hits.iter())
            .filter(|hit| !is_excused(hit) && !exempt.contains(&hit.digest))
            .collect();
        if hits.is_empty() && !scan.overflowed {
            return Poll::Ready(None);
        }
        let (key, mut fingerprints) = (ready!(context.stores.fingerprint_key()), BTreeMap::new());
        let scopes = [context.settings.server_id.as_str(), EVERY_SERVER];
        let allowed = context.stores.allowed();
        hits.retain(|hit| {
            let fingerprint = |scope| match &key {
                Some(key) => key.hash(scope, &hit.digest, FINGERPRINT_DIGITS),
                None => "unavailable".to_owned(),
            };
            let both = fingerprints
                .entry(hit.digest)
                .or_insert_with(|| scopes.map(fingerprint));
            !both.iter().any(|fingerprint| allowed.contains(fingerprint))
        });
        let is_clean = hits.is_empty() && !scan.overflowed;
        Poll::Ready((!is_clean).then_some(Findings {
            scan,
            hits,
            fingerprints,
            key,
        }))
    }

    /// The refusal of a message that is withheld whole.
    pub fn withhold(&self, context: &mut Context<'_>) -> Poll<Refusal> {
        let what = match (context.from, context.is_response) {
            (Side::Server, true) => {
                format!("{}, but its result was withheld", context.request.did_run())
            }
            (Side::Server, false) => "the server's message was not passed on".to_owned(),
            (Side::Client, true) => "the client's answer was withheld".to_owned(),
            (Side::Client, false) => format!("nothing was sent to {}", context.settings.label),
        };
        self.refusal(&what, context)
    }

    /// Stores a description of the values for `allow`, and gives the refusal that names them. `what`
    /// says what was done with the message.
    pub fn refusal(&self, what: &str, context: &mut Context<'_>) -> Poll<Refusal> {
        let (reason, suffix) = match context.from {
            Side::Client => (Reason::ProhibitedSecret, ""),
            Side::Server => (Reason::ProhibitedContent, "-API"),
        };
        let shown = |text: &Option<String>| {
            Some(shortened(&context.scanner.mask(text.as_ref()?), 256).into_owned())
        };
        let (tool, file) = (shown(&context.request.tool), shown(&context.request.file));
        let best = self.best_hit_of_each_value();
        let values = best
            .iter()
            .take(MAX_DESCRIBED)
            .map(|hit| self.describe(hit, suffix));
        let message = WithheldMessage::new(values.collect(), tool, file);
        if self.key.is_some() && !best.is_empty() {
            ready!(context.stores.remember_withheld(&message));
        }

        let rule_ids: BTreeSet<&str> = self.hits.iter().map(|hit| hit.rule_id.as_str()).collect();
        let rule_ids: BTreeSet<String> =
            rule_ids.iter().map(|id| format!("{id}{suffix}")).collect();
        let listed = self.hits.iter().take(MAX_LISTED).map(|hit| {
            let WithheldValue {
                fingerprint,
                rule_id,
                kind,
                name,
                path,
                line,
                ..
            } = self.describe(hit, suffix);
            Finding {
                rule_id,
                path,
                fingerprint,
                kind,
                name,
                line,
                file: message.file.clone(),
            }
        });
        let mut findings: Vec<Finding> = listed.collect();
        findings.sort_by(|a, b| (&a.path, &a.rule_id).cmp(&(&b.path, &b.rule_id)));
        Poll::Ready(Refusal {
            reason,
            explanation: explain(what, &message, best.len(), context),
            evidence: Evidence::Findings {
                scan: Box::new(Scan {
                    hits: Vec::new(),
                    ..*self.scan
                }),
                rule_ids: rule_ids.into_iter().take(MAX_LISTED).collect(),
                findings,
            },
        })
    }

    /// In the order of the message, the hit that says most about each value.
    fn best_hit_of_each_value(&self) -> Vec<&'m Hit> {
        let (mut best, mut places) = (Vec::<&Hit>::new(), BTreeMap::new());
        for &hit in &self.hits {
            match places.entry(hit.digest) {
                Entry::Vacant(unseen) => {
                    unseen.insert(best.len());
                    best.push(hit);
                }
                Entry::Occupied(at) if best[*at.get()].rule_id == ANY_FORMAT => {
                    best[*at.get()] = hit
                }
                Entry::Occupied(_) => {}
            }
        }
        best
    }

    fn describe(&self, hit: &Hit, suffix: &str) -> WithheldValue {
        let [fingerprint, shared_fingerprint] = self.fingerprints[&hit.digest].clone();
        WithheldValue {
            fingerprint,
            shared_fingerprint,
            rule_id: format!("{}{suffix}", hit.rule_id),
            kind: hit.title.clone(),
            name: hit.name.clone(),
            path: hit.path.clone(),
            line: hit.line,
        }
    }
}

/// The members of a server's message that may look like credentials.
pub fn excused_fields(message: &Message<'_>, context: &Context<'_>) -> Vec<Field> {
    issued_tokens(message, context)
        .map(|(field, _)| field)
        .collect()
}

/// The opaque tokens of a server's response, if they stand in their own places.
pub fn issued_tokens(
    message: &Message<'_>,
    context: &Context<'_>,
) -> impl Iterator<Item = (Field, String)> {
    let places = [
        (Field::NextCursor, context.request.method.ends_with("/list")),
        (Field::IssuedState, message.requires_input()),
    ];
    let places = places.into_iter().filter(|(_, belongs)| *belongs);
    places.filter_map(|(field, _)| Some((field, message.get(field)?)))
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
    let is_exempt = |hit: &&Hit| engine.exempts(tool, &hit.rule_id, direction);
    scan.hits
        .iter()
        .filter(is_exempt)
        .map(|hit| hit.digest)
        .collect()
}

fn explain(what: &str, message: &WithheldMessage, values: usize, context: &Context<'_>) -> String {
    let Some(first) = message.values.first() else {
        return format!("{what}, because it holds too many credentials to check.");
    };
    let file = message
        .file
        .as_ref()
        .map_or_else(String::new, |file| format!(", in {file}"));
    let more = match values - 1 {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    format!(
        "{what}, because {} holds a credential ({}): {}{file}{more}. If that is a false alarm, a person can {}",
        first.path,
        first.rule_id,
        first.description(),
        context
            .settings
            .commands
            .instruction(&["allow", &message.fingerprint])
    )
}
