//! Under `--mask` or `--mask-for`, replaces each credential in a server's message by a placeholder and says so.
//!
//! A message that cannot be masked is refused. One that can is scanned again, and then goes through
//! the credential check like any other.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde_json::{Value, json};

use super::check::{Check, Context, Verdict, or_wait};
use super::findings::{Findings, excused_fields};
use super::masked_values::{MaskedValues, decode};
use super::output_schemas::OutputSchemas;
use super::placeholder::placeholder;
use super::refusal::Refusal;
use super::request::RequestKind;
use crate::wire::{Field, Hit, Message, Scan, Splice};

const HOW_TO_TREAT: &str = "The real values are unchanged where they are stored. Keep each placeholder exactly as it is. \
    It can be written back only to the same line of the same file,";
/// What follows that where nothing guards the client's own tools, and where our hooks do.
const WITHOUT_HOOKS: &str = "through a file server that Sunglasses knows, and the real value is then put back. \
    Never use one anywhere else, and never write one with a shell or a built-in tool, which would destroy the real value.";
const WITH_HOOKS: &str = "with a tool that writes files, and the real value is then put back. \
    In an edit, leave its line out of the text to be replaced. Anywhere else it is refused.";

#[derive(Default)]
pub struct Masking {
    schemas: OutputSchemas,
}

impl Check for Masking {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let options = &context.settings.options;
        if !options.mask && options.mask_for.is_none() {
            return Verdict::Pass;
        }
        self.schemas.learn(message, context.request.kind);
        let body = [Field::Result, Field::Error, Field::Params]
            .into_iter()
            .find(|field| message.has(*field))
            .and_then(|field| message.range(field));
        let Some((scan, body)) = message
            .scan
            .as_ref()
            .zip(body)
            .filter(|_| !context.request.kind.is_own())
        else {
            return Verdict::Pass;
        };
        let excused = excused_fields(message, context);
        let places = places_of_values(message, scan, body, &excused, context.masked_values);
        if (scan.hits.is_empty() && places.is_empty()) || !context.enforces_credential_rules() {
            return Verdict::Pass;
        }
        let scan = with_remembered(scan, &places);
        let is_excused = |hit: &Hit| hit.is_link_token || excused.contains(&hit.field);
        let Some(findings) = or_wait!(Findings::of(&scan, is_excused, context)) else {
            return Verdict::Pass;
        };
        let tool = context.request.tool.as_deref();
        let may_mask = options.mask || context.stores.may_mask();
        let splices = replacements(message, &findings, &places).filter(|splices| {
            may_mask && !scan.overflowed && self.schemas.allows(tool, message, splices)
        });
        if let Some(mut splices) = splices {
            let what = "this was delivered with placeholders that start with SUNGLASSES_MASKED_";
            let refusal = or_wait!(findings.refusal(what, context));
            if let Some(notices) = notices(message, &refusal, context) {
                splices.extend(notices);
                context.masked = Some(refusal);
                return Verdict::Edit(splices);
            }
        }
        Verdict::Refuse(or_wait!(findings.withhold(context)))
    }
}

/// Each place of a value, with its digest. The first place of each also has its hit.
type Places = Vec<(Range<usize>, [u8; 32], Option<Hit>)>;

/// Where the values of this message and of earlier ones stand in its `body`, whether or not a rule
/// would recognise them there.
fn places_of_values(
    message: &Message<'_>,
    scan: &Scan,
    body: Range<usize>,
    excused: &[Field],
    known: &mut MaskedValues,
) -> Places {
    known.trim();
    for hit in scan.hits.iter().filter(|hit| !excused.contains(&hit.field)) {
        known.remember(message, hit);
    }
    let untouched: Vec<_> = excused
        .iter()
        .filter_map(|field| message.range(*field))
        .collect();
    let mut seen: BTreeSet<_> = scan.hits.iter().map(|hit| hit.digest).collect();
    let found = known
        .find(message, body)
        .filter(|(at, _)| !untouched.iter().any(|range| range.contains(&at.start)));
    let describe = |at: &Range<usize>, hit: &Hit| Hit {
        path: "the message".to_owned(),
        line: None,
        field: Field::Root,
        cut: Some(at.clone()),
        ..hit.clone()
    };
    found
        .map(|(at, hit)| {
            (
                at.clone(),
                hit.digest,
                seen.insert(hit.digest).then(|| describe(&at, hit)),
            )
        })
        .collect()
}

