//! The gate's rules for the pages of a server's tools, prompts and resource templates.

use std::borrow::Cow;

use super::catalog::Catalog;
use super::review::{descriptor_changed, with_capture};
use super::status_tool;
use crate::approval::{Cover, Item, ItemKind, Listing};
use crate::guard::check::{Context, Need, Verdict, or_refuse, or_wait};
use crate::guard::page::{STATUS_TOOL, list_field, redacted_page};
use crate::guard::refusal::{Reason, Refusal};
use crate::wire::{Field, Message};

/// Checks the page that the client is about to get, whatever the proxy was told before.
pub fn check_page(
    catalog: &mut Catalog,
    kind: ItemKind,
    is_first: bool,
    message: &Message<'_>,
    context: &mut Context<'_>,
) -> Verdict {
    if !message.has(Field::Result) {
        return Verdict::Pass;
    }
    let mut page = or_refuse!(redacted_page(kind, message, context.scanner));
    let items = page.iter().map(|(item, _)| item);
    let is_known = |item: &Item| {
        catalog.offer().named(kind, &item.name).contains(item) || catalog.cover(item).is_some()
    };
    let has_pins = (catalog.pins()).is_some_and(|pins| pins.names(kind).next().is_some());
    let is_fresh = context.fresh_lists.contains(&kind);
    // Whatever a person has to review is stored as part of a whole list.
    let rest_of_list = match () {
        _ if is_first && !message.has(Field::NextCursor) => Some(&[][..]),
        // If the server told the proxy one thing and the client another, both wait for review.
        _ if is_fresh => Some(catalog.offer().list(kind)),
        _ if has_pins && items.clone().all(is_known) => None,
        _ => return Verdict::Wait(Need::List(kind)),
    };
    if let Some(rest) = rest_of_list {
        let mut listing = Listing::default();
        let added = listing.add_page(rest.iter().chain(items).cloned(), None);
        or_refuse!(added.map_err(|error| Refusal::of_list(kind, error)));
        catalog.set_list(kind, listing.finish());
        or_wait!(catalog.store(context)).ok();
    } else if is_first {
        catalog.invalidate(kind);
    }

    // Nobody could ask for an item by a name that has lost a part.
    let offered = page.len();
    page.retain(|(item, text)| matches!(text, Cow::Borrowed(_)) || !item.has_redacted_name());
    if page.len() < offered {
        context.notes.push(format!(
            "a {} is left out of its list, because its name holds a credential",
            kind.noun()
        ));
    }
    let covered = page
        .iter()
        .filter_map(|(item, text)| match catalog.cover(item)? {
            Cover::AsOffered => Some(text.clone()),
            Cover::Instead(approved) => Some(approved.json().to_owned().into()),
        });
    let mut covered: Vec<Cow<'_, str>> = covered.collect();
    catalog.has_listed_status &= !(is_first && kind == ItemKind::Tool);
    if covered.len() < page.len() {
        // Only the lack of any tool is worth a refused list, on which some clients give up.
        let is_empty =
            (catalog.offer().list(kind).iter()).all(|item| catalog.cover(item).is_none());
        if kind == ItemKind::Tool && is_empty && !catalog.client_hangs_up(context) {
            let what = "none of its tools is approved as it is now";
            return Verdict::Refuse(or_wait!(descriptor_changed(catalog, what, context)));
        }
        let what = format!("new or changed {}s are left out of its list", kind.noun());
        let note = or_wait!(descriptor_changed(catalog, &what, context)).explanation;
        context.notes.push(note);
        let is_held = kind == ItemKind::Tool && catalog.held(kind).next().is_some();
        if is_held && !std::mem::replace(&mut catalog.has_listed_status, true) {
            let is_namesake =
                |text: &str| Item::parse(kind, text).is_ok_and(|tool| tool.name == STATUS_TOOL);
            covered.retain(|text| !is_namesake(text));
            covered.push(status_tool::descriptor(catalog, context).to_string().into());
        }
    } else if covered.len() == offered
        && covered.iter().all(|text| matches!(text, Cow::Borrowed(_)))
    {
        return Verdict::Pass;
    }
    Verdict::Edit(message.replace_list(list_field(kind), &covered))
}

/// Checks a page that the proxy has asked for itself. Of an unapproved server's error, the client
/// is told only the number.
pub fn check_fetched_page(
    catalog: &Catalog,
    kind: ItemKind,
    reply: &Message<'_>,
    context: &mut Context<'_>,
) -> Verdict {
    if reply.has(Field::Result) || catalog.is_approved() {
        return Verdict::Pass;
    }
    let (label, noun) = (&context.settings.label, kind.noun());
    let code = reply.get(Field::ErrorCode).unwrap_or(0i64);
    let explanation = format!(
        "{label} is not approved, and answered the request for its {noun}s with error {code}, so there is nothing to review yet. Its error is in this server's log."
    );
    Verdict::Refuse(with_capture(
        catalog,
        Refusal::new(Reason::ApprovalRequired, explanation),
        context,
    ))
}
