//! The refusals that ask a person for a review.

use std::task::Poll;

use super::catalog::Catalog;
use crate::approval::ItemKind;
use crate::guard::check::Context;
use crate::guard::refusal::{Evidence, Reason, Refusal};

/// `start` opens the explanation.
pub fn approval_required(
    catalog: &mut Catalog,
    start: &str,
    context: &mut Context<'_>,
) -> Poll<Refusal> {
    let label = &context.settings.label;
    let what = match catalog
        .pins()
        .and(catalog.uncovered(ItemKind::Variable).next())
    {
        Some(name) => format!(
            "{start}{label} is held until a person approves {name}, which loads code into it"
        ),
        None => format!("{start}{label} is held until a person approves its tools"),
    };
    ask_for_review(catalog, Reason::ApprovalRequired, &what, context)
}

pub fn descriptor_changed(
    catalog: &mut Catalog,
    what: &str,
    context: &mut Context<'_>,
) -> Poll<Refusal> {
    let what = format!("{} is approved, but {what}", context.settings.label);
    ask_for_review(catalog, Reason::DescriptorChanged, &what, context)
}

/// Names the command that reviews the server, once all that it shows has been stored.
fn ask_for_review(
    catalog: &mut Catalog,
    reason: Reason,
    what: &str,
    context: &mut Context<'_>,
) -> Poll<Refusal> {
    catalog.store(context).map(|stored| {
        let explanation = match stored {
            Ok(()) => format!(
                "{what}. To review, {}",
                review_instruction(catalog, context)
            ),
            Err(error) => format!("{what}, and they could not be stored for review: {error}."),
        };
        with_capture(catalog, Refusal::new(reason, explanation), context)
    })
}

pub fn with_capture(catalog: &Catalog, refusal: Refusal, context: &Context<'_>) -> Refusal {
    let evidence = Evidence::Capture {
        server_id: context.settings.server_id.clone(),
        snapshot_sha256: catalog.offer().snapshot(),
    };
    Refusal {
        evidence,
        ..refusal
    }
}

pub fn review_instruction(catalog: &Catalog, context: &Context<'_>) -> String {
    let (settings, snapshot) = (context.settings, catalog.offer().snapshot());
    let mut words = vec!["approve", &settings.server_id];
    words.extend(
        snapshot
            .iter()
            .flat_map(|snapshot| ["--snapshot", snapshot]),
    );
    settings.commands.instruction(&words)
}
