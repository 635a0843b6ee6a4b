//! Decides which of the gate's rules a message falls under.

use super::catalog::Catalog;
use super::handshake::{ServerInfo, check_handshake};
use super::lists::{check_fetched_page, check_page};
use super::requests::check_request;
use super::review::approval_required;
use crate::guard::check::{Check, Context, Verdict, or_wait};
use crate::guard::refusal::{Reason, Refusal};
use crate::guard::request::RequestKind;
use crate::wire::{Kind, Message, Side};

#[derive(Default)]
pub struct Gate {
    pub catalog: Catalog,
    server_info: ServerInfo,
}

impl Check for Gate {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let catalog = &mut self.catalog;
        match (context.from, context.is_response) {
            _ if !context.settings.options.gated() => Verdict::Pass,
            (Side::Client, false) => check_request(catalog, message, context),
            (Side::Server, true) => self.check_response(message, context),
            _ if catalog.is_approved() => Verdict::Pass,
            (Side::Client, true) => {
                Verdict::Refuse(or_wait!(approval_required(catalog, "", context)))
            }
            (Side::Server, false) => reject_unapproved(message, context),
        }
    }
}

impl Gate {
    fn check_response(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let catalog = &mut self.catalog;
        let verdict = match context.request.kind {
            RequestKind::Fetch(kind) => return check_fetched_page(catalog, kind, message, context),
            RequestKind::Handshake => check_handshake(catalog, message, context),
            RequestKind::Ping | RequestKind::Listen => Verdict::Pass,
            _ if !catalog.is_approved() => {
                let start = format!(
                    "{}, but its reply was withheld: ",
                    context.request.did_run()
                );
                Verdict::Refuse(or_wait!(approval_required(catalog, &start, context)))
            }
            RequestKind::List {
                kind,
                is_first_page,
            } => {
                let verdict = check_page(catalog, kind, is_first_page, message, context);
                if let Verdict::Refuse(_) = verdict {
                    catalog.invalidate(kind);
                }
                verdict
            }
            _ => Verdict::Pass,
        };
        verdict.and_then(|| self.server_info.check(catalog, message, context))
    }
}

/// Keeps a request or a notification of an unapproved server from the client.
fn reject_unapproved(message: &Message<'_>, context: &Context<'_>) -> Verdict {
    if context.request.kind == RequestKind::Acknowledgement {
        return Verdict::Pass;
    }
    if message.kind == Kind::Notification {
        return Verdict::Drop;
    }
    // The server must not wait for a ping that the client never sees.
    if message.method == "ping" {
        return Verdict::Answer(serde_json::json!({}));
    }
    // The usual wording would tell the server the command, and where state is kept.
    let explanation = "a person has not approved this server yet.";
    Verdict::Refuse(Refusal::new(Reason::ApprovalRequired, explanation))
}
