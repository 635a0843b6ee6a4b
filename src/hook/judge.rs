//! Judges one use of a built-in tool: its input before it runs, and its output afterwards.

use std::path::Path;

use serde_json::{Value, json};

use super::event::{ToolKind, ToolUse, resolve};
use super::writes::Writes;
use super::{patch, shell};
use crate::client::{Hooks, Moment, read_text_up_to};

use crate::guard::{Reason, Refusal, Request, RequestKind, RestoreError, has_placeholder};
use crate::host::Host;
use crate::policy::real_path;
use crate::proxy::OneCall;
use crate::state::StateRoot;
use crate::wire::{Field, Side};

/// A larger file is not read beforehand. What a tool shows of it is still checked.
const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_PATH: usize = 4096;

pub struct Judge<'a> {
    pub checks: OneCall,
    pub hooks: &'a Hooks,
    /// With the client's working directory.
    pub host: &'a Host,
    pub state: &'a StateRoot,
}

/// What takes the place of a tool's input or output.
pub struct Replacement {
    pub value: Value,
    pub notice: String,
}

impl Judge<'_> {
    /// `Ok(None)` lets the call run as it is.
    pub fn before(
        &mut self,
        tool: &ToolUse,
        can_replace: bool,
    ) -> Result<Option<Replacement>, Refusal> {
        let mut request = self.request(tool);
        let judged = self.check_input(tool, can_replace, &mut request);
        judged.inspect_err(|refusal| self.checks.record(&request, true, refusal))
    }

    /// `Ok(None)` lets the output through as it is.
    pub fn after(
        &mut self,
        tool: &ToolUse,
        output: &Value,
        can_replace: bool,
    ) -> Result<Option<Replacement>, Refusal> {
        let mut request = self.request(tool);
        // A part of a file can show a value without the line that names it.
        if let Some(path) = request.file.as_ref().filter(|_| can_replace)
            && let Ok(text) = read_text_up_to(&resolve(path, self.host), LARGEST_FILE)
        {
            self.checks.remember_values(&result_line(&text.into()));
        }
        self.checks.pipeline.settings.options.mask = can_replace;
        let checked = self
            .checks
            .check(Side::Server, &result_line(output), &mut request);
        let edited = checked.inspect_err(|refusal| self.checks.record(&request, false, refusal))?;
        Ok(edited.map(|message| {
            let mut result: Value = message.get(Field::Result).unwrap_or_default();
            Replacement {
                notice: result["content"][0]["text"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
                value: result["output"].take(),
            }
        }))
    }

    fn check_input(
        &mut self,
        tool: &ToolUse,
        can_replace: bool,
        request: &mut Request,
    ) -> Result<Option<Replacement>, Refusal> {
        self.keep_out_of_state(tool)?;
        let restores = tool.kind == ToolKind::Write
            && can_replace
            && has_placeholder(tool.input.to_string().as_bytes());
        let restored = restores.then(|| self.restore(tool)).transpose()?;
        self.stop_unmaskable_reads(tool, request)?;

        let options = &mut self.checks.pipeline.settings.options;
        options.no_scan = !matches!(tool.kind, ToolKind::Shell | ToolKind::Other);
        let params =
            json!({"name": tool.name, "arguments": restored.as_ref().unwrap_or(tool.input)});
        let line = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.checks
            .check(Side::Client, line.to_string().as_bytes(), request)?;
        Ok(restored.map(|value| Replacement {
            value,
            notice: String::new(),
        }))
    }

    fn restore(&mut self, tool: &ToolUse) -> Result<Value, Refusal> {
        let key = self.checks.fingerprint_key().ok_or(RestoreError::NotInFile);
        let (tools, host, pipeline) = (&self.hooks.tools, self.host, &self.checks.pipeline);
        let restored = key.and_then(|key| {
            Writes {
                tools,
                host,
                key,
                scanner: &pipeline.scanner,
            }
            .restore(tool.input)
        });
        restored.map_err(|error| error.refusal(&pipeline.settings.label))
    }

    /// Takes each argument that could be a path for one, so that this holds for tools that we do not know.
    fn keep_out_of_state(&self, tool: &ToolUse) -> Result<(), Refusal> {
        let tools = &self.hooks.tools;
        let (mut values, mut paths) = (vec![tool.input], Vec::new());
        while let Some(value) = values.pop().filter(|_| tool.kind != ToolKind::Shell) {
            match value {
                Value::String(text) => paths.extend(patch::files(text).chain([text.as_str()])),
                Value::Array(items) => values.extend(items),
                Value::Object(members) => {
                    let members = members
                        .iter()
                        .filter(|(key, _)| ![&tools.content, &tools.old, &tools.new].contains(key));
                    values.extend(members.map(|(_, member)| member));
                }
                _ => {}
            }
        }
        paths.retain(|path| path.len() <= LONGEST_PATH && !path.contains('\n'));
        let root = real_path(self.state.root()).unwrap_or_else(|| self.state.root().to_owned());
        match paths
            .iter()
            .any(|path| resolve(path, self.host).starts_with(&root))
        {
            true => Err(Refusal::new(
                Reason::ProtectedPath,
                format!(
                    "the tool did not run, because {} holds the approvals and keys of Sunglasses. Ask the person to make that change.",
                    root.display()
                ),
            )),
            false => Ok(()),
        }
    }

    /// Refuses a call that would show a file's credentials where the client lets nobody mask them.
    fn stop_unmaskable_reads(
        &mut self,
        tool: &ToolUse,
        request: &mut Request,
    ) -> Result<(), Refusal> {
        let can_mask = self.hooks.replaces(Moment::After);
        let files = match (tool.kind, tool.input["command"].as_str()) {
            (ToolKind::Shell, Some(command)) => {
                shell::unmaskable_files(command, self.hooks.shell_output, self.host)
            }
            (ToolKind::Read, _) if !can_mask => {
                Vec::from_iter(request.file.as_ref().map(|path| resolve(path, self.host)))
            }
            _ => Vec::new(),
        };
        let advice = match can_mask {
            true => {
                "the command did not run, since its output could not be masked if it failed or went on running. Print that file in a command of its own, which is masked. This is"
            }
            false => "the tool did not run, since this client lets no output be masked. This is",
        };
        files
            .iter()
            .try_for_each(|path| self.check_file(path, request))
            .map_err(|refusal| refusal.saying(advice))
    }

    fn check_file(&mut self, path: &Path, request: &Request) -> Result<(), Refusal> {
        let Ok(text) = read_text_up_to(path, LARGEST_FILE) else {
            return Ok(());
        };
        let mut request = Request {
            file: Some(path.display().to_string()),
            ..request.clone()
        };
        self.checks
            .check(Side::Server, &result_line(&text.into()), &mut request)
            .map(drop)
    }

    fn request(&mut self, tool: &ToolUse) -> Request {
        self.checks.pipeline.settings.label = format!("the tool {:?}", tool.name);
        let mut request = Request::new("tools/call", RequestKind::Call);
        request.tool = Some(tool.name.to_owned());
        let file = tool.input[&self.hooks.tools.path]
            .as_str()
            .or(tool.members[&self.hooks.tools.path].as_str());
        request.file = file
            .filter(|path| path.len() <= LONGEST_PATH)
            .map(str::to_owned);
        request
    }
}

/// A tool's output as a server's result. The notice of any masking is added to its `content`.
fn result_line(output: &Value) -> Vec<u8> {
    format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"content":[],"output":{output}}}}}"#)
        .into_bytes()
}
