//! What each release stored must open, whole, in every later one. `fixtures/compat/VERSION` is a home
//! folder as that release left it, and is never edited afterwards.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const STATE: &str = "~/.sunglasses/proxy";
const CURSOR: &str = "~/.cursor/mcp.json";
const CODEX: &str = "~/.codex/config.toml";
const HOOKS: &str = "~/.cursor/hooks.json";
const ORIGINALS: [(&str, &str); 2] = [
    (
        CURSOR,
        "{\r\n\t// Mine.\r\n\t\"mcpServers\": {\r\n\t\t\"notes\": { \"command\": \"mock-server\", \"args\": [\"notes\"] },\r\n\t\t\"hosted\": { \"url\": \"http://127.0.0.1:9/mcp\" }\r\n\t}\r\n}\r\n",
    ),
    (
        CODEX,
        "[mcp_servers.other]\ncommand = 'mock-server' # Mine.\n",
    ),
];
/// Stands for the home folder, in the records and in the wrapped entries.
const HOME: &str = "/HOME";

fn fixture(version: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/compat")
        .join(version)
}

fn tools() -> [Value; 3] {
    [
        tool("echo", "Echoes, café."),
        tool("limited", "Once a day."),
        tool("declined", ""),
    ]
}

/// What the wrapped entry `notes` launches.
fn entry(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.entry(CURSOR, "notes", ["", ""]);
    command.env("PATH", Proxy::mock().parent().unwrap());
    command
}

/// Copies a home folder whose path is spelled `old` to a place that is spelled `new`. Records and
/// backups are named after their config's path, so they are renamed to match.
fn move_home(from: &Path, old: &str, to: &Path, new: &str) {
    let name_of = |home: &str, config: &str| {
        hex::encode(&Sha256::digest(config.replacen('~', home, 1))[..16])
    };
    for file in walkdir::WalkDir::new(from)
        .into_iter()
        .map(Result::unwrap)
        .filter(|file| file.file_type().is_file())
    {
        let mut name = file
            .path()
            .strip_prefix(from)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        for config in [CURSOR, CODEX, HOOKS] {
            name = name.replace(&name_of(old, config), &name_of(new, config));
        }
        let bytes = std::fs::read(file.path()).unwrap();
        let bytes = str::from_utf8(&bytes)
            .map_or(bytes.clone(), |text| text.replace(old, new).into_bytes());
        std::fs::create_dir_all(to.join(&name).parent().unwrap()).unwrap();
        std::fs::write(to.join(name), bytes).unwrap();
    }
}

