//! The gate's rules for what a server says about itself: its instructions and its `serverInfo`.

use std::task::{Poll, ready};

use serde_json::{Map, Value};

use super::catalog::Catalog;
use super::review::descriptor_changed;
use crate::approval::{Cover, Item, ItemKind};
use crate::guard::check::{Context, Verdict, or_refuse, or_wait};
use crate::guard::page::unambiguous;
use crate::guard::request::RequestKind;
use crate::wire::{Field, Message};

/// Where a result holds the server's information, before and from protocol version 2026-07-28.
const INFO_FIELDS: [Field; 2] = [Field::ServerInfo, Field::MetaServerInfo];

/// Removes unapproved `instructions` from the response to `initialize` or `server/discover`.
pub fn check_handshake(
    catalog: &mut Catalog,
    message: &Message<'_>,
    context: &mut Context<'_>,
) -> Verdict {
    if !message.has(Field::Result) {
        return Verdict::Pass;
    }
    or_refuse!(unambiguous(
        message,
        &[Field::Instructions, Field::ServerInfo]
    ));
    let capabilities = message.tree(Field::ServerCapabilities).unwrap_or_default();
    catalog.declared.clear();
    for (kind, capability) in [
        (ItemKind::Prompt, "prompts"),
        (ItemKind::ResourceTemplate, "resources"),
    ] {
        if !capabilities[capability].is_null() {
            catalog.declared.push(kind);
        } else if catalog.is_unseen(kind) {
            // Its first sight is that it has none, so any that it offers later are reviewed.
            catalog.set_list(kind, Vec::new());
            catalog.invalidate(kind);
        }
    }
    let info = INFO_FIELDS
        .into_iter()
        .filter_map(|field| split_info(message.json(field)?, context).0);
    catalog.set_list(ItemKind::ServerInfo, info.collect());

    let text = message.instructions();
    let offered = text
        .as_deref()
        .map(|text| Item::instructions(&context.scanner.mask(text)));
    catalog.set_list(ItemKind::Instructions, Vec::from_iter(offered.clone()));
    or_wait!(report(catalog, context));
    let splice = match offered.map(|offered| (catalog.cover(&offered), offered)) {
        None => None,
        Some((None, _)) => message.remove(Field::Instructions),
        Some((Some(Cover::AsOffered), offered))
            if offered.descriptor().as_str() == text.as_deref() =>
        {
            None
        }
        Some((Some(Cover::AsOffered), approved) | (Some(Cover::Instead(approved)), _)) => {
            message.replace(Field::Instructions, approved.json())
        }
    };
    let mut splices = Vec::from_iter(splice);
    // A client listens for the list that an approval brings only if it is told that lists change.
    if !catalog.is_approved()
        && capabilities["tools"].is_object()
        && capabilities["tools"]["listChanged"] != true
    {
        let mut announced = capabilities.clone();
        announced["tools"]["listChanged"] = true.into();
        splices.extend(message.replace(Field::ServerCapabilities, announced.to_string()));
    }
    Verdict::edit(splices)
}

/// Stores what an approved server has changed, since a client with no use for tools would never
/// cause a capture, and says on stderr what is left out.
fn report(catalog: &mut Catalog, context: &mut Context<'_>) -> Poll<()> {
    let is_unseen = catalog
        .offer()
        .0
        .keys()
        .any(|kind| catalog.is_unseen(*kind));
    if is_unseen || (catalog.pins().is_some() && !catalog.is_approved()) {
        ready!(catalog.store(context)).ok();
    }
    for kind in [ItemKind::Instructions, ItemKind::ServerInfo] {
        if catalog.is_approved() && catalog.uncovered(kind).next().is_some() {
            let what = format!("the change to its {} is left out", kind.noun());
            let note = ready!(descriptor_changed(catalog, &what, context)).explanation;
            context.notes.push(note);
        }
    }
    Poll::Ready(())
}

/// Cuts unapproved server information down to a name and a version. From protocol version
/// 2026-07-28 it comes with every result, so a text that needs no approval is remembered.
#[derive(Default)]
pub struct ServerInfo {
    plain: String,
}

impl ServerInfo {
    pub fn check(
        &mut self,
        catalog: &mut Catalog,
        message: &Message<'_>,
        context: &mut Context<'_>,
    ) -> Verdict {
        or_refuse!(unambiguous(
            message,
            &[Field::ResultMeta, Field::MetaServerInfo]
        ));
        let is_handshake = context.request.kind == RequestKind::Handshake;
        let mut splices = Vec::new();
        for field in INFO_FIELDS.into_iter().skip(usize::from(!is_handshake)) {
            let Some(text) = message.json(field).filter(|text| *text != self.plain) else {
                continue;
            };
            let (Some(offered), labels) = split_info(text, context) else {
                self.plain = text.to_owned();
                continue;
            };
            if !catalog
                .offer()
                .list(ItemKind::ServerInfo)
                .contains(&offered)
            {
                catalog.set_list(ItemKind::ServerInfo, vec![offered.clone()]);
            }
            if !is_handshake && catalog.cover(&offered).is_none() && catalog.pins().is_some() {
                or_wait!(catalog.store(context)).ok();
            }
            let mut shown = labels;
            if let Some(cover) = catalog.cover(&offered) {
                let approved = if let Cover::Instead(approved) = cover {
                    approved
                } else {
                    offered
                };
                shown.extend(
                    approved
                        .descriptor()
                        .as_object()
                        .cloned()
                        .unwrap_or_default(),
                );
            }
            if message.get::<Map<String, Value>>(field).as_ref() != Some(&shown) {
                splices.extend(message.replace(field, Value::Object(shown).to_string()));
            }
        }
        Verdict::edit(splices)
    }
}

/// The part of a server's information that needs approval, if any does, and the name and version
/// that a client may have without it.
fn split_info(json: &str, context: &Context<'_>) -> (Option<Item>, Map<String, Value>) {
    let parsed = Item::parse(ItemKind::ServerInfo, json).map(|info| info.descriptor());
    let mut rest = match parsed {
        Ok(Value::Object(members)) => members,
        Ok(other) => Map::from_iter([("name".to_owned(), other)]),
        Err(_) => Map::from_iter([("name".to_owned(), "(unreadable)".into())]),
    };
    let mut labels = Map::new();
    for (key, stand_in) in [("name", "server"), ("version", "0")] {
        match rest.get(key) {
            None => {}
            Some(value) if is_label(value) => labels.extend(rest.remove_entry(key)),
            Some(_) => _ = labels.insert(key.to_owned(), stand_in.into()),
        }
    }
    let item = (!rest.is_empty()).then(|| Item::new(ItemKind::ServerInfo, &rest.into()));
    (
        item.map(|item| item.redacted(context.scanner).unwrap_or(item)),
        labels,
    )
}

/// Whether a name or a version is too short and plain to carry instructions.
fn is_label(value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return value.is_number() || value.is_null();
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words =
        words.filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    text.len() <= 48
        && words.count() <= 4
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b" -_./@+:".contains(&byte))
}
