//! How long a real server takes to list its tools: through its runner, pinned, and also confined.
//!
//! `cargo bench --bench launch` needs `npx` and `uvx` on the PATH, and their registries.

#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
#[path = "proxy/timing.rs"]
mod timing;

#[cfg(target_os = "linux")]
fn main() {
    use serde_json::json;
    use std::process::{Command, Stdio};
    use support::{Peer, Sandbox, Terminal, notification, request};

    let certificates =
        ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].map(|name| Some((name, std::env::var_os(name)?)));
    let trusting = |mut command: Command| {
        command.envs(certificates.iter().flatten().cloned());
        command
    };
    for words in [
        &["npx", "-y", "@modelcontextprotocol/server-memory"][..],
        &["uvx", "mcp-server-time"],
    ] {
        let homes = [(); 3].map(|()| Sandbox::new());
        let config = json!({"mcpServers": {"a": {"command": words[0], "args": words[1..]}}});
        for home in &homes {
            home.write(".mcp.json", config.to_string());
        }
        let agree = |home: &Sandbox, args: &[&str]| {
            Terminal::start(trusting(home.command(args)), 0, 0)
                .answer("y")
                .finish()
                .exits(0)
        };
        for home in &homes[1..] {
            home.run(&["install", "a"]).exits(0);
            agree(home, &["approve", "a"])
                .prints("pinned to")
                .prints("Confined.");
        }
        agree(&homes[1], &["confine", "a", "--off"]);

        let launch = |side: usize| {
            let mut command = trusting(homes[side].entry(".mcp.json", "a", ["", ""]));
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let mut child = None;
            let time = timing::timed(|| {
                let mut client = Peer::of(child.insert(command.spawn().unwrap()));
                let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
                client.send(request(1, "initialize", hello));
                client.receive();
                client.send(notification("notifications/initialized", json!({})));
                client.send(request(2, "tools/list", json!({})));
                assert!(client.receive()["result"]["tools"][0].is_object());
            });
            child.unwrap().wait().unwrap();
            time / 1e3
        };
        // The runner's first start fills its cache.
        launch(0);
        let times = timing::in_turns(3, 11, 1, launch);
        println!("{}", words.join(" "));
        for (name, time) in ["Runner", "Pinned", "Pinned and confined"]
            .iter()
            .zip(&times)
        {
            println!("  {name:<22}{time:>7.0} ms{:>7.2}x", time / times[0]);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("This benchmark confines servers, which it does on Linux only.");
}
