//! An idle proxy does not wake, and still tells its client when the tools change.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

/// Returns once no thread of the proxy has run for the length of several ticks.
fn fall_asleep(proxy: &Proxy) {
    let switches = || {
        let threads = glob::glob(&format!("/proc/{}/task/*/status", proxy.child.id())).unwrap();
        let status = String::from_iter(threads.flatten().flat_map(std::fs::read_to_string));
        String::from_iter(status.lines().filter(|line| line.contains("ctxt_switches")))
    };
    eventually("the proxy to sleep", || {
        let before = switches();
        std::thread::sleep(Duration::from_millis(700));
        (!before.is_empty() && switches() == before).then_some(())
    });
}

#[test]
fn an_approval_and_a_revocation_wake_it_also_in_a_state_folder_that_was_replaced() {
    let sandbox = Sandbox::new();
    let tools = [tool("read", "Reads.")];
    let mut proxy = Proxy::start(&sandbox, &[]);
    proxy.initialize(json!({}));
    let error = proxy.refused_after_walk(request(1, "tools/list", json!({})), &tools);
    fall_asleep(&proxy);
    sandbox.follow(&error).answer("y").finish().exits(0);
    proxy.expect_list_changed();

    fall_asleep(&proxy);
    let (approvals, away) = (sandbox.state().join("approvals"), sandbox.path("away"));
    std::fs::rename(&approvals, &away).unwrap();
    proxy.expect_list_changed();
    fall_asleep(&proxy);
    std::fs::rename(&away, &approvals).unwrap();
    proxy.expect_list_changed();

    fall_asleep(&proxy);
    sandbox.run(&["revoke", "--all"]).exits(0);
    proxy.expect_list_changed();
}

#[test]
fn an_edit_behind_a_link_wakes_it() {
    let sandbox = Sandbox::new();
    let real = sandbox.write("~/dotfiles/mcp/policy.json", r#"{"tools": {}}"#);
    std::os::unix::fs::symlink(&real, sandbox.path("policy.json")).unwrap();
    let mut proxy = Proxy::ungated(&sandbox, &["--policy", "policy.json", "--enforce"]);
    proxy.initialize(json!({}));
    fall_asleep(&proxy);
    std::fs::write(real, r#"{"tools": {"purge": {"hide": true}}}"#).unwrap();
    proxy.expect_list_changed();
}
