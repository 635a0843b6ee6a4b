//! The policies in `examples/policies` do what they say.

use serde_json::{Value, json};

use super::*;

fn start(sandbox: &Sandbox, example: &str) -> Proxy {
    let policy = format!(
        "{}/examples/policies/{example}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    // Under Wine that path has no drive, and the sandbox is on another.
    let policy = std::path::absolute(policy).unwrap();
    Proxy::ungated(
        sandbox,
        &["--enforce", "--policy", policy.to_str().unwrap()],
    )
}

#[track_caller]
fn assert_denied(proxy: &mut Proxy, tool: &str, arguments: Value) {
    assert_eq!(proxy.refused(call(2, tool, arguments))["code"], -32600);
}

#[test]
fn the_filesystem_can_be_read_in_one_folder() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "read-only-filesystem");
    let inside = sandbox.write("~/projects/a/main.rs", "");
    assert_passes(&mut proxy, "read_text_file", json!({"path": inside}));
    assert_passes(
        &mut proxy,
        "read_multiple_files",
        json!({"paths": [inside, inside]}),
    );
    assert_passes(&mut proxy, "list_allowed_directories", json!({}));
    assert_denied(
        &mut proxy,
        "write_file",
        json!({"path": inside, "content": ""}),
    );
    for outside in [
        "~/.ssh/config",
        "~/projects/../.ssh/config",
        "~/projects-old/a",
        "~/projects/a/.env.local",
    ] {
        let outside = sandbox.path(outside);
        assert_denied(&mut proxy, "read_text_file", json!({"path": outside}));
        assert_denied(
            &mut proxy,
            "read_multiple_files",
            json!({"paths": [inside, outside]}),
        );
    }
}

#[test]
fn git_works_without_push() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "git-without-push");
    let repo = sandbox.path("~/projects/a");
    assert_passes(
        &mut proxy,
        "git_commit",
        json!({"repo_path": repo, "message": "Fix"}),
    );
    assert_passes(
        &mut proxy,
        "git_diff",
        json!({"repo_path": repo, "target": "main"}),
    );
    assert_denied(&mut proxy, "git_push", json!({"repo_path": repo}));
    assert_denied(
        &mut proxy,
        "git_diff",
        json!({"repo_path": repo, "target": "--output=x"}),
    );
    assert_denied(&mut proxy, "git_status", json!({"repo_path": sandbox.home}));
}

#[test]
fn fetch_reaches_some_hosts() {
    let sandbox = Sandbox::new();
    let mut proxy = start(&sandbox, "fetch-some-hosts");
    assert_passes(
        &mut proxy,
        "fetch",
        json!({"url": "https://doc.rust-lang.org/std/"}),
    );
    for url in [
        "https://other.example/",
        "https://docs.python.org@other.example/",
        "http://docs.python.org/",
    ] {
        assert_denied(&mut proxy, "fetch", json!({"url": url}));
    }
}
