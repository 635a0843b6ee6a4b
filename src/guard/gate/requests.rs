//! The gate's rules for the client's requests and notifications.

use super::catalog::Catalog;
use super::review::{approval_required, descriptor_changed};
use super::status_tool;
use crate::approval::ItemKind;
use crate::guard::check::{Context, Need, Verdict, or_wait};
use crate::guard::page::STATUS_TOOL;
use crate::guard::request::RequestKind;
use crate::text::shortened;
use crate::wire::{Field, Kind, Message};

pub fn check_request(
    catalog: &mut Catalog,
    message: &Message<'_>,
    context: &mut Context<'_>,
) -> Verdict {
    if !context.fresh_lists.is_empty() {
        or_wait!(catalog.store(context)).ok();
    }
    match context.request.kind {
        RequestKind::Fetch(_) | RequestKind::Listen | RequestKind::Ping => Verdict::Pass,
        // A server can have a tool of that name, if it is another of our proxies.
        RequestKind::Call
            if context.called_tool() == Some(STATUS_TOOL) && !is_servers_status(catalog) =>
        {
            status_tool::result(catalog, message, context)
        }
        RequestKind::Call if catalog.is_approved() => {
            check_use(catalog, ItemKind::Tool, message, context)
        }
        RequestKind::GetPrompt if catalog.is_approved() => {
            check_use(catalog, ItemKind::Prompt, message, context)
        }
        RequestKind::Other | RequestKind::OwnRequest(_) if catalog.is_approved() => Verdict::Pass,
        kind if kind == RequestKind::Handshake || catalog.is_approved() => {
            catalog.learn_profile(message);
            Verdict::Pass
        }
        _ if message.kind == Kind::Notification => match message.method.as_str() {
            "notifications/initialized" | "notifications/cancelled" => Verdict::Pass,
            _ => Verdict::Drop,
        },
        _ => refuse_unapproved(catalog, message, context),
    }
}

/// Lets a tool be called, or a prompt be fetched, only while it is listed as it was approved.
fn check_use(
    catalog: &mut Catalog,
    kind: ItemKind,
    message: &Message<'_>,
    context: &mut Context<'_>,
) -> Verdict {
    let prompt = (kind == ItemKind::Prompt)
        .then(|| message.get::<String>(Field::Name))
        .flatten();
    let name = prompt
        .as_deref()
        .or(context.called_tool())
        .unwrap_or_default();
    let is_listed = !catalog.offer().named(kind, name).is_empty();
    // A prompt that is not listed has no description that could have changed.
    let is_usable = (is_listed || kind == ItemKind::Prompt) && !catalog.is_uncovered(kind, name);
    if is_usable && catalog.is_fresh(kind, context) {
        return Verdict::Pass;
    }
    // Before a refusal, the server is asked whether the item is still as it was last listed.
    if !context.fresh_lists.contains(&kind) {
        catalog.learn_profile(message);
        return Verdict::Wait(Need::List(kind));
    }
    let (noun, name) = (
        kind.noun(),
        shortened(&context.scanner.mask(name), 80).into_owned(),
    );
    let what = match is_listed {
        true => {
            format!("its {noun} \"{name}\" is not approved as it is now, so the call was not sent")
        }
        false => format!("it lists no {noun} \"{name}\", so the call was not sent"),
    };
    Verdict::Refuse(or_wait!(descriptor_changed(catalog, &what, context)))
}

/// Fetches every list first, so that one review can show them all.
fn refuse_unapproved(
    catalog: &mut Catalog,
    message: &Message<'_>,
    context: &mut Context<'_>,
) -> Verdict {
    catalog.learn_profile(message);
    let is_needed = |kind: &ItemKind| match context.request.kind {
        RequestKind::List {
            kind: ItemKind::Tool,
            ..
        } if *kind == ItemKind::Tool => !context.fresh_lists.contains(kind),
        _ => !catalog.is_fresh(*kind, context),
    };
    if let Some(kind) = [ItemKind::Tool]
        .iter()
        .chain(&catalog.declared)
        .copied()
        .find(is_needed)
    {
        return Verdict::Wait(Need::List(kind));
    }
    let refusal = or_wait!(approval_required(catalog, "", context));
    if matches!(
        context.request.kind,
        RequestKind::List {
            kind: ItemKind::Tool,
            ..
        }
    ) && catalog.client_hangs_up(context)
    {
        context.notes.push(refusal.message());
        return status_tool::list(catalog, message, context);
    }
    Verdict::Refuse(refusal)
}

/// Whether the server lists an approved tool with the name of ours, and ours is not needed.
fn is_servers_status(catalog: &Catalog) -> bool {
    catalog.is_approved()
        && !catalog
            .offer()
            .named(ItemKind::Tool, STATUS_TOOL)
            .is_empty()
        && catalog.held(ItemKind::Tool).next().is_none()
}
