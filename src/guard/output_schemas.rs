//! Remembers the tools' `outputSchema`s, because clients reject a result that breaks its own.

use std::collections::BTreeMap;

use serde_json::Value;

use super::page::parse_page;
use super::request::RequestKind;
use crate::approval::ItemKind;
use crate::wire::{Field, Message, Splice};

/// The keywords by which a schema can reject one string in the place of another.
const STRING_KEYWORDS: [&str; 7] = [
    "pattern",
    "format",
    "enum",
    "const",
    "maxLength",
    "minLength",
    "patternProperties",
];
/// Past this many, a server's tools are forgotten and learned again.
const MAX_SCHEMAS: usize = 20_000;

/// By tool, the JSON text of each schema that has such a keyword.
#[derive(Default)]
pub struct OutputSchemas(BTreeMap<String, String>);

impl OutputSchemas {
    /// Takes the schemas from `reply`, if it is a page of tools.
    pub fn learn(&mut self, reply: &Message<'_>, kind: RequestKind) {
        let (RequestKind::List {
            kind: ItemKind::Tool,
            ..
        }
        | RequestKind::Fetch(ItemKind::Tool)) = kind
        else {
            return;
        };
        if self.0.len() > MAX_SCHEMAS {
            self.0.clear();
        }
        for (tool, _) in parse_page(ItemKind::Tool, reply).unwrap_or_default() {
            let schema = tool.descriptor()["outputSchema"].to_string();
            match STRING_KEYWORDS
                .iter()
                .any(|keyword| schema.contains(&format!("\"{keyword}\":")))
            {
                true => self.0.insert(tool.name, schema),
                false => self.0.remove(&tool.name),
            };
        }
    }

    /// Whether the structured content of `tool`'s result still fits its schema after `splices`.
    pub fn allows(&self, tool: Option<&str>, result: &Message<'_>, splices: &[Splice]) -> bool {
        let schema = tool.and_then(|tool| self.0.get(tool));
        let Some((schema, range)) = schema.zip(result.range(Field::StructuredContent)) else {
            return true;
        };
        if !splices
            .iter()
            .any(|splice| range.contains(&splice.range.start))
        {
            return true;
        }
        let masked = serde_json::from_slice::<Value>(&result.spliced(splices.to_vec()));
        masked.is_ok_and(|masked| {
            is_valid(schema, &masked["result"]["structuredContent"]).unwrap_or(false)
        })
    }
}

/// `None` if the schema cannot be compiled.
fn is_valid(schema: &str, value: &Value) -> Option<bool> {
    const LOCATION: &str = "urn:sunglasses:output";
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    // A loader that knows no scheme keeps a `$ref` from reading a file.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    compiler
        .add_resource(LOCATION, serde_json::from_str(schema).ok()?)
        .ok()?;
    let index = compiler.compile(LOCATION, &mut schemas).ok()?;
    Some(schemas.validate(value, index).is_ok())
}
