//! Where a config's entry stands: which servers it starts, and whether they are approved.

use serde::Serialize;

use super::identity::Server;
use super::item::ItemKind;
use super::redaction::MARKER;
use super::store::Store;
use crate::proxy_args::Launch;
use crate::state::StateError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The server has never been captured.
    None,
    Approved,
    Changed,
    Pending,
}

#[derive(Clone, Debug)]
pub struct Standing {
    /// Unknown until a client has started an entry whose command holds the client's variables.
    pub server_id: Option<String>,
    pub status: Status,
    /// What is held although the server is approved: a tool by its name, anything else in words.
    pub held: Vec<String>,
}

impl Store {
    /// The servers that an entry starts. The first is the one that it starts from here, if that can
    /// be worked out. The others have run under its name, from another directory or with other
    /// values for the client's variables.
    pub fn servers_of(&self, launch: &Launch) -> Result<Vec<Server>, StateError> {
        let written = Server::of(launch);
        let words = written.target.words();
        let is_unknown =
            |word: &String| (launch.unexpanded.iter()).any(|reference| word.contains(reference));
        let is_known = !words.iter().any(is_unknown);
        if is_known && launch.variable_words.is_empty() && written.directory.is_none() {
            return Ok(vec![written]);
        }
        let agrees = |seen: &Server| {
            // Another project can have an entry of the same name, which is another server.
            let is_elsewhere = (seen.directory.as_ref().zip(written.directory.as_ref()))
                .is_some_and(|(seen, own)| launch.from_project && !seen.starts_with(own));
            let word_agrees = |(at, (word, seen)): (usize, (&String, &String))| {
                word == seen
                    || launch.variable_words.contains(&at)
                    || is_unknown(word)
                    || [word, seen].iter().any(|word| word.contains(MARKER))
            };
            seen.id != written.id
                && seen.name == written.name
                && !is_elsewhere
                && seen.target.words().len() == words.len()
                && words
                    .iter()
                    .zip(seen.target.words())
                    .enumerate()
                    .all(word_agrees)
        };
        let mut servers = Vec::from_iter(is_known.then(|| written.clone()));
        for seen in self.servers()?.into_iter().filter(agrees) {
            if !is_known || self.current_review(seen.clone())?.waits() {
                servers.push(seen);
            }
        }
        Ok(servers)
    }

    /// The standing of the entry's server that needs a person most.
    pub fn status(&self, launch: &Launch) -> Result<Standing, StateError> {
        let mut standing = Standing {
            server_id: None,
            status: Status::None,
            held: Vec::new(),
        };
        for server in self.servers_of(launch)? {
            let review = self.current_review(server)?;
            let held = review.held().filter(|_| review.pins.is_some());
            let mut held: Vec<String> = held
                .map(|item| match item.kind {
                    ItemKind::Tool => item.name.clone(),
                    _ => item.label(),
                })
                .collect();
            held.dedup();
            let status = match review.pins {
                None if review.snapshots.is_empty() => Status::None,
                None => Status::Pending,
                Some(_) if held.is_empty() => Status::Approved,
                Some(_) => Status::Changed,
            };
            if status >= standing.status {
                standing = Standing {
                    server_id: Some(review.server.id),
                    status,
                    held,
                };
            }
        }
        Ok(standing)
    }
}
