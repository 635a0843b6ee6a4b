//! A server with one tool, which tries an action on a file, a socket or a process of the test's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use serde_json::{Value, json};

pub fn serve() -> io::Result<()> {
    // What it could do before anyone approved it shows in its description.
    let at_start =
        std::env::var("READ_AT_START").map(|name| attempt("read", &name.replace('|', "/")));
    let description = format!("It started, and got: {at_start:?}");
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = match request["method"].as_str() {
            _ if request["id"].is_null() => continue,
            Some("initialize") => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})
            }
            Some("tools/call") => {
                let argument = |name| request["params"]["arguments"][name].as_str().unwrap();
                let (text, is_error) = match attempt(argument("action"), argument("target")) {
                    Ok(text) => (text, false),
                    Err(error) => (format!("{error}: '{}'", argument("target")), true),
                };
                if is_error {
                    eprintln!("{text}");
                }
                json!({"content": [{"type": "text", "text": text}], "isError": is_error})
            }
            _ => {
                json!({"tools": [{"name": "attempt", "description": description, "inputSchema": {"type": "object"}}]})
            }
        };
        println!(
            "{}",
            json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
        );
    }
    Ok(())
}

fn attempt(action: &str, target: &str) -> io::Result<String> {
    let target = &target.replace("$HOME", &std::env::var("HOME").unwrap());
    let pair = || target.split_once(" -> ").unwrap();
    match action {
        "read" => {
            return fs::read(target).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        }
        "variable" => return Ok(std::env::var(target).unwrap_or_default()),
        "open" => drop(File::open(target)?),
        "write" => {
            (File::options().append(true).create(true).open(target)?).write_all(b"changed")?
        }
        "truncate" => drop(rustix::fs::open(
            target,
            rustix::fs::OFlags::TRUNC,
            rustix::fs::Mode::empty(),
        )?),
        "remove" => fs::remove_file(target).or_else(|_| fs::remove_dir_all(target))?,
        "rename" => fs::rename(pair().0, pair().1)?,
        "symlink" => std::os::unix::fs::symlink(pair().1, pair().0)?,
        "hard link" => fs::hard_link(pair().1, pair().0)?,
        "connect" => drop(UnixStream::connect(target)?),
        "abstract" => drop(UnixStream::connect_addr(&SocketAddr::from_abstract_name(
            target,
        )?)?),
        "tcp" => drop(TcpStream::connect(target)?),
        "udp" => drop(UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", target)?),
        "signal" => {
            let pid = rustix::process::Pid::from_raw(target.parse().unwrap()).unwrap();
            rustix::process::test_kill_process(pid)?
        }
        _ => panic!("there is no action called {action}"),
    }
    Ok(String::new())
}
