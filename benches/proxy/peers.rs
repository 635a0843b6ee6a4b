//! The three processes around the proxy, each as cheap as it can be, so that the proxy's cost shows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use memchr::memmem::find;

const BUFFER: usize = 64 << 10;

/// Answers `short` with a sentence, `long` with the text in the file `REPLY`, and `silent` never.
pub fn serve() {
    let long = std::env::var_os("REPLY").map_or_else(Vec::new, |path| std::fs::read(path).unwrap());
    let (mut input, mut output) = (
        BufReader::with_capacity(BUFFER, unbuffered(std::io::stdin())),
        unbuffered(std::io::stdout()),
    );
    let (mut line, mut reply) = (Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut line).unwrap() > 0 {
        let has = |text: &str| find(&line, text.as_bytes()).is_some();
        if let Some(at) = find(&line, br#""id":"#).filter(|_| !has("silent")) {
            let id = &line[at..at + memchr::memchr2(b',', b'}', &line[at..]).unwrap()];
            let result: [&[u8]; 3] = match () {
                _ if has(r#""short""#) => [
                    br#"{"content":[{"type":"text","text":"#,
                    br#""The build finished with no warnings.""#,
                    b"}]}",
                ],
                _ if has(r#""long""#) => [br#"{"content":[{"type":"text","text":"#, &long, b"}]}"],
                _ if has("tools/list") => [
                    br#"{"tools":[{"name":"short"},{"name":"long"},{"name":"silent"}]}"#,
                    b"",
                    b"",
                ],
                _ => [
                    br#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}"#,
                    b"",
                    b"",
                ],
            };
            reply.clear();
            [
                br#"{"jsonrpc":"2.0","#,
                id,
                br#","result":"#,
                result[0],
                result[1],
                result[2],
                b"}\n",
            ]
            .iter()
            .for_each(|part| reply.extend_from_slice(part));
            output.write_all(&reply).unwrap();
        }
        line.clear();
    }
}

/// The floor for any proxy: two threads that copy bytes.
pub fn relay(command: &[String]) {
    fn copy(mut from: impl Read, mut to: impl Write) {
        let mut buffer = vec![0; BUFFER];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            to.write_all(&buffer[..count]).unwrap();
        }
    }
    let mut server = Command::new(&command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let stdin = server.stdin.take().unwrap();
    std::thread::spawn(move || copy(unbuffered(std::io::stdin()), stdin));
    copy(server.stdout.take().unwrap(), unbuffered(std::io::stdout()));
    server.wait().unwrap();
}

fn unbuffered(standard: impl AsFd) -> File {
    standard.as_fd().try_clone_to_owned().unwrap().into()
}

pub struct Client {
    child: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    pub reply: Vec<u8>,
    pub id: u64,
}

impl Client {
    /// Returns when the handshake is over and the tools have been asked for.
    pub fn start(command: &mut Command) -> Client {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (input, output) = (
            child.stdin.take(),
            BufReader::with_capacity(BUFFER, child.stdout.take().unwrap()),
        );
        let mut client = Client {
            child,
            input,
            output,
            reply: Vec::new(),
            id: 0,
        };
        client.ask(
            r#""method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}"#,
        );
        client.write(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_owned());
        client.ask(r#""method":"tools/list","params":{}"#);
        client
    }

    pub fn send_call(&mut self, tool: &str) {
        self.send(&format!(r#""method":"tools/call","params":{{"name":"{tool}","arguments":{{"text":"How did the last build of the main branch go?"}}}}"#));
    }

    /// A refusal must never be timed as if it were a result.
    pub fn call(&mut self, tool: &str) {
        self.send_call(tool);
        while !self.read_reply() {}
        assert!(
            find(self.head(), b"\"result\"").is_some(),
            "{}",
            String::from_utf8_lossy(&self.reply)
        );
    }

    /// Reads a line, and says whether it answers the last request.
    pub fn read_reply(&mut self) -> bool {
        self.reply.clear();
        assert!(self.output.read_until(b'\n', &mut self.reply).unwrap() > 0);
        find(self.head(), format!("\"id\":{},", self.id).as_bytes()).is_some()
    }

    pub fn write(&mut self, line: String) {
        self.input
            .as_mut()
            .unwrap()
            .write_all((line + "\n").as_bytes())
            .unwrap();
    }

    /// A figure of the process's status, such as `VmHWM:`.
    pub fn megabytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status
            .split_once(field)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap();
        kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    fn ask(&mut self, rest: &str) {
        self.send(rest);
        while !self.read_reply() {}
    }

    fn send(&mut self, rest: &str) {
        self.id += 1;
        self.write(format!(r#"{{"jsonrpc":"2.0","id":{},{rest}}}"#, self.id));
    }

    fn head(&self) -> &[u8] {
        &self.reply[..self.reply.len().min(48)]
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.input = None;
        self.child.wait().unwrap();
    }
}
