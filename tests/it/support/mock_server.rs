//! A server whose strings the test holds: it copies its stdin to the loopback address in
//! `MOCK_ADDRESS`, and what comes back to its stdout. So a test sees exactly what a server
//! receives, and chooses every byte that it sends. With the argument `--hostile` it is the
//! hostile server instead.

#[cfg(target_os = "linux")]
#[path = "../confinement/hostile_server.rs"]
mod hostile_server;

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

fn main() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if std::env::args().any(|word| word == "--hostile") {
        return hostile_server::serve();
    }
    let link = TcpStream::connect(std::env::var("MOCK_ADDRESS").map_err(io::Error::other)?)?;
    link.set_nodelay(true)?;
    let inward = link.try_clone()?;
    std::thread::spawn(move || {
        pump(io::stdin(), &inward)?;
        inward.shutdown(Shutdown::Write)
    });
    pump(&link, io::stdout())?;
    std::process::exit(std::env::var("MOCK_EXIT").map_or(0, |code| code.parse().unwrap()))
}

fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            n => to.write_all(&buffer[..n]).and_then(|()| to.flush())?,
        }
    }
}
