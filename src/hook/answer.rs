//! Works out whose event it is and what it asks, and puts the verdict in that client's form.

use serde_json::Value;

use super::event::{EventError, ToolKind, ToolUse, text_of};
use super::judge::{Judge, Replacement};
use super::stopped::Stopped;
use crate::client::{Catalog, EventForm, Hooks, Moment, fill};
use crate::commands::Commands;
use crate::guard::Refusal;
use crate::host::Host;
use crate::install::Inspector;
use crate::install::hooks::{HookArgs, Standing, is_wrapped_call};
use crate::launch::Address;
use crate::policy::{Policy, locate};
use crate::proxy::OneCall;
use crate::state::StateRoot;

/// The answer to `event`. A clean call has none, so that the client goes on as it would have.
pub fn answer(
    event: &Value,
    args: &HookArgs,
    host: &Host,
    state: &StateRoot,
    commands: &Commands,
) -> Result<Option<Value>, EventError> {
    let mut host = host.clone();
    if let Some(cwd) = event["cwd"]
        .as_str()
        .or(event["workspace_roots"][0].as_str())
    {
        host.cwd.push(cwd);
    }
    let mut catalog = Catalog::load_only(state, &args.client);
    if let Some(other) = real_sender(event, &catalog, state) {
        // Its own hook gets this event too.
        if Standing::in_client(&Inspector::new(&host, state), &other.clients[0]).is_guarded() {
            return Ok(None);
        }
        catalog = other;
    }
    let client = catalog
        .clients
        .first()
        .and_then(|client| Some((&client.id, client.hooks.as_ref()?)));
    let (id, hooks) = client.ok_or_else(|| EventError::UnknownClient(args.client.clone()))?;
    let name = text_of(event, "hook_event_name")?;
    let Some(form) = hooks.event(name) else {
        // Of the events that only another client's file asks for, none can be answered. And a
        // client that is refused its stop would run for ever.
        let is_harmless =
            !id.eq_ignore_ascii_case(&args.client) || event["stop_hook_active"] == true;
        return is_harmless
            .then_some(None)
            .ok_or_else(|| EventError::UnknownEvent(name.to_owned()));
    };

    let calls = match form.moment {
        Moment::Resume => &[],
        Moment::LastLook => event["tool_calls"]
            .as_array()
            .ok_or(EventError::Lacks("tool_calls".to_owned()))?
            .as_slice(),
        _ => std::slice::from_ref(event),
    };
    let mut tools = calls
        .iter()
        .map(|call| ToolUse::new(call, form, &hooks.tools))
        .collect::<Result<Vec<_>, _>>()?;
    tools.retain(|tool| match tool.kind {
        ToolKind::Other => !is_wrapped_call(tool.name, hooks, &catalog, &host),
        ToolKind::Write => form.moment != Moment::After || !hooks.tools.hides_write_output,
        _ => true,
    });
    if tools.is_empty() && form.moment != Moment::Resume {
        return Ok(None);
    }

    let server = HookArgs {
        client: id.clone(),
        ..args.clone()
    }
    .as_server();
    let address = Address {
        args: &server,
        host: &host,
        state,
        commands,
        trial: None,
    };
    let policy = args
        .policy
        .as_ref()
        .map(|path| Policy::load(locate(path, &host.cwd, &host, state)))
        .transpose()?;
    let conversation = event[hooks.conversation.as_deref().unwrap_or("session_id")].as_str();
    let checks = OneCall::new(address, policy, id, conversation.map(str::to_owned))?;
    let mut judge = Judge {
        checks,
        hooks,
        host: &host,
        state,
    };
    let (conversation, can_replace) = (conversation.unwrap_or_default(), form.replace.is_some());
    let (verdict, output) = match (form.moment, &tools[..]) {
        (Moment::Before, [tool]) if tool.input.is_null() => {
            return Err(EventError::Lacks("tool_input".to_owned()));
        }
        (Moment::Before, [tool]) => (judge.before(tool, can_replace), &Value::Null),
        (Moment::After, [tool]) => (
            judge.after(tool, tool.output(form)?, can_replace),
            tool.output(form)?,
        ),
        (Moment::LastLook, _) => {
            return Ok(last_look(&mut judge, &tools, form, conversation)
                .map(|reason| deny(form, reason, &Value::Null)));
        }
        _ => {
            return Ok(still_stopped(&mut judge, conversation)
                .map(|reason| deny(form, reason, &Value::Null)));
        }
    };
    Ok(match verdict {
        Ok(replacement) => replacement.map(|replacement| replace(form, replacement)),
        Err(refusal) => Some(deny(form, refusal.message(), output)),
    })
}