/// The scan, with a hit for each value that is known only from an earlier message.
fn with_remembered<'s>(scan: &'s Scan, places: &Places) -> Cow<'s, Scan> {
    let mut scan = Cow::Borrowed(scan);
    for hit in places.iter().filter_map(|(.., hit)| hit.as_ref()) {
        scan.to_mut().hits.push(hit.clone());
    }
    scan
}

/// `None` if a value that must go cannot be replaced.
fn replacements(
    message: &Message<'_>,
    findings: &Findings<'_>,
    places: &Places,
) -> Option<Vec<Splice>> {
    let (key, line) = (findings.key.as_ref()?, message.bytes());
    let mut to_mask = BTreeSet::new();
    for hit in &findings.hits {
        let start = hit.cut.as_ref()?.start;
        let (at, digest, _) = places.get(places.partition_point(|(at, ..)| at.end <= start))?;
        to_mask.extend([at.contains(&start).then_some(*digest)?, hit.digest]);
    }
    let (mut placeholders, mut splices) = (HashMap::new(), Vec::new());
    for (range, ..) in places
        .iter()
        .filter(|(_, digest, _)| to_mask.contains(digest))
    {
        let make = || {
            Some(placeholder(
                key,
                &decode(str::from_utf8(&line[range.clone()]).ok()?)?,
            ))
        };
        let text = placeholders
            .entry(&line[range.clone()])
            .or_insert_with(make)
            .clone()?;
        splices.push(Splice {
            range: range.clone(),
            text,
        });
    }
    Some(splices)
}

