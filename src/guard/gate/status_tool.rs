//! The one tool of ours, which tells the model that tools are held and how a person can review them.
//! It has no text from the server, and can approve nothing.

use serde_json::{Value, json};

use super::catalog::Catalog;
use super::review::review_instruction;
use crate::approval::ItemKind;
use crate::guard::check::{Context, Verdict};
use crate::guard::page::STATUS_TOOL;
use crate::text::count;
use crate::wire::{Era, Message};

pub fn descriptor(catalog: &Catalog, context: &Context<'_>) -> Value {
    json!({
        "name": STATUS_TOOL,
        "description": status(catalog, context),
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}

/// The answer to a call of the tool.
pub fn result(catalog: &Catalog, call: &Message<'_>, context: &Context<'_>) -> Verdict {
    answer(
        json!({"content": [{"type": "text", "text": status(catalog, context)}]}),
        call.era(),
    )
}

/// A list that has this tool alone.
pub fn list(catalog: &Catalog, request: &Message<'_>, context: &Context<'_>) -> Verdict {
    let mut list = json!({"tools": [descriptor(catalog, context)]});
    if request.era() == Era::Modern {
        (list["ttlMs"], list["cacheScope"]) = (0.into(), "private".into());
    }
    answer(list, request.era())
}

fn answer(mut result: Value, era: Era) -> Verdict {
    if era == Era::Modern {
        result["resultType"] = "complete".into();
    }
    Verdict::Answer(result)
}

fn status(catalog: &Catalog, context: &Context<'_>) -> String {
    let label = &context.settings.label;
    let held = match (catalog.is_approved(), catalog.held(ItemKind::Tool).count()) {
        (true, 0) => {
            return format!(
                "Sunglasses guards {label}. None of its tools waits for a review. If some are missing, ask the person to restart the client."
            );
        }
        (true, held) => count(held, "new or changed tool"),
        (false, _) => "all the tools".to_owned(),
    };
    format!(
        "Sunglasses is holding back {held} of {label} until a person has reviewed them. You cannot approve them, and neither can this tool. If the task needs them, ask the person to {}",
        review_instruction(catalog, context)
    )
}