/// The client that sent `event`, if that is another than the one whose file the hook is in.
fn real_sender(event: &Value, catalog: &Catalog, state: &StateRoot) -> Option<Catalog> {
    let is_from = |hooks: &Hooks| event.get(&hooks.marker).is_some();
    let hooks = catalog
        .clients
        .first()?
        .hooks
        .as_ref()
        .filter(|hooks| !is_from(hooks))?;
    let mut others = hooks
        .also_loaded_by
        .iter()
        .map(|id| Catalog::load_only(state, id));
    others.find(|other| {
        other
            .clients
            .first()
            .and_then(|client| client.hooks.as_ref())
            .is_some_and(is_from)
    })
}

/// Why the turn must end, if an output that could not be masked is about to be sent.
fn last_look(
    judge: &mut Judge,
    tools: &[ToolUse],
    form: &EventForm,
    conversation: &str,
) -> Option<String> {
    let refused = tools.iter().filter_map(|tool| {
        judge
            .after(tool, tool.output(form).unwrap_or(tool.members), false)
            .err()
    });
    let refusals: Vec<Refusal> = refused.collect();
    let what = "this conversation is stopped, and the model has not been sent its last output, which could not be masked. Start another with /clear. This is";
    let stopped = Stopped {
        reason: Vec::from_iter(
            refusals
                .iter()
                .map(|refusal| refusal.clone().saying(what).message()),
        )
        .join("\n"),
        fingerprints: refusals.iter().flat_map(Refusal::fingerprints).collect(),
    };
    refusals.first()?;
    Some(match stopped.save(judge.state, conversation) {
        Ok(()) => stopped.reason,
        Err(error) => format!(
            "{}\nAnother prompt here would send it, because {error}",
            stopped.reason
        ),
    })
}

fn still_stopped(judge: &mut Judge, conversation: &str) -> Option<String> {
    let stopped = match Stopped::read(judge.state, conversation) {
        Ok(stopped) => stopped?,
        Err(error) => return Some(error.to_string()),
    };
    let is_allowed = !stopped.fingerprints.is_empty()
        && stopped
            .fingerprints
            .iter()
            .all(|fingerprint| judge.checks.is_allowed(fingerprint));
    (!is_allowed).then_some(stopped.reason)
}

fn replace(form: &EventForm, Replacement { value, notice }: Replacement) -> Value {
    let text = match value.pointer(&form.text).unwrap_or(&value) {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    // Some clients show it as an error, so it starts by saying that it is none.
    let text = format!("{notice}\nThe tool ran, and this is its output:\n{text}");
    let names = [
        ("{value}", &value),
        ("{reason}", &notice.into()),
        ("{text}", &text.into()),
    ];
    fill(form.replace.as_ref().unwrap_or_default(), &names)
}

/// A client that cannot withhold an `output` is given an empty one of the same shape.
fn deny(form: &EventForm, reason: String, output: &Value) -> Value {
    match &form.deny {
        Some(template) => fill(template, &[("{reason}", &reason.into())]),
        None => replace(
            form,
            Replacement {
                value: emptied(output),
                notice: reason,
            },
        ),
    }
}

fn emptied(value: &Value) -> Value {
    // These say which shape the rest has.
    let is_tag = |key: &str, member: &Value| {
        ["type", "mode"].contains(&key) && member.as_str().is_some_and(|tag| tag.len() < 16)
    };
    match value {
        Value::String(_) => Value::from(""),
        Value::Array(_) => Value::Array(Vec::new()),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| {
                (
                    key,
                    if is_tag(key, member) {
                        member.clone()
                    } else {
                        emptied(member)
                    },
                )
            })
            .collect(),
        other => other.clone(),
    }
}
