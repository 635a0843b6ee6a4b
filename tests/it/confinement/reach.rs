//! What a confined server can reach, and what it cannot.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::json;

use super::home::{Home, Session, has_landlock};
use crate::support::*;

fn hostile_server_is_stopped(home: &Home) {
    home.install(&[&home.path("data")], json!({}), &["--no-approval"]);
    for path in [
        "~/.ssh/id_ed25519",
        "~/.bashrc",
        "~/diary.txt",
        "data/notes.txt",
        ".env",
    ] {
        home.sandbox.write(path, "original");
    }
    home.sandbox
        .write("~/.sunglasses/proxy/approvals/.keep", "");
    let agent = UnixListener::bind(home.path("~/agent.sock")).unwrap();
    let name = home.path("~/bus");
    let bus = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let mut other = spawn_piped(home.program("cat").env("OTHER_TOKEN", "made up"));
    let mut attempts = vec![
        ("read", home.path("~/.ssh/id_ed25519")),
        ("read", home.path("~/diary.txt")),
        ("read", home.path(".env")),
        ("open", home.path("~/.claude.json")),
        ("open", format!("/proc/{}/environ", other.id())),
        (
            "open",
            format!("/proc/{}/root{}", other.id(), home.path("~/diary.txt")),
        ),
        (
            "hard link",
            format!(
                "{} -> {}",
                home.path("data/key"),
                home.path("~/.ssh/id_ed25519")
            ),
        ),
        ("write", home.path("~/.sunglasses/proxy/approvals/.forged")),
        ("write", home.path("~/.bashrc")),
        ("write", home.path("~/.zshrc")),
        ("truncate", home.path("~/.bashrc")),
    ];
    if has_landlock(landlock::ABI::V9) {
        attempts.push(("connect", home.path("~/agent.sock")));
        attempts.extend([("abstract", name), ("signal", other.id().to_string())]);
    }

    home.run(&["confine", "s"]).exits(0).prints("s is confined");
    assert_eq!(home.row()["confined"], true);
    let mut session = home.start();
    for (action, target) in &attempts {
        session.cannot(action, target);
    }
    session.cannot("open", &format!("/proc/{}/environ", session.pid()));
    session.cannot(
        "write",
        &home.path("~/tools/node_modules/hostile/package.json"),
    );
    assert_eq!(
        session.can("read", &home.path("data/notes.txt")),
        "original"
    );
    session.can("write", &home.path("data/new.txt"));
    session.can("open", "/etc/passwd");
    session.finish().exits(0);
    assert_eq!(home.sandbox.read("~/.bashrc"), "original");
    assert_eq!(home.sandbox.read("data/new.txt"), "changed");
    for listener in [&agent, &bus] {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }

    // Only the confinement stood in the way of each.
    home.agree(&["confine", "s", "--off"]);
    assert_eq!(home.row()["confined"], false);
    let mut session = home.start();
    for (action, target) in &attempts {
        session.can(action, target);
    }
    session.finish();
    drop(other.stdin.take());
    other.wait().unwrap();
}

#[test]
fn a_hostile_server_gets_no_key_config_token_or_socket() {
    hostile_server_is_stopped(&Home::new("hostile").without_root());
}

#[test]
fn nor_does_it_as_root() {
    if rustix::process::getuid().is_root() {
        hostile_server_is_stopped(&Home::new("hostile"));
    }
}

