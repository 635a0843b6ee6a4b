//! The measurements.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use serde_json::Value;

use crate::peers::Client;
use crate::stand_ins::{World, npx};
use crate::support::Sandbox;
use crate::timing::{in_turns, median, timed};

struct Bench(Sandbox);

pub fn run(part: Option<&str>) {
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    sched_setaffinity(None, &core).unwrap();

    let bench = Bench(Sandbox::new());
    let refused: Value =
        serde_json::from_slice(&Client::start(&mut bench.command(true, false)).reply).unwrap();
    bench
        .0
        .follow(&refused["error"])
        .answer("y")
        .finish()
        .exits(0);
    for (name, measure) in [
        ("calls", Bench::calls as fn(&Bench)),
        ("masking", Bench::masking),
        ("sizes", Bench::sizes),
        ("million", Bench::million),
    ] {
        if part.is_none_or(|part| part == name) {
            measure(&bench);
        }
    }
}

impl Bench {
    /// The relay, a plain proxy, one with every layer and, if `BASELINE` names one, another build.
    fn calls(&self) {
        self.set_reply(&source_code(), 100_000);
        let world = self.with_every_layer();
        let baseline = std::env::var_os("BASELINE");
        let command = |side: usize, has_reply| match (side, &baseline) {
            (2, _) => self.with_reply(world.entry(".mcp.json"), has_reply),
            (3, Some(program)) => self.guarded(program, &[], has_reply),
            _ => self.command(side == 1, has_reply),
        };
        let sides = 3 + usize::from(baseline.is_some());
        println!(
            "{:<28}{:>12}{:>20}{:>20}{:>20}",
            "Median",
            "Relay",
            "Plain",
            "Every layer",
            if sides > 3 { "Baseline" } else { "" }
        );
        let row = |name: &str, times: Vec<f64>| {
            let others = times[1..]
                .iter()
                .map(|time| format!("{time:>9.1} µs{:>7.2}x", time / times[0]));
            println!(
                "{name:<28}{:>9.1} µs{}",
                times[0],
                String::from_iter(others)
            );
        };
        let mut clients =
            Vec::from_iter((0..sides).map(|side| Client::start(&mut command(side, true))));
        row(
            "Short call",
            in_turns(sides, 40, 500, |side| timed(|| clients[side].call("short"))),
        );
        let peaks = Vec::from_iter(clients[1..].iter().map(|client| {
            format!(
                "{:.1} MB ({:.1} not shared)",
                client.megabytes("VmHWM:"),
                client.megabytes("RssAnon:")
            )
        }));
        row(
            "100 KB of source code",
            in_turns(sides, 40, 50, |side| timed(|| clients[side].call("long"))),
        );
        drop(clients);
        let launch = |side| {
            let (mut command, mut client) = (command(side, false), None);
            timed(|| client = Some(Client::start(&mut command)))
        };
        row("Launch to first answer", in_turns(sides, 100, 1, launch));
        println!("Peak memory on short calls: {}\n", peaks.join(" and "));
    }

    /// A server that is masked, pinned and confined.
    fn with_every_layer(&self) -> World {
        let (world, program) = (World::with(npx()), std::env::current_exe().unwrap());
        let script = format!("#!/bin/sh\nexec '{}' serve", program.display());
        world.script("~/registry/1.0.0/notes.sh", &script);
        world.run(&["install", "notes", "--mask"]).exits(0);
        world.agree(&["approve", "notes"]);
        let [program, reply] = [program, self.0.path("reply")].map(|it| it.display().to_string());
        world.agree(&["confine", "notes", "--read", &program, "--read", &reply]);
        let row = &world.run(&["list", "--json"]).json()["inventory"][0];
        assert!(row["pinned"] == "1.0.0" && row["confined"] == true, "{row}");
        world
    }

