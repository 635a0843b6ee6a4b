//! The proxy's own requests for the pages of a server's list.

use crate::approval::{Item, ItemKind, Listing};
use crate::guard::{Reason, Refusal, redacted_page};
use crate::scan::Scanner;
use crate::wire::{Field, Id, Message};

/// How long one page may take. Clients give up on a request after a minute, and should hear why first.
const PAGE_PATIENCE_MS: u64 = 50_000;

pub struct ListFetch {
    kind: ItemKind,
    listing: Listing,
    /// The client's own `_meta` member, because a server keeps to the era that it hears first.
    meta: Option<String>,
    /// The id of the request that is out. The numbers start at random, apart from any client's.
    number: u32,
    waited_ms: u64,
    /// Whether the list has changed since the first page, which may therefore be out of date.
    pub is_outdated: bool,
}

/// What follows a page.
pub enum Step {
    /// The line that asks for the next one.
    Ask(Vec<u8>),
    End(Result<Vec<Item>, FetchError>),
}

#[derive(Clone, Debug)]
pub enum FetchError {
    /// The JSON text of an error that may go to the client as it is.
    Relay(String),
    Refuse(Refusal),
}

impl ListFetch {
    pub fn new(kind: ItemKind, meta: Option<String>) -> ListFetch {
        ListFetch {
            kind,
            listing: Listing::default(),
            meta,
            number: fastrand::u32(..),
            waited_ms: 0,
            is_outdated: false,
        }
    }

    pub fn request_id(&self) -> Id {
        Id::Text(own_id(self.number.into()).into())
    }

    /// The line that asks for a page. `cursor` is JSON text, as the server issued it.
    pub fn ask(&mut self, cursor: Option<&str>) -> Vec<u8> {
        (self.number, self.waited_ms) = (self.number.wrapping_add(1), 0);
        let cursor = cursor.map(|cursor| format!("\"cursor\":{cursor}"));
        own_request(
            self.number.into(),
            self.kind.method(),
            cursor,
            self.meta.clone(),
        )
    }

    /// Whether `reply` says that there is no list. A server that has none need not know the method.
    pub fn finds_no_list(&self, reply: &Message<'_>) -> bool {
        !reply.has(Field::Result)
            && reply.get(Field::ErrorCode) == Some(-32601)
            && !self.listing.has_begun()
    }

    /// Takes a reply that has passed the checks.
    pub fn add_page(&mut self, reply: &Message<'_>, scanner: &Scanner) -> Step {
        if !reply.has(Field::Result) {
            return Step::End(Err(FetchError::Relay(error_of(reply).to_owned())));
        }
        let cursor = reply.json(Field::NextCursor);
        let added = redacted_page(self.kind, reply, scanner).and_then(|page| {
            let items = page.into_iter().map(|(item, _)| item);
            (self.listing.add_page(items, cursor))
                .map_err(|error| Refusal::of_list(self.kind, error))
        });
        match added {
            Err(refusal) => Step::End(Err(FetchError::Refuse(refusal))),
            Ok(true) => Step::Ask(self.ask(cursor)),
            Ok(false) => Step::End(Ok(std::mem::take(&mut self.listing).finish())),
        }
    }

    /// Lets time pass, and gives up on a page that takes too long. `label` names the server.
    pub fn wait(&mut self, elapsed_ms: u64, label: &str) -> Option<Refusal> {
        self.waited_ms += elapsed_ms;
        (self.waited_ms > PAGE_PATIENCE_MS).then(|| {
            let (noun, seconds) = (self.kind.noun(), PAGE_PATIENCE_MS / 1000);
            let explanation = format!(
                "{label} did not list its {noun}s in {seconds} seconds, so they cannot be checked. Try again."
            );
            Refusal::new(Reason::OverBudget("time"), explanation)
        })
    }
}

/// A request of the proxy's own. Its `params` has `members` and the client's `meta`, both JSON text.
pub fn own_request(
    number: u64,
    method: &str,
    members: Option<String>,
    meta: Option<String>,
) -> Vec<u8> {
    let (id, params) = (
        own_id(number),
        Vec::from_iter(members.into_iter().chain(meta)).join(","),
    );
    format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":\"{id}\",\"method\":\"{method}\",\"params\":{{{params}}}}}\n"
    )
    .into_bytes()
}

pub fn own_id(number: u64) -> String {
    format!("sunglasses-{number:08x}")
}

/// The JSON text of the error in a reply that has no result.
pub fn error_of<'m>(reply: &'m Message<'_>) -> &'m str {
    let null = r#"{"code":-32603,"message":"The server's list is null"}"#;
    reply.json(Field::Error).unwrap_or(null)
}