#[test]
fn every_releases_state_opens_and_works() {
    let releases: Vec<_> = fixture("")
        .read_dir()
        .unwrap()
        .map(|release| release.unwrap().path())
        .collect();
    assert!(!releases.is_empty());
    for release in releases {
        let sandbox = Sandbox::new();
        move_home(
            &release,
            HOME,
            &sandbox.home,
            sandbox.home.to_str().unwrap(),
        );
        let receipts = || sandbox.run(&["receipts", "--json"]).exits(0).stdout;
        sandbox.run(&["receipts", "--verify"]).exits(0);
        let old_receipts = receipts();
        assert!(
            ["approval", "allowance", "call", "refusal"]
                .iter()
                .all(|kind| old_receipts.contains(&format!(r#""kind":"{kind}""#)))
        );

        // The fixture has the runtime's manifest and not the runtime, so this is the upgrade.
        let report = sandbox.run(&["doctor", "--fix", "--json"]).exits(0).json();
        let rows = report["inventory"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| ["name", "state", "approval"].map(|key| row[key].as_str().unwrap()));
        let expected = [
            ["hosted", "WRAPPED", "none"],
            ["notes", "WRAPPED", "approved"],
            ["other", "PORTABLE", "none"],
        ];
        assert_eq!(std::collections::BTreeSet::from_iter(rows), expected.into());

        let mut proxy = Proxy::launch(entry(&sandbox));
        assert_eq!(
            proxy.initialize(json!({"instructions": "Be brief."}))["instructions"],
            "Be brief."
        );
        assert_eq!(proxy.list(&tools())["result"]["tools"], json!(tools()[..2]));
        assert!(
            proxy
                .exchange(call(1, "echo", json!({"text": aws_key()})), json!({}))
                .get("result")
                .is_some()
        );
        assert_eq!(
            reason(&proxy.refused(call(
                2,
                "echo",
                json!({"text": aws_key().replace('Q', "Z")})
            ))),
            "PROHIBITED_SECRET"
        );
        assert_eq!(
            proxy.refused(call(3, "limited", json!({})))["message"],
            r#"Tool "limited" rate limit exceeded (1/day)"#
        );
        proxy.finish().exits(0);
        sandbox.run(&["receipts", "--verify"]).exits(0);
        assert_eq!(receipts().lines().count(), old_receipts.lines().count() + 3);

        sandbox.run(&["uninstall", "--all"]).exits(0);
        for (config, original) in ORIGINALS {
            assert_eq!(sandbox.read(config), original);
        }
    }
}

#[test]
#[ignore = "writes the fixture of a new release; run it once for each"]
fn write_this_releases_fixture() {
    let (sandbox, release) = (Sandbox::new(), fixture(env!("CARGO_PKG_VERSION")));
    assert!(!release.exists(), "a release's fixture is never rewritten");
    ORIGINALS
        .iter()
        .for_each(|(config, text)| _ = sandbox.write(config, text));
    let policy = sandbox.write(
        "~/policy.json",
        r#"{"tools": {"limited": {"rate_limit": "1/day"}}}"#,
    );
    sandbox
        .run(&[
            "install",
            "notes",
            "hosted",
            "--remote",
            "--client",
            "cursor",
            "--enforce",
            "--slug",
            "team",
            "--policy",
            policy.to_str().unwrap(),
        ])
        .exits(0);
    sandbox
        .run(&["install", "other", "--client", "codex", "--portable"])
        .exits(0);

    let mut proxy = Proxy::launch(entry(&sandbox));
    proxy.initialize(json!({"instructions": "Be brief."}));
    let data =
        proxy.refused_after_walk(request(1, "tools/list", json!({})), &tools())["data"].take();
    let [id, snapshot] = ["server_id", "snapshot_sha256"].map(|key| data[key].as_str().unwrap());
    sandbox
        .terminal(&[
            "proxy",
            "approve",
            id,
            "--snapshot",
            snapshot,
            "--except",
            "declined",
        ])
        .answer("y")
        .finish()
        .exits(0);
    proxy.expect_list_changed();
    sandbox
        .follow(&proxy.refused(call(2, "echo", json!({"text": aws_key()}))))
        .answer("y")
        .finish()
        .exits(0);
    proxy.exchange(call(3, "limited", json!({})), json!({}));
    proxy.finish().exits(0);

    std::fs::remove_file(sandbox.path(&format!("{STATE}/bin/sunglasses"))).unwrap();
    std::fs::remove_dir_all(sandbox.path(&format!("{STATE}/locks"))).unwrap();
    // A call that seems to be from the future counts as made just now, so this window never runs out.
    let window = walkdir::WalkDir::new(sandbox.path(&format!("{STATE}/limits")))
        .into_iter()
        .last()
        .unwrap()
        .unwrap()
        .into_path();
    let mut bytes = std::fs::read(&window).unwrap();
    bytes[32..40].copy_from_slice(&32_000_000_000_000_u64.to_le_bytes());
    std::fs::write(window, bytes).unwrap();
    move_home(
        &sandbox.home,
        sandbox.home.to_str().unwrap(),
        &release,
        HOME,
    );
}

/// The fixtures in `fixtures/layers` have a pin, a confinement, a stored secret and hooks.
#[cfg(target_os = "linux")]
mod layers {
    use super::*;
    use crate::pinning::stand_ins::{World, npx};

    fn original() -> Value {
        let mut entry = npx();
        entry["env"]["NOTES_TOKEN"] = aws_key().into();
        entry
    }

    /// A machine with npm and its registry, and nothing of ours.
    fn world() -> World {
        let world = World::with(npx());
        std::fs::remove_file(world.sandbox.path(".mcp.json")).unwrap();
        std::fs::remove_dir_all(world.sandbox.state()).unwrap();
        world
    }

    #[test]
    fn every_releases_layers_open_and_work() {
        for release in fixture("../layers").read_dir().unwrap() {
            let world = world();
            let (sandbox, home) = (&world.sandbox, &world.sandbox.home);
            move_home(&release.unwrap().path(), HOME, home, home.to_str().unwrap());
            world.publish("~/registry", "2.0.0", &["run"]);
            world.run(&["install", "--all"]).exits(0);
            let confined = world.run(&["confine", "notes"]);
            match confined.code {
                0 => _ = confined.prints("no network"),
                // An old kernel cannot confine.
                _ => _ = world.agree(&["confine", "notes", "--off"]),
            }
            // The fixture has the lock and not its tree, which this builds.
            world.terminal(&["approve", "notes"]).finish().exits(0);
            let text = &world.call_in(CURSOR)["result"]["content"][0]["text"];
            assert!(text.as_str().unwrap().starts_with("1.0.0 arg"), "{text}");

            world.run(&["uninstall", "--all"]).exits(0);
            let config = json!({"mcpServers": {"notes": original()}});
            assert_eq!(sandbox.read(CURSOR), config.to_string());
            assert_eq!(sandbox.read(HOOKS), r#"{"version": 1}"#);
        }
    }

    #[test]
    #[ignore = "writes the fixture of a new release; run it once for each"]
    fn write_this_releases_fixture() {
        let (world, release) = (
            world(),
            fixture("../layers").join(env!("CARGO_PKG_VERSION")),
        );
        assert!(!release.exists(), "a release's fixture is never rewritten");
        let sandbox = &world.sandbox;
        sandbox.write(HOOKS, r#"{"version": 1}"#);
        world.wrap(CURSOR, original());
        world.run(&["install", "--hooks"]).exits(0);
        world.agree(&["approve", "notes"]);
        world.run(&["confine", "notes", "--no-network"]).exits(0);
        world
            .run(&["secrets", "move", "--all", "--store", "file"])
            .exits(0);

        let built = ["bin/sunglasses", "locks", "packages/*/????????????????*"];
        let built = built.map(|name| format!("{STATE}/{name}"));
        for pattern in built
            .iter()
            .map(String::as_str)
            .chain(["~/bin", "~/registry"])
        {
            for path in glob::glob(sandbox.path(pattern).to_str().unwrap())
                .unwrap()
                .flatten()
            {
                (std::fs::remove_dir_all(&path).or_else(|_| std::fs::remove_file(&path))).unwrap();
            }
        }
        move_home(
            &sandbox.home,
            sandbox.home.to_str().unwrap(),
            &release,
            HOME,
        );
    }
}