/// What tells the client and the model that values were masked. `None` if there is no place for it.
fn notices(message: &Message<'_>, refusal: &Refusal, context: &Context<'_>) -> Option<Vec<Splice>> {
    let kind = context.request.kind;
    let how = context
        .settings
        .options
        .mask_for
        .as_ref()
        .map_or(WITHOUT_HOOKS, |_| WITH_HOOKS);
    let text = refusal.message().replacen(
        ". If that is a false alarm",
        &format!(". {HOW_TO_TREAT} {how} If that is a false alarm"),
        1,
    );
    if message.has(Field::Error) {
        let end = message
            .range(Field::ErrorMessage)
            .filter(|_| message.get::<String>(Field::ErrorMessage).is_some())?
            .end
            - 1;
        let quoted = Value::from(format!("\n{text}")).to_string();
        return Some(vec![Splice {
            range: end..end,
            text: quoted[1..quoted.len() - 1].to_owned(),
        }]);
    }
    let (body, meta) = match message.json(Field::Result) {
        Some(_) => (Field::Result, Field::ResultMeta),
        None => (Field::Params, Field::Meta),
    };
    let (mut splices, mut new_members) = (Vec::new(), Vec::new());
    let data = format!(
        "\"sunglasses/withheld\":{}",
        serde_json::to_string(&refusal.data()).ok()?
    );
    match message.range(meta) {
        Some(_) => splices.push(message.append(meta, b'}', &data)?),
        None => new_members.push(format!("\"_meta\":{{{data}}}")),
    }
    let block = json!({"type": "text", "text": text}).to_string();
    let is_tool_result =
        kind == RequestKind::Call && message.range(Field::StructuredContent).is_some();
    match message.range(Field::Content) {
        Some(_) => splices.extend(message.append(Field::Content, b']', &block)),
        None if is_tool_result => new_members.push(format!("\"content\":[{block}]")),
        None => {}
    }
    if !new_members.is_empty() {
        splices.push(message.append(body, b'}', &new_members.join(","))?);
    }
    Some(splices)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::request::Request;
    use crate::guard::testing::{Bench, aws_key, call_request, list_request};

    fn bench() -> Bench<Masking> {
        let mut bench = Bench::new(Masking::default());
        bench.settings.options.mask = true;
        bench
    }

    #[test]
    fn a_value_is_replaced_everywhere_and_the_result_says_so() {
        let secret = ["Zk3Jd8Qw1X", "c7Vb5Nm2Lp"].concat();
        let text = format!("é\n\"x\"\nAPI_TOKEN={secret}\nas I said, {secret}.");
        let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"a": [secret]}, "_meta": {}});
        let masked = bench().result(call_request("read"), result).edited()["result"].take();
        let placeholder = masked["structuredContent"]["a"][0].as_str().unwrap();
        assert!(placeholder.starts_with("SUNGLASSES_MASKED_"));
        assert_eq!(
            masked["content"][0]["text"],
            text.replace(&secret, placeholder)
        );
        let notice = masked["content"][1]["text"].as_str().unwrap();
        assert!(
            notice.starts_with("SUNGLASSES_WITHHELD PROHIBITED_CONTENT")
                && notice.contains("in API_TOKEN, line 3")
        );
        assert_eq!(
            masked["_meta"]["sunglasses/withheld"]["reason_code"],
            "PROHIBITED_CONTENT"
        );
    }

    #[test]
    fn what_cannot_be_cut_out_is_withheld() {
        use base64::prelude::*;
        let inside =
            BASE64_STANDARD.encode(format!("some words, then {} and more words", aws_key()));
        for result in [
            json!({aws_key(): 1}),
            json!({"text": inside}),
            json!(aws_key()),
            json!({"a": aws_key(), "_meta": 1}),
        ] {
            assert_eq!(
                bench().result(call_request("read"), result).reason(),
                "prohibited_content"
            );
        }
        let read = Request::new("resources/read", RequestKind::Other);
        assert!(
            bench()
                .result(read, json!({"contents": [{"text": aws_key()}]}))
                .edited()["result"]["_meta"]
                .is_object()
        );
    }

    #[test]
    fn only_a_schema_that_the_placeholder_would_break_prevents_masking() {
        let mut bench = bench();
        let schema =
            json!({"properties": {"id": {"pattern": "^AKIA"}, "note": {"type": "string"}}});
        bench.result(
            list_request(),
            json!({"tools": [{"name": "read", "outputSchema": schema}]}),
        );
        let mut read = |key: &str| {
            bench.result(
                call_request("read"),
                json!({"structuredContent": {key: aws_key()}}),
            )
        };
        assert!(read("note").edited()["result"]["content"][0]["text"].is_string());
        assert_eq!(read("id").reason(), "prohibited_content");
    }

    #[test]
    fn a_value_stays_masked_where_the_lines_that_name_it_are_cut_off() {
        let (mut bench, mut random) = (bench(), fastrand::Rng::with_seed(1));
        let [password, first, last] = [20, 64, 64]
            .map(|length| String::from_iter((0..length).map(|_| random.alphanumeric())));
        let key = ["-----BEGIN PRIVATE", " KEY-----"].concat();
        let mut read = |text: String| bench.result(call_request("read"), json!({"text": text}));
        assert!(read(format!("  value: {password}")).passes());
        read(format!(
            "- name: DB_PASSWORD\n  value: {password}\n{key}\n{first}\n{last}\n"
        ))
        .edited();
        let tail = read(format!("   value: {password}\n {last}\n+PORT=1"))
            .edited()
            .to_string();
        assert!(
            !tail.contains(&password) && !tail.contains(&last) && tail.contains("+PORT=1"),
            "{tail}"
        );
    }
}