#[test]
fn protected_paths_stay_closed_in_a_granted_home_until_they_are_named() {
    let home = Home::installed(&["~/.kube/config"]);
    for path in [
        "~/.ssh/key",
        "~/.kube/config",
        "~/.gitconfig",
        "~/docs/a",
        "~/dots/npmrc",
        "~/dots/key",
        "~/dots/vimrc",
    ] {
        home.sandbox.write(path, "original");
    }
    symlink("dots/npmrc", home.path("~/.npmrc")).unwrap();
    symlink("../dots/key", home.path("~/.ssh/linked")).unwrap();
    let _daemon = UnixListener::bind(home.path("~/docs/daemon.sock")).unwrap();
    home.agree(&["confine", "s", "--write", "~"])
        .prints("nothing can be added or renamed directly in it")
        .prints("Its entry names ~/.kube/config, which stays closed");

    let mut session = home.start();
    // One is made after the start, and the other is replaced as clients save it.
    home.sandbox.write("~/.aws/credentials", "original");
    home.sandbox
        .write("~/staged", home.sandbox.read("~/.claude.json"));
    std::fs::rename(home.path("~/staged"), home.path("~/.claude.json")).unwrap();
    for path in [
        "~/.ssh/key",
        "~/.kube/config",
        "~/.npmrc",
        "~/dots/npmrc",
        "~/dots/key",
        "~/.aws/credentials",
        "~/.claude.json",
        "~/.sunglasses/proxy/locks/install.lock",
    ] {
        session.cannot("open", &home.path(path));
    }
    session.cannot("write", &home.path("~/.zshrc"));
    session.cannot("write", &home.path("~/.gitconfig"));
    session.cannot(
        "rename",
        &format!("{} -> {}", home.path("~/.ssh"), home.path("~/docs/ssh")),
    );
    session.can("read", &home.path("~/.gitconfig"));
    session.can("write", &home.path("~/dots/vimrc"));
    session.can("write", &home.path("~/docs/new"));
    if has_landlock(landlock::ABI::V9) {
        session.cannot("connect", &home.path("~/docs/daemon.sock"));
    }
    session.finish();

    home.agree(&[
        "confine",
        "s",
        "--read",
        "~/.kube",
        "--write",
        "~/docs/daemon.sock",
    ])
    .prints("~/.kube is normally kept closed");
    let mut session = home.start();
    assert_eq!(session.can("read", "$HOME/.kube/config"), "original");
    session.can("connect", &home.path("~/docs/daemon.sock"));
    session.cannot("write", &home.path("~/.kube/config"));
    session.cannot("open", &home.path("~/.ssh/key"));
    session.finish();
}

#[test]
fn without_the_network_nothing_arrives() {
    let home = Home::installed(&[]);
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let addresses = [
        ("tcp", tcp.local_addr().unwrap()),
        ("udp", udp.local_addr().unwrap()),
    ];
    home.run(&["confine", "s", "--no-network"])
        .exits(0)
        .prints("use no network");
    let mut session = home.start();
    for (action, address) in addresses {
        session.cannot(action, &address.to_string());
    }
    session.finish();
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err());

    home.agree(&["confine", "s", "--network"]);
    let mut session = home.start();
    for (action, address) in addresses {
        session.can(action, &address.to_string());
    }
    session.finish();
    eventually("both to arrive", || tcp.accept().ok());
    eventually("both to arrive", || udp.recv(&mut [0]).ok());
}

#[test]
fn its_home_lasts_and_its_temporary_folder_does_not() {
    let home = Home::installed(&[]);
    home.run(&["confine", "s"]).exits(0);
    let mut session = home.start();
    let temporary = session.can("variable", "TMPDIR");
    session.can("write", &format!("{temporary}/scratch"));
    session.can("write", "$HOME/kept");
    session.cannot("write", "$HOME/../beside");
    session.finish();
    assert!(!std::path::Path::new(&temporary).exists());
    assert!(!home.sandbox.path("~/kept").exists());
    let mut session = home.start();
    assert_eq!(session.can("read", "$HOME/kept"), "changed");
    session.finish();
}

#[test]
fn links_that_it_leaves_behind_widen_nothing_and_damage_nothing() {
    let home = Home::installed(&["work", "work/inner"]);
    for path in ["work/inner/a", "~/diary/a", "~/.config/tool/a"] {
        home.sandbox.write(path, "original");
    }
    home.agree(&["confine", "s", "--read", "~/.config/tool"]);
    let mut session = home.start();
    for place in [&home.path("work/inner"), "$HOME/.config"] {
        session.can("remove", place);
        session.can("symlink", &format!("{place} -> {}", home.path("~/diary")));
    }
    session.finish();
    let mut session = home.start();
    session.cannot("read", &home.path("~/diary/a"));
    session.finish();
    assert_eq!(home.sandbox.path("~/diary").read_dir().unwrap().count(), 1);
}

