//! Large configs: they are edited as exactly as small ones, in memory that is in proportion.

use serde_json::json;

use super::states;
use crate::support::Sandbox;

/// A config of each syntax with the entry `a`, in the middle of about `size` bytes of small values.
fn configs(size: usize) -> [(&'static str, String); 5] {
    let filler = |each: &dyn Fn(usize) -> String, side: usize| {
        let count = size / 2 / each(100_000).len();
        (side * count..(side + 1) * count)
            .map(each)
            .collect::<String>()
    };
    let around = |each: &dyn Fn(usize) -> String, [open, middle, close]: [&str; 3]| {
        [open, &filler(each, 0), middle, &filler(each, 1), close].concat()
    };
    let server = json!({"command": "m", "args": ["é"]});
    let project = format!(r#""/a":{{"mcpServers":{{"a":{server}}}}},"#);
    [
        (
            "~/.claude.json",
            around(
                &|n| format!(r#""/{n}":{{"mcpServers":{{}},"h":[1,2]}},"#),
                [r#"{"projects":{"#, &project, r#""/z":{}}}"#],
            ),
        ),
        (
            ".mcp.json",
            around(
                &|n| format!(r#""{n}":{{"k":[1]}},"#),
                ["{", &format!(r#""a":{server},"#), r#""z":1}"#],
            ),
        ),
        (
            ".cursor/mcp.json",
            around(
                &|_| "1,".into(),
                [
                    r#"{"x":["#,
                    &format!(r#"1],"mcpServers":{{"a":{server}}},"y":["#),
                    "1]}",
                ],
            ),
        ),
        (
            "~/.codex/config.toml",
            around(
                &|n| {
                    format!(
                        "[projects.'/home/someone/work/{n}']\r\ntrust_level = 'trusted'\r\nk = [1, 2] # é\r\n"
                    )
                },
                [
                    "\u{feff}",
                    "[mcp_servers.a]\r\ncommand = 'm'\r\n",
                    "[mcp_servers.a.env]\r\nK = 'v'\r\n",
                ],
            ),
        ),
        (
            "~/.hermes/config.yaml",
            around(
                &|n| format!("k{n}:\n  - é\n  - 1\n"),
                ["", "mcp_servers:\n  a:\n    command: m\n", ""],
            ),
        ),
    ]
}

#[test]
fn a_large_config_makes_the_round_trip_and_a_mistake_anywhere_in_it_is_found() {
    for (path, text) in configs(300 << 10) {
        let sandbox = Sandbox::new();
        sandbox.write(path, &text);
        sandbox
            .run(&["install", "--all", "--portable"])
            .exits(0)
            .prints("1 wrapped");
        assert_eq!(states(&sandbox), ["PORTABLE"], "{path}");
        sandbox.run(&["uninstall", "--all"]).exits(0);
        assert!(sandbox.read(path) == text, "{path}");

        let at = text.rfind("[1").or(text.rfind("- 1")).unwrap();
        sandbox.write(path, [&text[..at], "[1 }", &text[at + 2..]].concat());
        sandbox.run(&["list"]).exits(2).complains("cannot parse");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_config_takes_at_most_ten_times_its_size_in_memory() {
    /// The most memory, in bytes, that any of the commands was seen to hold.
    fn peak(path: &str, text: &str) -> usize {
        let (sandbox, mut peak) = (Sandbox::new(), 0);
        sandbox.write(path, text);
        for command in [
            &["install", "--all", "--portable"][..],
            &["list"],
            &["uninstall", "--all", "--dry-run"],
        ] {
            let mut command = sandbox.command(command);
            let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
            while child.try_wait().unwrap().is_none() {
                let status =
                    std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
                // A process that has not started its program yet shows the memory of this one.
                let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
                let line = line.filter(|_| status.starts_with("Name:\tsunglasses"));
                let kib = line.map_or(0, |line| {
                    line.trim_end_matches("kB").trim().parse().unwrap()
                });
                peak = peak.max(kib << 10);
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            assert!(child.wait().unwrap().success());
        }
        peak
    }
    let of_program = peak(".mcp.json", super::TWO);
    for (path, text) in configs(768 << 10) {
        let extra = peak(path, &text).saturating_sub(of_program);
        assert!(
            (1..=10 * text.len()).contains(&extra),
            "{path}: {extra} bytes"
        );
    }
}
