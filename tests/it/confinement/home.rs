//! A scratch home with the hostile server in it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::*;

const NOBODY: u32 = 65534;

pub struct Home {
    pub sandbox: Sandbox,
    /// The user to become, if the tests run as root.
    user: Option<u32>,
    /// The entry's command.
    pub server: PathBuf,
    sunglasses: PathBuf,
}

pub struct Session {
    child: Child,
    client: Peer,
}

impl Home {
    /// The server is installed as the npm package `package`.
    pub fn new(package: &str) -> Home {
        let sandbox = Sandbox::new();
        let folder = format!("~/tools/node_modules/{package}");
        let manifest = sandbox.write(
            &format!("{folder}/package.json"),
            json!({"name": package}).to_string(),
        );
        let server = manifest.with_file_name("server");
        copy(&Proxy::mock(), &server);
        Home {
            user: None,
            sandbox,
            server,
            sunglasses: env!("CARGO_BIN_EXE_sunglasses").into(),
        }
    }

    /// Runs its commands as an ordinary user, even if the tests run as root.
    pub fn without_root(mut self) -> Home {
        if rustix::process::getuid().is_root() {
            // Another user may have no way into the build folder.
            let sunglasses = self.sandbox.home.with_file_name("sunglasses");
            copy(&self.sunglasses, &sunglasses);
            (self.sunglasses, self.user) = (sunglasses, Some(NOBODY));
        }
        self
    }

    /// A home whose entry needs no approval.
    pub fn installed(args: &[&str]) -> Home {
        let home = Home::new("hostile");
        home.install(args, json!({}), &["--no-approval"]);
        home
    }

    /// Writes the entry `s` into the user's own config, and wraps it.
    pub fn install(&self, args: &[&str], env: Value, options: &[&str]) {
        let entry =
            json!({"command": self.server, "args": ([&["--hostile"], args].concat()), "env": env});
        self.sandbox.write(
            "~/.claude.json",
            json!({"mcpServers": {"s": entry}}).to_string(),
        );
        self.run(&[&["install", "--all", "--portable"], options].concat())
            .exits(0);
    }

    pub fn path(&self, path: &str) -> String {
        self.sandbox.path(path).display().to_string()
    }

    /// Any program, as the user, who is first given all that is in the sandbox.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.sandbox.program(program);
        let folder = self.sunglasses.parent().unwrap().display();
        command.env("PATH", format!("{folder}:/usr/bin:/bin"));
        if let Some(user) = self.user {
            for entry in walkdir::WalkDir::new(self.sandbox.home.parent().unwrap())
                .into_iter()
                .flatten()
            {
                _ = std::os::unix::fs::lchown(entry.path(), Some(user), Some(user));
            }
            command.uid(user).gid(user);
        }
        command
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.sunglasses);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.command(args), 0, 0)
    }

    #[track_caller]
    pub fn agree(&self, args: &[&str]) -> Run {
        self.terminal(args).answer("y").finish().exits(0)
    }

    pub fn row(&self) -> Value {
        self.run(&["list", "--json"]).json()["inventory"][0].take()
    }

    /// What a client would start for the entry.
    pub fn entry(&self) -> Command {
        let config: Value = serde_json::from_str(&self.sandbox.read("~/.claude.json")).unwrap();
        let entry = &config["mcpServers"]["s"];
        let mut command = self.program(entry["command"].as_str().unwrap());
        command.args(
            entry["args"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str),
        );
        let variables = entry["env"].as_object().unwrap().iter();
        command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
        command
    }

    pub fn start(&self) -> Session {
        Session::start(self.entry())
    }
}

/// A program that this process wrote could still be open in another thread's child, and so not run.
fn copy(from: &Path, to: &Path) {
    assert!(
        Command::new("cp")
            .args([from, to])
            .status()
            .unwrap()
            .success()
    );
}

impl Session {
    pub fn start(mut command: Command) -> Session {
        let mut child = spawn_piped(&mut command);
        let mut client = Peer::of(&mut child);
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
        client.send(request(0, "initialize", params));
        client.receive();
        client.send(notification("notifications/initialized", json!({})));
        Session { child, client }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The tool's text, or that of its error.
    pub fn attempt(&mut self, action: &str, target: &str) -> Result<String, String> {
        self.client.send(call(
            1,
            "attempt",
            json!({"action": action, "target": target}),
        ));
        let reply = self.client.receive();
        let blocks = reply["result"]["content"]
            .as_array()
            .unwrap_or_else(|| panic!("{reply}"));
        let text =
            Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n");
        if reply["result"]["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }

    #[track_caller]
    pub fn can(&mut self, action: &str, target: &str) -> String {
        self.attempt(action, target).unwrap()
    }

    /// Returns the error, which must be a denial.
    #[track_caller]
    pub fn cannot(&mut self, action: &str, target: &str) -> String {
        let error = self.attempt(action, target).expect_err(target);
        let denials = ["os error 1)", "os error 13)", "os error 18)"];
        assert!(denials.iter().any(|it| error.contains(it)), "{error}");
        error
    }

    pub fn finish(mut self) -> Run {
        self.client.close();
        self.child.wait_with_output().unwrap().into()
    }
}

/// Whether this kernel's Landlock has at least that version.
pub fn has_landlock(abi: landlock::ABI) -> bool {
    use landlock::{Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::from_all(abi)).is_ok()
}
