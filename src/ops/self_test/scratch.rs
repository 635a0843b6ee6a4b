//! A home and a project that exist for one run, and a client that talks to a proxy in them.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::server::NOTES;
use crate::host::Host;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Why a test did not pass.
#[derive(Debug, thiserror::Error)]
pub enum TestError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("cannot start {}: {source}", program.display())]
    Start {
        program: PathBuf,
        source: std::io::Error,
    },
    #[error("the proxy did not answer {0}")]
    NoAnswer(String),
    #[error("the proxy ended early")]
    EndedEarly,
    #[error("it is not true that {0}")]
    Untrue(String),
}

/// A temporary home with a project in it, which is removed when this is dropped.
pub struct Scratch {
    pub home: PathBuf,
    pub project: PathBuf,
    /// What Windows needs to start a program and find its libraries.
    system_variables: Vec<(&'static str, String)>,
    _dir: tempfile::TempDir,
}

/// An MCP client, which ends its proxy when it is dropped.
pub struct Client {
    proxy: Child,
    replies: Receiver<String>,
    asked: u64,
}

impl Scratch {
    pub fn new(host: &Host) -> Result<Scratch, TestError> {
        let dir = tempfile::Builder::new().prefix("sunglasses-").tempdir()?;
        let home = dunce::canonicalize(dir.path())?;
        let project = home.join("project");
        fs_err::create_dir(&project)?;
        Ok(Scratch {
            home,
            project,
            system_variables: ["SYSTEMROOT", "PATH"]
                .into_iter()
                .filter(|_| cfg!(windows))
                .filter_map(|name| Some((name, host.var(name)?.to_owned())))
                .collect(),
            _dir: dir,
        })
    }

    /// A command with an empty environment, whose home and working directory are the scratch ones.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&self.project)
            .env("HOME", &self.home)
            .env("USERPROFILE", &self.home);
        command.envs(["TMPDIR", "TEMP"].map(|name| (name, &self.home)));
        command.envs(self.system_variables.clone());
        command
    }

    /// All that the server has been given to save.
    pub fn notes(&self) -> String {
        std::fs::read_to_string(self.project.join(NOTES)).unwrap_or_default()
    }
}

impl Client {
    /// Starts `command`, and opens a session with it.
    pub fn start(command: &mut Command) -> Result<Client, TestError> {
        let spawned = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut proxy = spawned.map_err(|source| TestError::Start {
            program: command.get_program().into(),
            source,
        })?;
        let (sender, replies) = channel();
        if let Some(stdout) = proxy.stdout.take() {
            std::thread::spawn(move || {
                BufReader::new(stdout)
                    .lines()
                    .map_while(Result::ok)
                    .try_for_each(|line| sender.send(line))
            });
        }
        let mut client = Client {
            proxy,
            replies,
            asked: 0,
        };
        client.ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "sunglasses", "version": "1"}}))?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, TestError> {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The whole response to a request.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value, TestError> {
        self.asked += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.asked, "method": method, "params": params}),
        )?;
        loop {
            let line = self
                .replies
                .recv_timeout(TIMEOUT)
                .map_err(|_| TestError::NoAnswer(method.to_owned()))?;
            let reply: Value = serde_json::from_str(&line)?;
            if reply["id"] == self.asked {
                return Ok(reply);
            }
        }
    }

    fn send(&mut self, message: &Value) -> Result<(), TestError> {
        let sent = self
            .proxy
            .stdin
            .as_mut()
            .is_some_and(|stdin| writeln!(stdin, "{message}").is_ok());
        if sent {
            Ok(())
        } else {
            Err(TestError::EndedEarly)
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.proxy.stdin = None;
        // Its stdout closes when it has ended its server and gone.
        while self.replies.recv_timeout(Duration::from_secs(5)).is_ok() {}
        _ = self.proxy.kill();
        _ = self.proxy.wait();
    }
}

/// Fails with `what` unless it `holds`.
pub fn check(holds: bool, what: &str) -> Result<(), TestError> {
    if holds {
        Ok(())
    } else {
        Err(TestError::Untrue(what.to_owned()))
    }
}

/// The `reason_code` of a refusal.
pub fn reason(reply: &Value) -> &str {
    reply["error"]["data"]["reason_code"]
        .as_str()
        .unwrap_or_default()
}
