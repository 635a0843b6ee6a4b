//! Keeps placeholders from every server and so from every disk. One that a known file tool writes
//! back where it came from gets its value again. Any other is refused, whatever the proxy's options.
//!
//! The proxy has the server itself read the file. The path therefore means what it does to the
//! server, and the server is given no value that it could not read.

use serde_json::{Value, json};

use super::check::{Check, Context, Need, Verdict, or_wait};
use super::file_tools::FileTools;
use super::placeholder;

use super::request::OwnRequest;
use super::restore::{RestoreError, Restorer};
use crate::wire::{Field, Message, Side};

#[derive(Default)]
pub struct Placeholders;

impl Check for Placeholders {
    fn check(&mut self, message: &Message<'_>, context: &mut Context<'_>) -> Verdict {
        if !placeholder::is_in_json(message.bytes()) {
            return Verdict::Pass;
        }
        let Some((tools, tool, mut arguments)) = file_write(message, context) else {
            return refuse(RestoreError::NotFileText, context);
        };
        let key = or_wait!(context.stores.fingerprint_key());
        let replies = &context.request.own_replies;
        let Some((key, file)) =
            key.zip(replies.iter().find_map(|reply| file_text(reply.as_ref()?)))
        else {
            let Some(read) = tools.read_tools.get(replies.len()) else {
                return refuse(RestoreError::Unreadable, context);
            };
            let path = &tools.path_argument;
            let params = json!({"name": read, "arguments": {path: arguments[path]}});
            context.request.own_request = Some(OwnRequest {
                to: Side::Server,
                method: "tools/call",
                params,
            });
            return Verdict::Wait(Need::OwnRequest(fastrand::u64(..)));
        };
        let seen_before = Vec::from_iter(context.masked_values.values());
        let restorer = Restorer::new(file, &seen_before, &key, context.scanner);
        match restorer
            .and_then(|restorer| restorer.restore(&mut arguments, &tools.write_tools[&tool]))
        {
            Ok(()) => Verdict::Edit(Vec::from_iter(
                message.replace(Field::Arguments, arguments.to_string()),
            )),
            Err(error) => refuse(error, context),
        }
    }
}

/// The server's tools, the one that is called and its arguments, if the message is a call of a tool
/// that writes a file and has placeholders only where that file's text can be.
fn file_write(
    message: &Message<'_>,
    context: &mut Context<'_>,
) -> Option<(FileTools, String, Value)> {
    let tool = context.called_tool()?.to_owned();
    let tools = context
        .stores
        .file_tools()
        .filter(|tools| tools.write_tools.contains_key(&tool))?;
    let (arguments, range): (Value, _) = message
        .get(Field::Arguments)
        .zip(message.range(Field::Arguments))?;
    let path = arguments[&tools.path_argument].as_str()?;
    let line = message.bytes();
    let elsewhere = [&line[..range.start], &line[range.end..], path.as_bytes()];
    let is_elsewhere = elsewhere.into_iter().any(placeholder::is_in_json);
    (!is_elsewhere).then_some((tools, tool, arguments))
}

fn file_text(result: &Value) -> Option<&str> {
    match result["content"].as_array()?.as_slice() {
        [block] if result["isError"] != true => block["text"].as_str(),
        _ => None,
    }
}

fn refuse(error: RestoreError, context: &Context<'_>) -> Verdict {
    Verdict::Refuse(error.refusal(&context.settings.label))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::stores::Allowances;
    use crate::guard::testing::{Bench, aws_key};

    #[test]
    fn a_placeholder_is_refused_unless_a_known_tool_writes_it_back() {
        let mut bench = Bench::new(Placeholders);
        let std::task::Poll::Ready(Some(key)) = bench.stores.fingerprint_key() else {
            panic!()
        };
        let masked = format!("A={}\n", placeholder::placeholder(&key, &aws_key()));
        let arguments = json!({"path": ".env", "content": masked});
        assert!(
            bench
                .call(
                    "write_file",
                    json!({"content": "SUNGLASSES_MASKED_ starts each"})
                )
                .passes()
        );
        assert_eq!(
            bench.call("write_file", arguments.clone()).reason(),
            "masked_value"
        );

        bench.stores.file_tools = FileTools::known().next();
        assert_eq!(
            bench.call("move_file", arguments.clone()).reason(),
            "masked_value"
        );
        let mut request = bench.call("write_file", arguments.clone()).request;
        assert_eq!(
            request.own_request.take().unwrap().params,
            json!({"name": "read_text_file", "arguments": {"path": ".env"}})
        );
        let file = format!("A={}\n", aws_key());
        request
            .own_replies
            .push(Some(json!({"content": [{"text": file}]})));
        let sent = bench
            .request(request, json!({"arguments": arguments}))
            .edited();
        assert_eq!(
            sent["params"]["arguments"],
            json!({"path": ".env", "content": file})
        );
    }
}