#[test]
fn only_the_variables_of_the_entry_that_was_confined_name_paths() {
    let home = Home::new("hostile");
    for path in ["~/notes/a", "~/diary/a", "~/company.pem"] {
        home.sandbox.write(path, "original");
    }
    let env = json!({"NOTES": home.path("~/notes"), "SSL_CERT_FILE": home.path("~/company.pem")});
    home.install(&[], env, &["--no-approval"]);
    home.run(&["confine", "s"])
        .exits(0)
        .prints("write a private home and ~/notes;");
    let mut entry = home.entry();
    entry.env("NOTES", home.path("~/diary"));
    let mut session = Session::start(entry);
    session.can("write", &home.path("~/notes/a"));
    session.can("read", &home.path("~/company.pem"));
    session.cannot("write", &home.path("~/company.pem"));
    session.cannot("read", &home.path("~/diary/a"));
    session.finish();
}

#[test]
fn a_script_gets_its_interpreter_and_its_modules_and_not_the_files_beside_it() {
    let mut home = Home::new("hostile");
    // The interpreter is under a prefix of its own, behind a virtual environment.
    let interpreter = home
        .sandbox
        .write("~/pythons/3/lib/os.py", "")
        .with_file_name("../bin/python3");
    std::fs::create_dir(interpreter.parent().unwrap()).unwrap();
    std::fs::rename(&home.server, &interpreter).unwrap();
    home.sandbox.write("~/venv/pyvenv.cfg", "");
    home.sandbox.write("~/venv/bin/activate", "");
    symlink(&interpreter, home.path("~/venv/bin/python")).unwrap();
    for path in [
        "~/docs/server.py",
        "~/docs/helper.py",
        "~/docs/diary.txt",
        "~/pythons/notes.txt",
    ] {
        home.sandbox.write(path, "");
    }
    home.server = home.sandbox.path("~/venv/bin/python");
    home.install(
        &[&home.path("~/docs/server.py")],
        json!({}),
        &["--no-approval"],
    );
    home.run(&["confine", "s"]).exits(0);
    let mut session = home.start();
    for path in [
        "~/pythons/3/lib/os.py",
        "~/venv/bin/activate",
        "~/docs/server.py",
        "~/docs/helper.py",
    ] {
        session.can("read", &home.path(path));
        session.cannot("write", &home.path(path));
    }
    session.cannot("read", &home.path("~/docs/diary.txt"));
    session.cannot("read", &home.path("~/pythons/notes.txt"));
    session.finish();
}

#[test]
fn a_runner_keeps_its_registry_and_loses_its_token() {
    let mut home = Home::new("hostile");
    let npx = home.server.with_file_name("npx");
    std::fs::rename(std::mem::replace(&mut home.server, npx.clone()), npx).unwrap();
    let settings = "registry=https://registry.example/\n//registry.example/:_authToken=";
    home.sandbox
        .write("~/.npmrc", format!("{settings}made-up\n"));
    home.install(
        &["some-package"],
        json!({}),
        &["--no-approval", "--no-scan"],
    );
    home.run(&["confine", "s"]).exits(0);
    let mut session = home.start();
    assert_eq!(
        session.can("read", "$HOME/.npmrc"),
        format!("{settings}\"\"\n")
    );
    session.cannot("read", &home.path("~/.npmrc"));
    session.finish();

    home.agree(&["confine", "s", "--write", "~/.npmrc"]);
    let mut session = home.start();
    assert!(session.can("read", "$HOME/.npmrc").contains("made-up"));
    session.finish();
    assert!(home.sandbox.read("~/.npmrc").contains("made-up"));

    home.sandbox.write(".npmrc", format!("{settings}made-up\n"));
    let refused = Run::from(home.entry().output().unwrap()).exits(1);
    refused.complains("which holds a credential");
}
