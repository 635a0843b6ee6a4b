//! Takes the credentials out of a descriptor, before it is hashed, stored, shown or passed on.

use serde_json::{Map, Value};

use crate::scan::Scanner;

pub const MARKER: &str = "[REDACTED]";

/// `value` with a marker in place of each credential in its strings and keys.
pub fn redacted(value: &Value, scanner: &Scanner) -> Value {
    mask_member(None, value, scanner)
}

fn mask_member(key: Option<&str>, value: &Value, scanner: &Scanner) -> Value {
    match value {
        Value::String(text) => mask_text(key, text, scanner).into(),
        Value::Array(items) => items
            .iter()
            .map(|item| mask_member(key, item, scanner))
            .collect(),
        Value::Object(members) => {
            let mut copy = Map::new();
            for (key, member) in members {
                // Two masked keys must not become one, or a member would be hidden.
                let mut shown = mask_text(None, key, scanner);
                if shown != *key {
                    shown += &format!(" #{}", copy.len() + 1);
                }
                copy.insert(shown, mask_member(Some(key), member, scanner));
            }
            copy.into()
        }
        _ => value.clone(),
    }
}

fn mask_text(key: Option<&str>, text: &str, scanner: &Scanner) -> String {
    let mut found = Vec::new();
    scanner.scan_member(key, text, &mut found);
    found.sort_by_key(|finding| {
        (
            finding.range().start,
            std::cmp::Reverse(finding.range().end),
        )
    });
    let (mut shown, mut copied) = (String::new(), 0);
    for range in found.iter().map(|finding| finding.range()) {
        let (start, end) = (
            text.floor_char_boundary(range.start).max(copied),
            text.ceil_char_boundary(range.end),
        );
        if start < end {
            shown.extend([&text[copied..start], MARKER]);
            copied = end;
        }
    }
    // A scan reports only so many findings, and masking has no such limit.
    scanner.mask(&(shown + &text[copied..])).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_masked_by_its_shape_its_key_or_the_environment() {
        let [shaped, shapeless, own] = [
            ["AKIA", "Q7ZL3MX5R2TW6NVB"],
            ["Zk3Jd8Qw1X", "c7Vb5Nm2Lp"],
            ["q8Zr2LmX", "7vKp4TnB"],
        ]
        .map(|parts| parts.concat());
        let scanner = Scanner::new().with_environment([("MY_TOKEN", own.as_str())]);
        let value =
            json!({"a": format!("use {shaped} or {own}."), "api_key": shapeless, "b": shapeless});
        assert_eq!(
            redacted(&value, &scanner),
            json!({"a": "use [REDACTED] or [REDACTED].", "api_key": "[REDACTED]", "b": shapeless})
        );
    }
}
