//! Gives a server that is about to start the values of its references.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::{Contents, Grant, Source};
use super::error::SecretError;
use super::reference;
use super::store::Store;
use crate::host::Host;
use crate::proxy_args::ProxyArgs;
use crate::state::StateRoot;

/// Looks up present values, and runs each secret's command at most once.
#[derive(Default)]
pub struct Values(BTreeMap<String, String>);

impl Values {
    /// The text for the place of `grant`'s reference.
    pub fn of(
        &mut self,
        grant: &Grant,
        contents: &Contents,
        host: &Host,
    ) -> Result<String, SecretError> {
        let name = grant.secret.clone();
        let value = match (contents.secrets.get(&name), self.0.get(&name)) {
            (Some(Source::Value(value)), _) | (_, Some(value)) => value.clone(),
            (Some(Source::Command(command)), None) => command.run(&name, host)?,
            (None, None) => return Err(SecretError::Unknown(name)),
        };
        grant.spell(self.0.entry(name).or_insert(value))
    }
}

/// The references in a server's command or URL, and in its `variables`.
pub fn references_of<'v>(
    args: &ProxyArgs,
    variables: impl Iterator<Item = (&'v str, &'v str)>,
) -> BTreeSet<String> {
    let words = args.server_words();
    let in_words = words.iter().flat_map(|word| reference::find(word));
    let in_variables = variables.flat_map(|(_, value)| reference::find(value));
    (in_words
        .map(str::to_owned)
        .chain(in_variables.map(str::to_owned)))
    .collect()
}

/// Replaces the references in `args` and in `host`'s variables, or fails and replaces none. Without
/// a reference, it opens no file.
pub fn resolve(
    state: &StateRoot,
    args: &mut ProxyArgs,
    host: &mut Host,
) -> Result<(), SecretError> {
    let references = references_of(args, host.variables());
    if references.is_empty() {
        return Ok(());
    }
    let contents = Store::open(state)?.contents()?;
    let words = contents.original_words(&args.server_words());
    // No command runs until every reference is known to be this server's.
    let grants = references.iter().map(|reference| {
        let grant = contents.grant(reference)?;
        match grant.binding.allows(&words, &host.cwd) {
            true => Ok((reference, grant)),
            false => Err(SecretError::OtherServer(grant.secret.clone())),
        }
    });
    let (mut values, mut texts) = (Values::default(), BTreeMap::new());
    for (reference, grant) in grants.collect::<Result<Vec<_>, _>>()? {
        let text = values.of(grant, &contents, host)?;
        if text != grant.original {
            args.rotated_secrets.push(text.clone());
        }
        texts.insert(reference.as_str(), text);
    }

    let fill = |text: &str| reference::replace(text, |reference| texts[reference].clone());
    for text in host.env.values_mut().chain(&mut args.url) {
        *text = fill(text);
    }
    for word in &mut args.command {
        if reference::has_reference(&word.to_string_lossy()) {
            *word = fill(&word.to_string_lossy()).into();
        }
    }
    args.original_words = Some(words);
    Ok(())
}
