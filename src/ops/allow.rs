//! Finds the values that a fingerprint stands for, and lets them through or withholds them again.

use crate::approval::{
    Allowance, Allowances, RecentlyWithheld, Server, Store, WithheldMessage, WithheldValue,
};
use crate::scan::Scanner;
use crate::state::StateError;

/// Everything that `allow` knows of values.
pub struct Known {
    pub recent: Vec<RecentlyWithheld>,
    pub allowances: Vec<Allowances>,
}

/// One value that a person can decide on.
pub struct Choice<'a> {
    /// `None` for a value that was allowed on every server.
    pub server: Option<&'a Server>,
    pub allowance: Allowance,
    /// Its description, if it was withheld recently.
    pub seen: Option<(&'a WithheldMessage, &'a WithheldValue)>,
}

impl Known {
    pub fn load(store: &Store) -> Result<Known, StateError> {
        let mut allowances = store.all_allowances()?;
        // Until it has been migrated, a stored command can hold a credential.
        for server in allowances
            .iter_mut()
            .filter_map(|file| file.server.as_mut())
        {
            server.mask(&Scanner::new());
        }
        Ok(Known {
            recent: store.all_withheld()?,
            allowances,
        })
    }

    /// The values of the message that has this fingerprint, or else the one value that has it.
    pub fn find(&self, fingerprint: &str) -> Vec<Choice<'_>> {
        if let Some((server, message)) = self
            .messages()
            .find(|(_, message)| message.fingerprint == fingerprint)
        {
            return message
                .values
                .iter()
                .map(|value| Choice::of(server, message, value))
                .collect();
        }
        let recent = self
            .values()
            .find(|choice| choice.allowance.fingerprint == fingerprint);
        let stored = || {
            let mut stored = self.stored(|file| {
                [&file.allowed, &file.raised]
                    .into_iter()
                    .flatten()
                    .collect()
            });
            stored.find(|choice| choice.allowance.fingerprint == fingerprint)
        };
        Vec::from_iter(recent.or_else(stored))
    }

    pub fn allowed(&self) -> impl Iterator<Item = Choice<'_>> {
        self.stored(|file| file.allowed.iter().collect())
    }

    /// The messages that would still be withheld or masked, the newest first.
    pub fn waiting(&self) -> Vec<(&Server, &WithheldMessage)> {
        let allowed: std::collections::BTreeSet<&String> = self
            .allowances
            .iter()
            .flat_map(|file| &file.allowed)
            .map(|value| &value.fingerprint)
            .collect();
        let is_held = |value: &WithheldValue| {
            !allowed.contains(&value.fingerprint) && !allowed.contains(&value.shared_fingerprint)
        };
        let mut waiting = Vec::from_iter(
            self.messages()
                .filter(|(_, message)| message.values.iter().any(is_held)),
        );
        waiting.sort_by_key(|(_, message)| std::cmp::Reverse(message.seen_at_ms));
        waiting
    }

    fn messages(&self) -> impl Iterator<Item = (&Server, &WithheldMessage)> {
        (self.recent.iter()).flat_map(|file| {
            file.messages
                .iter()
                .rev()
                .map(|message| (&file.server, message))
        })
    }

    fn values(&self) -> impl Iterator<Item = Choice<'_>> {
        self.messages().flat_map(|(server, message)| {
            message
                .values
                .iter()
                .map(|value| Choice::of(server, message, value))
        })
    }

    fn stored<'a>(
        &'a self,
        pick: fn(&'a Allowances) -> Vec<&'a Allowance>,
    ) -> impl Iterator<Item = Choice<'a>> {
        self.allowances.iter().flat_map(move |file| {
            pick(file).into_iter().map(|allowance| {
                let mut seen = self.messages().flat_map(|(_, message)| {
                    message.values.iter().map(move |value| (message, value))
                });
                Choice {
                    server: file.server.as_ref(),
                    seen: seen.find(|(_, value)| value.has_fingerprint(&allowance.fingerprint)),
                    allowance: allowance.clone(),
                }
            })
        })
    }
}

impl<'a> Choice<'a> {
    fn of(
        server: &'a Server,
        message: &'a WithheldMessage,
        value: &'a WithheldValue,
    ) -> Choice<'a> {
        let allowance = Allowance {
            fingerprint: value.fingerprint.clone(),
            rule_id: value.rule_id.clone(),
            path: value.path.clone(),
            tool: message.tool.clone(),
            seen_at_ms: message.seen_at_ms,
        };
        Choice {
            server: Some(server),
            allowance,
            seen: Some((message, value)),
        }
    }

    /// The same value on every server. `None` if its fingerprint for that is not known.
    pub fn on_every_server(&self) -> Option<Choice<'a>> {
        let fingerprint = match self.server {
            Some(_) => self.seen?.1.shared_fingerprint.clone(),
            None => self.allowance.fingerprint.clone(),
        };
        Some(Choice {
            server: None,
            allowance: Allowance {
                fingerprint,
                ..self.allowance.clone()
            },
            seen: self.seen,
        })
    }
}

/// Lets the values through, or stops doing so.
pub fn set_allowed(
    store: &Store,
    choices: &[Choice<'_>],
    is_allowed: bool,
) -> Result<(), StateError> {
    choices
        .chunk_by(|a, b| a.server == b.server)
        .try_for_each(|group| {
            let values: Vec<Allowance> = group
                .iter()
                .map(|choice| choice.allowance.clone())
                .collect();
            store.set_allowed(group[0].server, &values, is_allowed)
        })
}
