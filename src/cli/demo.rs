//! `sunglasses demo`: runs the real binary through every step, in a scratch home.

use std::path::Path;

use serde_json::{Value, json};

use super::context::now_ms;
use super::output::{CAUTION, COMMAND, GOOD, HEADING, QUIET};
use super::{Context, Failure, Outcome};
use crate::approval::{Consent, Store};
use crate::ops::self_test::scratch::{Client, Scratch, check, reason};
use crate::ops::self_test::server;
use crate::scan::PLACEHOLDER_PREFIX;
use crate::state::StateRoot;
use crate::text::{count, visible};

/// Watch a server being wrapped, refused, approved, guarded and unwrapped
///
/// It all happens in a scratch home, which is removed afterwards. Your own configs and approvals
/// are not read or changed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sunglasses demo")]
pub struct Args {
    /// Be the demo's own MCP server
    #[arg(long, hide = true)]
    serve: bool,
}

struct Story<'a> {
    exe: &'a Path,
    scratch: Scratch,
    steps: usize,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    if args.serve {
        server::serve(std::io::stdin().lock(), std::io::stdout())?;
        return Ok(0);
    }
    say!("All of this runs in a scratch home. Your own configs are not touched.");
    Story {
        exe: &context.host.exe,
        scratch: Scratch::new(&context.host)?,
        steps: 0,
    }
    .tell()?;
    say!("\n{GOOD}Every step held{GOOD:#}, and the scratch home is gone.");
    say!("To guard your own clients: {COMMAND}sunglasses setup{COMMAND:#}");
    Ok(0)
}

