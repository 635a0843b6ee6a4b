//! Under `--mask`, replaces each credential in a server's message by a placeholder and says so.
//!
//! A message that cannot be masked is passed on as it is, for the credential check to refuse. That
//! check also sees the masked message, which has been scanned again.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::{Value, json};

use super::check::{Check, Context, Verdict, or_wait};
use super::findings::{Findings, excused_fields};
use super::output_schemas::OutputSchemas;
use super::placeholder::placeholder;
use super::refusal::Refusal;
use super::request::RequestKind;
use crate::wire::{Field, Hit, Message, Splice};

const HOW_TO_TREAT: &str = "The real values are unchanged where they are stored. Keep each placeholder exactly as it is. \
    It can be written back only to the same line of the same file, through a file server that Sunglasses knows, and the real value is then put back. \
    Never use one anywhere else, and never write one with a shell or a built-in tool, which would destroy the real value.";

#[derive(Default)]
pub struct Masking {
    schemas: OutputSchemas,
}

impl Check for Masking {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        let options = &context.settings.options;
        if !options.mask || options.observe {
            return Verdict::Pass;
        }
        self.schemas.learn(message, context.request.kind);
        let is_delivered = !matches!(context.request.kind, RequestKind::Fetch(_));
        let Some(scan) = message
            .scan
            .as_ref()
            .filter(|scan| !scan.hits.is_empty() && !scan.overflowed && is_delivered)
        else {
            return Verdict::Pass;
        };
        let excused = excused_fields(message, context);
        let is_excused = |hit: &Hit| hit.is_link_token || excused.contains(&hit.field);
        let Some(findings) = or_wait!(Findings::of(scan, is_excused, context)) else {
            return Verdict::Pass;
        };
        let Some(mut splices) = replace_values(message, &findings, &excused) else {
            return Verdict::Pass;
        };
        if !self
            .schemas
            .allows(context.request.tool.as_deref(), message, &splices)
        {
            return Verdict::Pass;
        }
        let what = "this was delivered with placeholders that start with SUNGLASSES_MASKED_";
        let refusal = or_wait!(findings.refusal(what, context));
        let Some(notices) = notices(message, &refusal, context.request.kind) else {
            return Verdict::Pass;
        };
        splices.extend(notices);
        context.masked = Some(refusal);
        Verdict::Edit(splices)
    }
}

/// Replaces each value wherever it stands, also where no rule would have recognised it.
fn replace_values(
    message: &Message<'_>,
    findings: &Findings<'_>,
    excused: &[Field],
) -> Option<Vec<Splice>> {
    let (key, line) = (findings.key.as_ref()?, message.bytes());
    let body = [Field::Result, Field::Error, Field::Params]
        .into_iter()
        .find_map(|field| message.range(field))?;
    let mut spellings = BTreeSet::new();
    for hit in &findings.hits {
        let cut = hit.cut.clone().filter(|cut| body.contains(&cut.start))?;
        spellings.insert(str::from_utf8(&line[cut]).ok()?);
    }
    let placeholders: Option<Vec<String>> = (spellings.iter())
        .map(|spelling| {
            Some(placeholder(
                key,
                &serde_json::from_str::<String>(&format!("\"{spelling}\"")).ok()?,
            ))
        })
        .collect();
    let placeholders = placeholders?;
    let searcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(&spellings)
        .ok()?;
    let untouched: Vec<_> = excused
        .iter()
        .filter_map(|field| message.range(*field))
        .collect();
    let found = searcher.find_iter(aho_corasick::Input::new(line).range(body));
    let found = found.filter(|found| !untouched.iter().any(|range| range.contains(&found.start())));
    let splices = found.map(|found| Splice {
        range: found.range(),
        text: placeholders[found.pattern()].clone(),
    });
    Some(splices.collect())
}

/// What tells the client and the model that values were masked. `None` if there is no place for it.
fn notices(message: &Message<'_>, refusal: &Refusal, kind: RequestKind) -> Option<Vec<Splice>> {
    let text = refusal.message().replacen(
        ". If that is a false alarm",
        &format!(". {HOW_TO_TREAT} If that is a false alarm"),
        1,
    );
    if message.json(Field::Error).is_some() {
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
    fn what_cannot_be_cut_out_is_left_for_the_credential_check() {
        use base64::prelude::*;
        let inside =
            BASE64_STANDARD.encode(format!("some words, then {} and more words", aws_key()));
        for result in [
            json!({aws_key(): 1}),
            json!({"text": inside}),
            json!(aws_key()),
            json!({"a": aws_key(), "_meta": 1}),
        ] {
            assert!(
                bench()
                    .result(call_request("read"), result.clone())
                    .passes(),
                "{result}"
            );
        }
        let read = Request::new("resources/read", RequestKind::Other);
        assert!(
            !bench()
                .result(read, json!({"contents": [{"text": aws_key()}]}))
                .passes()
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
        let mut is_masked = |key: &str| {
            !bench
                .result(
                    call_request("read"),
                    json!({"structuredContent": {key: aws_key()}}),
                )
                .passes()
        };
        assert!(is_masked("note") && !is_masked("id"));
    }
}
