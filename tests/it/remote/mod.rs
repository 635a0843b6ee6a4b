//! `proxy --url`, `login` and `logout`, against servers that the tests start on loopback.

mod backlog;
mod cookies;
mod encodings;
mod faults;
mod mock;
mod modern;
mod network;
mod oauth;
mod official;
mod sdk_server;
mod sessions;

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Peer, Run, Sandbox, call, eventually, text_result};
use mock::{Exchange, Mock};

/// A running `proxy --url`, with the test as its client.
struct Guard {
    client: Peer,
    child: Child,
    stderr: tempfile::NamedTempFile,
}

impl Guard {
    /// With the gate off, since most of these tests are about the transport.
    fn command(sandbox: &Sandbox, url: &str, options: &[&str]) -> Command {
        let mut command = sandbox.command(&["proxy", "--no-approval", "--url", url]);
        command.args(options);
        command
    }

    fn start(sandbox: &Sandbox, url: &str, options: &[&str]) -> Guard {
        Guard::launch(&mut Guard::command(sandbox, url, options))
    }

    fn launch(command: &mut Command) -> Guard {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Guard {
            client: Peer::of(&mut child),
            child,
            stderr,
        }
    }

    #[track_caller]
    fn ask(&mut self, request: Value) -> Value {
        self.client.send(request.clone());
        let answer = self.client.receive();
        assert_eq!(answer["id"], request["id"], "{answer}");
        answer
    }

    /// Takes the next message as the bridge's error for request `id`, and returns its text.
    #[track_caller]
    fn fault(&mut self, id: u64, reason: &str) -> String {
        let answer = self.client.receive();
        assert_eq!(answer["id"], id, "{answer}");
        assert_eq!(answer["error"]["data"]["reason_code"], reason, "{answer}");
        answer["error"]["message"].as_str().unwrap().to_owned()
    }

    fn finish(mut self) -> Run {
        self.client.close();
        let status = eventually("the proxy to end", || self.child.try_wait().unwrap());
        Run {
            code: status.code().unwrap_or(-1),
            stdout: std::iter::from_fn(|| self.client.next_line()).collect(),
            stderr: std::fs::read_to_string(self.stderr.path()).unwrap(),
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A proxy in front of a server whose every reply the test writes.
struct Rig {
    guard: Guard,
    server: Mock,
    _sandbox: Sandbox,
}

impl Rig {
    fn new(server: Mock, options: &[&str]) -> Rig {
        let sandbox = Sandbox::new();
        Rig {
            guard: Guard::start(&sandbox, &server.url("/mcp"), options),
            server,
            _sandbox: sandbox,
        }
    }

    /// After the handshake, in the session `s1` of a server that offers no stream of its own.
    fn in_session(options: &[&str]) -> Rig {
        let mut rig = Rig::new(Mock::without_stream(), options);
        rig.shake_hands();
        rig
    }

    fn shake_hands(&mut self) {
        self.guard.client.send(initialize());
        self.server.expect("initialize").open_session("s1");
        assert_eq!(self.guard.client.receive()["result"], opening_result());
        self.guard.client.send(notification(INITIALIZED));
        self.server.expect(INITIALIZED).status(202);
    }

    /// Sends `request`, and returns it as the very next thing that the server receives.
    #[track_caller]
    fn post(&mut self, request: Value) -> Exchange {
        self.guard.client.send(request.clone());
        let exchange = self.server.next();
        assert_eq!(exchange.json(), request);
        exchange
    }

    /// Proves that a call works, and that nothing else was on its way to either side.
    #[track_caller]
    fn assert_working(&mut self) {
        self.post(work(99)).answer(text_result("fine"));
        assert_eq!(self.guard.client.receive(), answer(99, "fine"));
    }
}

const INITIALIZED: &str = "notifications/initialized";

fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn notification(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": method})
}

fn cancellation(id: u64) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

fn initialize() -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    request(0, "initialize", params)
}

fn opening_result() -> Value {
    let server = json!({"name": "mock", "version": "1"});
    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": server})
}

/// `request` as a client of 2026-07-28 sends it.
fn modern(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request
}

fn work(id: u64) -> Value {
    call(id, "work", json!({}))
}

fn answer(id: u64, text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": text_result(text)})
}

/// The command in a fault that asks for a sign-in.
fn login_command(message: &str) -> Vec<String> {
    let [_, command, after] = message.split('`').collect::<Vec<_>>()[..] else {
        panic!("no command in: {message}");
    };
    assert!(after.starts_with(' '), "{message}");
    shlex::split(command).unwrap()
}

/// All that the state root holds outside `oauth/`, as text.
fn stored_outside_oauth(sandbox: &Sandbox) -> String {
    stored(sandbox, |path| {
        !path.starts_with(sandbox.state().join("oauth"))
    })
}

/// The text of the `chosen` files of the state root.
fn stored(sandbox: &Sandbox, chosen: impl Fn(&std::path::Path) -> bool) -> String {
    let pattern = format!("{}/**/*", sandbox.state().display());
    (glob::glob(&pattern).unwrap().flatten())
        .filter(|path| chosen(path))
        .filter_map(|path| std::fs::read_to_string(path).ok())
        .collect()
}