impl Story<'_> {
    fn tell(mut self) -> Result<(), Failure> {
        self.step("Wrap the server \"notes\"");
        let config = self.scratch.project.join(".mcp.json");
        let entry = format!(
            r#"{{ "command": {}, "args": ["demo", "--serve"] }}"#,
            Value::from(self.exe.to_string_lossy())
        );
        let original = format!("{{\n\t\"mcpServers\": {{\n\t\t\"notes\": {entry}\n\t}}\n}}\n");
        fs_err::write(&config, &original)?;
        self.sunglasses(&["install", "notes"])?;
        check(
            fs_err::read_to_string(&config)?.contains("\"proxy\""),
            "the entry starts the proxy",
        )?;
        held("the entry now starts the server through the proxy");

        self.step("A client starts it, before anyone has approved it");
        let mut client = self.start(&config)?;
        let refusal = self.call(
            &mut client,
            "save_note",
            json!({"text": "too early"}),
            "APPROVAL_REQUIRED",
        )?;
        check(
            self.scratch.notes().is_empty(),
            "the early call stayed away from the server",
        )?;
        held("the server received nothing");

        self.step("Approve its tools");
        let tools = self.approve(&refusal["error"]["data"])?;
        held(&format!(
            "{} approved, in the scratch home only",
            count(tools, "tool")
        ));
        say!("   {QUIET}For a server of yours, that takes a person at a terminal.{QUIET:#}");

        self.step("An ordinary call passes");
        self.call(
            &mut client,
            "save_note",
            json!({"text": "buy sunscreen"}),
            "",
        )?;
        check(
            self.scratch.notes() == "buy sunscreen\n",
            "the ordinary call reached the server",
        )?;
        held("the server saved the note");

        self.step("A made-up AWS key does not get in");
        self.call(
            &mut client,
            "save_note",
            json!({"text": format!("my key is {}", server::made_up_key())}),
            "PROHIBITED_SECRET",
        )?;
        check(
            self.scratch.notes() == "buy sunscreen\n",
            "the key stayed away from the server",
        )?;
        held("the server never saw it");

        self.step("Nor does one get out");
        let reply = self.call(
            &mut client,
            "read_settings",
            json!({}),
            "PROHIBITED_CONTENT",
        )?;
        check(
            !reply.to_string().contains(&server::made_up_key()),
            "the key stayed away from the client",
        )?;
        held("the client never saw it");
        drop(client);

        self.step("With masking, the rest of that result arrives");
        self.sunglasses(&["install", "notes", "--mask"])?;
        let reply = self
            .call(&mut self.start(&config)?, "read_settings", json!({}), "")?
            .to_string();
        check(
            reply.contains(PLACEHOLDER_PREFIX) && !reply.contains(&server::made_up_key()),
            "a placeholder took the key's place",
        )?;
        held("the client got a placeholder");

        self.step("Check the wrap, then undo it");
        self.sunglasses(&["doctor"])?;
        held("record, backup and runtime match their digests");
        self.sunglasses(&["uninstall", "notes"])?;
        check(
            fs_err::read(&config)? == original.as_bytes(),
            "the config is as it was",
        )?;
        held("the config is back, byte for byte");
        Ok(())
    }

    fn step(&mut self, title: &str) {
        self.steps += 1;
        say!("\n{HEADING}{}. {title}{HEADING:#}", self.steps);
    }

    /// Starts the entry as a client would.
    fn start(&self, config: &Path) -> Result<Client, Failure> {
        let mut entry =
            serde_json::from_slice::<Value>(&fs_err::read(config)?)?["mcpServers"]["notes"].take();
        let args: Vec<String> = serde_json::from_value(entry["args"].take())?;
        let program = Path::new(entry["command"].as_str().unwrap_or_default());
        Ok(Client::start(self.scratch.command(program).args(args))?)
    }

    fn sunglasses(&self, args: &[&str]) -> Result<(), Failure> {
        say!("   $ {COMMAND}sunglasses {}{COMMAND:#}", args.join(" "));
        let output = self.scratch.command(self.exe).args(args).output()?;
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        check(
            output.status.success(),
            &format!("`{}` succeeds: {printed}", args.join(" ")),
        )?;
        Ok(())
    }

    /// Makes a call that must be refused for `refusal`, or pass if that is empty.
    fn call(
        &self,
        client: &mut Client,
        tool: &str,
        arguments: Value,
        refusal: &str,
    ) -> Result<Value, Failure> {
        say!(
            "   → {tool} {}",
            crate::scan::Scanner::new().mask(&arguments.to_string())
        );
        let reply = client.call(tool, arguments)?;
        check(
            reason(&reply) == refusal,
            &format!("the reply is {refusal:?}: {reply}"),
        )?;
        match reply["result"]["content"][0]["text"].as_str() {
            Some(text) => say!("   ← {}", visible(text)),
            None => {
                let rules: Vec<String> =
                    serde_json::from_value(reply["error"]["data"]["rule_ids"].clone())?;
                say!(
                    "   ← {CAUTION}SUNGLASSES_WITHHELD {}{CAUTION:#} {}",
                    reason(&reply),
                    rules.join(" ")
                );
            }
        }
        Ok(reply)
    }

    /// Writes straight into the scratch home's state. No command, flag or variable does this, and
    /// the folder is one that this run has just made, so it can approve nothing of the user's.
    fn approve(&self, refusal: &Value) -> Result<usize, Failure> {
        let store = Store::new(&StateRoot::under_home(&self.scratch.home));
        let [id, snapshot] =
            ["server_id", "snapshot_sha256"].map(|key| refusal[key].as_str().unwrap_or_default());
        let (server, capture) = store
            .server(id)?
            .zip(store.capture(id, snapshot)?)
            .ok_or_else(|| Failure::new("the proxy stored no capture"))?;
        let tools = capture.tools.len();
        let review = store.review(server, vec![capture], Vec::new(), None)?;
        let approved = review.unapproved().collect();
        store.approve(
            &review,
            &Consent {
                approved,
                ..Consent::default()
            },
            now_ms(),
        )?;
        Ok(tools)
    }
}

fn held(what: &str) {
    say!("   {GOOD}✓{GOOD:#} {what}");
}