    /// What `--mask` costs, beside the same result without a credential.
    fn masking(&self) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut start = |values: usize, size: usize| {
            let source = source_code().repeat(size / 10_000);
            let mut parts = source.as_bytes()[..size]
                .chunks(size / values.max(1))
                .map(String::from_utf8_lossy);
            let text: String = match values {
                0 => parts.next().unwrap().into_owned(),
                _ => parts
                    .map(|part| {
                        format!(
                            "{part}\nghp{}{}\n",
                            '_',
                            String::from_iter((0..36).map(|_| random.alphanumeric()))
                        )
                    })
                    .collect(),
            };
            self.set_reply(&text, text.len());
            let mut client = Client::start(&mut self.guarded(
                env!("CARGO_BIN_EXE_sunglasses"),
                &["--mask"],
                true,
            ));
            client.call("long");
            let placeholders = String::from_utf8_lossy(&client.reply)
                .matches("\\nSUNGLASSES_MASKED_")
                .count();
            assert_eq!(placeholders, values);
            client
        };
        let mut clients = [start(0, 100_000), start(10, 100_000)];
        let times = in_turns(2, 40, 50, |side| timed(|| clients[side].call("long")));
        println!(
            "Masking ten values in 100 KB: {:.1} µs, {:.2}x a clean result",
            times[1],
            times[1] / times[0]
        );
        for values in [100, 1000, 10_000] {
            let mut client = start(values, values * 100);
            let time = median((0..9).map(|_| timed(|| client.call("long"))).collect());
            println!(
                "Masking {values:>6} values: {:.1} µs for each",
                time / values as f64
            );
        }
        println!();
    }

    fn sizes(&self) {
        let nested = (0..3).fold(source_code(), |text, _| BASE64_STANDARD.encode(text));
        let texts = [
            ("source code", source_code()),
            (
                "nothing but anchors",
                "AKIA ghp_ sk- xoxb- eyJ -----BEGIN password= :// Bearer ".to_owned(),
            ),
            ("nested base64", nested),
            (
                "nested percent-encoding",
                "%252541%25254b%252549".to_owned(),
            ),
            ("one endless token", "a1B2c3D4e5F6g7H8".to_owned()),
        ];
        println!(
            "{:<28}{:>10}{:>10}{:>10}{:>10}   Peak memory at 50 MB",
            "ns for each byte", "100 KB", "1 MB", "10 MB", "50 MB"
        );
        for (name, text) in texts {
            print!("{name:<28}");
            let mut peak = 0.0;
            for size in [100_000, 1_000_000, 10_000_000, 50_000_000] {
                self.set_reply(&text, size);
                let mut client = Client::start(&mut self.command(true, true));
                let time = median(
                    (0..(5_000_000 / size).max(3))
                        .map(|_| timed(|| client.call("long")))
                        .collect(),
                );
                print!("{:>10.2}", time * 1e3 / size as f64);
                peak = client.megabytes("VmHWM:") * 1e6 / client.reply.len() as f64;
            }
            println!("   {peak:.1} times the message");
        }
        println!();
    }

    /// A third of the calls are answered, a third cancelled, and a third never answered.
    fn million(&self) {
        let mut client = Client::start(&mut self.command(true, false));
        for calls in [200_000, 500_000, 1_000_000] {
            while client.id < calls {
                client.send_call("silent");
                client.send_call("silent");
                client.write(format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{}}}}}"#, client.id));
                client.call("short");
            }
            println!(
                "Peak memory after {calls:>7} calls: {:.1} MB",
                client.megabytes("VmHWM:")
            );
        }
        client.kill();
    }

    fn command(&self, is_guarded: bool, has_reply: bool) -> Command {
        if is_guarded {
            return self.guarded(env!("CARGO_BIN_EXE_sunglasses"), &[], has_reply);
        }
        let mut relay = self.0.program(std::env::current_exe().unwrap());
        relay.arg("relay");
        self.with_server(relay, has_reply)
    }

    fn guarded(&self, program: impl AsRef<Path>, options: &[&str], has_reply: bool) -> Command {
        let mut proxy = self.0.program(program);
        proxy.arg("proxy").args(options).arg("--");
        self.with_server(proxy, has_reply)
    }

    fn with_server(&self, mut command: Command, has_reply: bool) -> Command {
        command.arg(std::env::current_exe().unwrap()).arg("serve");
        self.with_reply(command, has_reply)
    }

    fn with_reply(&self, mut command: Command, has_reply: bool) -> Command {
        command.envs(has_reply.then(|| ("REPLY", self.0.path("reply"))));
        command.stderr(File::create(self.0.path("stderr")).unwrap());
        command
    }

    fn set_reply(&self, text: &str, size: usize) {
        let text = text.repeat(size / text.len() + 1);
        self.0.write(
            "reply",
            Value::from(&text[..text.floor_char_boundary(size)]).to_string(),
        );
    }
}

/// The proxy's own source.
fn source_code() -> String {
    let files = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/src/proxy/**/*.rs")).unwrap();
    files
        .map(|path| std::fs::read_to_string(path.unwrap()).unwrap())
        .collect()
}
