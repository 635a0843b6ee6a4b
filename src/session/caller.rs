//! Follows what the client says about itself, for the receipts.

use std::sync::Arc;

use crate::guard::Receipts;
use crate::scan::Scanner;
use crate::text::shortened;
use crate::wire::{Field, Message};

/// The most characters of a conversation's id that a receipt keeps.
const MAX_ID_LENGTH: usize = 128;

/// The JSON that was last seen is kept, because most requests repeat it and need no parsing.
#[derive(Default)]
pub struct Caller {
    client_json: String,
    conversation_json: String,
    conversation: Option<Arc<str>>,
}

impl Caller {
    /// Tells `receipts` the client's name, if `request` states a new one.
    pub fn note_client(&mut self, request: &Message<'_>, receipts: &mut impl Receipts) {
        #[derive(serde::Deserialize)]
        struct ClientInfo {
            name: String,
        }
        for field in [Field::InitializeClientInfo, Field::ClientInfo] {
            if is_news(request.json(field), &mut self.client_json)
                && let Some(ClientInfo { name }) = request.get(field)
            {
                receipts.set_client(&name);
            }
        }
    }

    /// The id of the conversation that `request`, or else the latest request with one, belongs to.
    pub fn conversation(&mut self, request: &Message<'_>, scanner: &Scanner) -> Option<Arc<str>> {
        if is_news(request.json(Field::SessionId), &mut self.conversation_json) {
            let id = request.get::<String>(Field::SessionId);
            self.conversation = id.map(|id| shortened(&scanner.mask(&id), MAX_ID_LENGTH).into());
        }
        self.conversation.clone()
    }
}

fn is_news(json: Option<&str>, last: &mut String) -> bool {
    let news = json.filter(|json| json != last);
    news.map(|json| json.clone_into(last)).is_some()
}
