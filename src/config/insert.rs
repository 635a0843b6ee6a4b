//! Adds an item to a list in a JSON or TOML config, and takes a part out again. All other bytes stay.

use std::ops::Range;

use serde_json::{Value, json};

use super::document::{BOM, Document};
use super::lines;
use super::rewrite::EditError;
use super::spell::{Speller, quoted};
use super::splice::{self, Editor, Splice};
use super::syntax::Syntax;
use super::tree::{Kind, Layout, Node};

impl<'t> Document<'t> {
    /// Parses all of `text`, however large it is.
    pub fn whole(syntax: Syntax, text: &'t str) -> Result<Document<'t>, super::error::ParseError> {
        Document::parse_for(syntax, text, &[Vec::new()])
    }

    pub fn value(&self) -> Value {
        self.root.value()
    }

    /// The text with `item`, a map, at the end of the list at `path`. What is missing of the path is added.
    pub fn with_item(&self, path: &[&str], item: &Value) -> Result<String, EditError> {
        let mut wanted = self.value();
        let list = path.iter().try_fold(&mut wanted, |map, key| {
            (map.is_object() || map.is_null()).then(|| &mut map[key])
        });
        match list.ok_or(EditError::Layout)? {
            Value::Array(items) => items.push(item.clone()),
            missing @ Value::Null => *missing = json!([item]),
            _ => return Err(EditError::Layout),
        }
        let splice = match self.syntax {
            Syntax::Toml => self.table_at_end(path, item),
            _ => self.json_member(path, item),
        };
        self.proved(vec![splice.ok_or(EditError::Layout)?], &wanted)
    }

    /// The text without the member or the item at `path`, in which a number is a place in a list.
    /// A TOML table that has no header goes with its last member.
    pub fn without(&self, path: &[String]) -> Result<String, EditError> {
        let (mut steps, mut node) = (Vec::new(), &self.root);
        for key in path {
            let at = match node.kind {
                Kind::List(_) => key.parse().ok().filter(|at| *at < node.children().len()),
                _ => node.children().iter().rposition(|child| child.key == *key),
            };
            let at = at.ok_or(EditError::Layout)?;
            steps.push((node, at));
            node = &node.children()[at].node;
        }
        let &(parent, at) = steps.last().ok_or(EditError::Layout)?;
        let mut editor = Editor {
            document: self,
            speller: Speller::new(self, parent, ""),
            command_key: "",
            backed_up: false,
            splices: Vec::new(),
        };
        match parent.layout {
            Layout::Flow => editor.remove(parent, at..at + 1).ok_or(EditError::Layout)?,
            _ => editor.splices = self.table_cuts(parent, at),
        }
        let goes_too = |(node, _): &&(&Node, usize)| {
            node.layout == Layout::Table && node.span.is_empty() && node.children().len() == 1
        };
        let depth = steps.len() - steps[1..].iter().rev().take_while(goes_too).count();
        let mut wanted = self.value();
        remove(&mut wanted, &path[..depth]).ok_or(EditError::Layout)?;
        self.proved(editor.splices, &wanted)
    }

    /// The lines of a TOML table, each with the blank lines before it.
    fn table_cuts(&self, parent: &Node, at: usize) -> Vec<Splice> {
        let (child, mut ranges) = (&parent.children()[at], Vec::new());
        splice::atoms(child.start, &child.node, &mut ranges);
        let cut = |range: Range<usize>| {
            let before = self.text[..range.start].trim_end().len();
            let start = lines::end(self.text, before).min(range.start);
            (start..lines::end(self.text, range.end), String::new())
        };
        ranges.into_iter().map(cut).collect()
    }

    fn table_at_end(&self, path: &[&str], item: &Value) -> Option<Splice> {
        let at = lines::end(self.text, self.text.trim_end().len());
        let (ending, speller) = (
            lines::ending(self.text, at),
            Speller::new(self, &self.root, ""),
        );
        let members = item.as_object()?.iter();
        let members = members.map(|(key, value)| speller.member(key, value, Layout::Table));
        let table = [
            String::new(),
            String::new(),
            format!("[[{}]]", path.join(".")),
        ];
        Some((
            at..at,
            Vec::from_iter(table.into_iter().chain(members)).join(ending),
        ))
    }

    fn json_member(&self, path: &[&str], item: &Value) -> Option<Splice> {
        let (mut parent, mut missing) = (&self.root, path);
        while let Some(node) = missing.first().and_then(|key| parent.get(key)) {
            (parent, missing) = (node, &missing[1..]);
        }
        let first = self.root.children().first();
        let step = first.map_or(Some("  "), |first| {
            Some(lines::break_before(self.text, first.start)?.trim_start_matches(['\r', '\n']))
        });
        let text = match missing.split_first() {
            None => pretty(item, step),
            Some((key, below)) => {
                let value = below
                    .iter()
                    .rfold(json!([item]), |value, key| json!({*key: value}));
                format!("{}: {}", quoted(key), pretty(&value, step))
            }
        };
        let open = (parent.span.start + 1).min(self.text.len());
        let line = &self.text[lines::start(self.text, open)..open];
        let outer = lines::ending(self.text, open).to_owned()
            + &line[..line.len() - line.trim_start().len()];
        let inner = outer.clone() + step.unwrap_or_default();
        let (at, text) = match (parent.children().last(), step) {
            (Some(last), _) => match lines::break_before(self.text, last.start) {
                Some(line_break) => (
                    last.node.span.end,
                    format!(",\n{text}").replace('\n', line_break),
                ),
                None => (
                    last.node.span.end,
                    format!(", {}", text.replace('\n', &outer)),
                ),
            },
            // Space that stands between the brackets already stays at the end, so that it can come back.
            (None, Some(_)) if parent.span.len() == 2 || std::ptr::eq(parent, &self.root) => {
                (open, format!("\n{text}").replace('\n', &inner) + &outer)
            }
            (None, _) => (open, text.replace('\n', &outer)),
        };
        Some((at..at, text))
    }

    /// The spliced text, if it means `wanted`.
    fn proved(&self, mut splices: Vec<Splice>, wanted: &Value) -> Result<String, EditError> {
        let text = splice::apply(self.text, 0..self.text.len(), &mut splices);
        let means_it = |text: &String| {
            Document::whole(self.syntax, text).is_ok_and(|after| after.value() == *wanted)
        };
        let text = text.filter(means_it).ok_or(EditError::Layout)?;
        Ok(if self.has_bom {
            BOM.to_owned() + &text
        } else {
            text
        })
    }
}

/// `value` with `step` for each level of indentation, or on one line.
fn pretty(value: &Value, step: Option<&str>) -> String {
    let Some(step) = step else {
        return value.to_string();
    };
    let text = format!("{value:#}");
    let lines = text.lines().map(|line| {
        let content = line.trim_start();
        step.repeat((line.len() - content.len()) / 2) + content
    });
    Vec::from_iter(lines).join("\n")
}

fn remove(value: &mut Value, path: &[String]) -> Option<Value> {
    match (value, path) {
        (Value::Array(items), [at]) => Some(items.remove(at.parse().ok()?)),
        (Value::Object(members), [key]) => members.remove(key),
        (Value::Array(items), [at, rest @ ..]) => {
            remove(items.get_mut(at.parse::<usize>().ok()?)?, rest)
        }
        (Value::Object(members), [key, rest @ ..]) => remove(members.get_mut(key)?, rest),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_comes_out_as_it_went_in() {
        let item = json!({"hooks": [{"command": "a \"b\"", "timeout": 3}]});
        let json = [
            ("{}", 1),
            ("\u{feff}{\r\n\t\"a\": 1 // One.\r\n}\r\n", 1),
            ("{\"a\":1,\"hooks\":{}}", 2),
            ("{\n  \"hooks\": {\n  }\n}", 2),
            ("{\n    \"hooks\": {\n        \"Pre\": [{}]\n    },\n}\n", 3),
            ("{\n  \"hooks\": { \"Pre\": [] }\n}", 3),
        ];
        let toml = [
            ("", 3),
            ("a = 1", 3),
            ("[b]\r\nc = 1 # One.\r\n# The end.\r\n\r\n", 3),
            ("[[hooks.Pre]]\nx = 1\n\n[hooks.state]\n", 3),
        ];
        let cases = [(Syntax::Json, &json[..]), (Syntax::Toml, &toml[..])];
        for (syntax, (text, depth)) in cases
            .iter()
            .flat_map(|(syntax, all)| all.iter().map(|case| (*syntax, *case)))
        {
            let added = Document::whole(syntax, text)
                .unwrap()
                .with_item(&["hooks", "Pre"], &item)
                .unwrap();
            assert_eq!(
                added.matches('\n').count() == added.matches("\r\n").count(),
                text.contains('\r') || !added.contains('\n')
            );
            let document = Document::whole(syntax, &added).unwrap();
            let last = document.value()["hooks"]["Pre"].as_array().unwrap().len() - 1;
            let path = ["hooks".to_owned(), "Pre".to_owned(), last.to_string()];
            assert_eq!(document.without(&path[..depth]).unwrap(), text, "{added}");
        }
    }

    #[test]
    fn a_list_that_cannot_grow_is_an_error() {
        for (syntax, text) in [
            (Syntax::Json, r#"{"hooks": 1}"#),
            (Syntax::Json, ""),
            (Syntax::Toml, "hooks = { Pre = [] }"),
        ] {
            let added = Document::whole(syntax, text)
                .map(|document| document.with_item(&["hooks", "Pre"], &json!({"a": 1})));
            assert!(!matches!(added, Ok(Ok(_))), "{text}");
        }
    }
}
