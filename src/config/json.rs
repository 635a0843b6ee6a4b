//! Reads JSON, with comments and trailing commas, into the tree.

use std::borrow::Cow;
use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::error::{MAX_DEPTH, ParseError};
use super::tree::{Child, Kind, Node};

/// What the most lenient of the clients accepts.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn parse(text: &str) -> Result<Node<'_>, ParseError> {
    match without_lone_surrogates(text) {
        Cow::Borrowed(text) => read(text, text, |string| string),
        Cow::Owned(mended) => read(text, &mended, |string| Cow::Owned(string.into_owned())),
    }
}

type Keep<'m, 't> = fn(Cow<'m, str>) -> Cow<'t, str>;

/// Parses `mended`, whose ranges are those of `text`.
fn read<'m, 't>(
    text: &'t str,
    mended: &'m str,
    keep: Keep<'m, 't>,
) -> Result<Node<'t>, ParseError> {
    let parsed = jsonc_parser::parse_to_ast(mended, &CollectOptions::default(), &DIALECT);
    let parsed = parsed.map_err(|error| match error.kind() {
        ParseErrorKind::NestingDepthExceeded => ParseError::too_deep(text, error.range().start),
        kind => ParseError::at(text, error.range().start, format!("invalid JSON ({kind})")),
    })?;
    match parsed.value {
        Some(value) => convert(text, value, 0, keep),
        None => Ok(Node::new(0..0, Kind::Other(""))),
    }
}

fn convert<'m, 't>(
    text: &'t str,
    value: Value<'m>,
    depth: usize,
    keep: Keep<'m, 't>,
) -> Result<Node<'t>, ParseError> {
    let span = range(&value);
    let kind = match value {
        Value::Object(_) | Value::Array(_) if depth == MAX_DEPTH => {
            return Err(ParseError::too_deep(text, span.start));
        }
        Value::Object(object) => {
            let mut members = Vec::with_capacity(object.properties.len());
            for property in object.properties {
                let key_span = range(&property.name);
                on_one_line(text, &key_span)?;
                let key = match property.name {
                    jsonc_parser::ast::ObjectPropName::String(name) => keep(name.value),
                    word => word.into_string().into(),
                };
                members.push(Child {
                    start: key_span.start,
                    key,
                    key_span,
                    node: convert(text, property.value, depth + 1, keep)?,
                });
            }
            Kind::Map(members)
        }
        Value::Array(array) => {
            let mut items = Vec::with_capacity(array.elements.len());
            for element in array.elements {
                let node = convert(text, element, depth + 1, keep)?;
                items.push(Child::item(node.span.start, node));
            }
            Kind::List(items)
        }
        Value::StringLit(string) => {
            on_one_line(text, &span)?;
            Kind::Text(keep(string.value))
        }
        _ => Kind::Other(&text[span.clone()]),
    };
    Ok(Node::new(span, kind))
}

/// The parser lets a line break inside a string through, and no client does.
fn on_one_line(text: &str, string: &Range<usize>) -> Result<(), ParseError> {
    match memchr::memchr2(b'\r', b'\n', text[string.clone()].as_bytes()) {
        Some(_) => Err(ParseError::at(
            text,
            string.start,
            "invalid JSON (a line break inside a string)",
        )),
        None => Ok(()),
    }
}

fn range(ranged: &impl Ranged) -> Range<usize> {
    ranged.start()..ranged.end()
}

/// Node writes half a surrogate pair when it cuts a string inside an emoji, and reads it back
/// happily. Rust's parsers refuse it, so each is replaced by an escape of the same length.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = Cow::Borrowed(text);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => next = at + 12,
            Some(0xd800..0xe000) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}
