//! However the client stops, nothing of the server is left and no reply is lost.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

/// Ignores the end of input and every signal that it can, as does its child.
const STUBBORN: &str = r#"trap '' TERM INT HUP; (while :; do sleep 1; done) & echo '{"method":"ready"}'; while :; do sleep 1; done"#;

/// A proxy in front of a shell script. Every process of the script has a named pipe as its stderr, so
/// that pipe ends only when all of them have.
fn start(sandbox: &Sandbox, script: &str) -> (Child, Peer) {
    let mut command = sandbox.command(&[]);
    make_log_pipe(sandbox);
    command.args([
        "proxy",
        "--no-approval",
        "--",
        "sh",
        "-c",
        &format!("exec 2>log; {script}"),
    ]);
    let child = spawn_piped(&mut command);
    let log = std::fs::File::open(sandbox.path("log")).unwrap();
    std::fs::remove_file(sandbox.path("log")).unwrap();
    (child, Peer::new(log, std::io::sink()))
}

/// Returns the proxy's exit code and the lines on stderr.
#[track_caller]
fn all_end(mut child: Child, mut stderr: Peer) -> (Option<i32>, Vec<String>) {
    let lines = std::iter::from_fn(|| stderr.next_line()).collect();
    (child.wait().unwrap().code(), lines)
}

#[test]
fn a_stubborn_server_and_its_child_end_with_the_input() {
    let sandbox = Sandbox::new();
    let (mut child, stderr) = start(&sandbox, STUBBORN);
    let mut client = Peer::of(&mut child);
    client.receive();
    client.close();
    assert_eq!(all_end(child, stderr).0, Some(0));
}

#[test]
fn they_end_on_every_signal_while_the_input_is_open() {
    for (signal, code) in [
        (Signal::TERM, Some(0)),
        (Signal::INT, Some(0)),
        (Signal::HUP, Some(0)),
        (Signal::KILL, None),
    ] {
        let sandbox = Sandbox::new();
        let (mut child, stderr) = start(&sandbox, STUBBORN);
        let mut client = Peer::of(&mut child);
        client.receive();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(all_end(child, stderr).0, code);
    }
}

#[test]
fn a_server_gets_the_end_of_input_and_then_sigterm() {
    let sandbox = Sandbox::new();
    let (mut child, stderr) = start(
        &sandbox,
        "trap 'echo term >&2; exit' TERM; cat; echo eof >&2; while :; do sleep 1 & wait; done",
    );
    child.stdin = None;
    assert_eq!(all_end(child, stderr).1, ["eof", "term"]);
}

#[test]
fn the_children_of_a_server_that_exits_end_too() {
    let sandbox = Sandbox::new();
    let (mut child, stderr) = start(&sandbox, "sleep 600 & cat; exit 3");
    child.stdin = None;
    assert_eq!(all_end(child, stderr).0, Some(3));
}

/// Leaves the process group, says that it is ready, and reports on stderr once the file `wake` exists.
#[cfg(target_os = "linux")]
const DAEMON: &str = r#"setsid sh -c 'echo "{\"method\":\"ready\"}"; exec >&-; for i in $(seq 900); do sleep 0.1; [ -e wake ] && echo alive >&2 && exit; done' &"#;

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_outlives_a_server_that_exits_by_itself_and_not_one_that_is_killed() {
    for (server, last_words) in [("cat", &["alive"][..]), ("exec sleep 600", &[])] {
        let sandbox = Sandbox::new();
        let (mut child, stderr) = start(&sandbox, &format!("{DAEMON} {server}"));
        let mut client = Peer::of(&mut child);
        client.receive();
        client.close();
        child.wait().unwrap();
        sandbox.write("wake", "");
        assert_eq!(all_end(child, stderr).1, last_words);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn under_a_terminal_a_server_can_ask_there_and_still_ends_whole() {
    for signal in [Signal::TERM, Signal::KILL] {
        let sandbox = Sandbox::new();
        // The shell owns the terminal, as a client would, and outlives the proxy.
        let client = r#"mkfifo in; (echo '{"method":"a"}'; exec sleep 600) >in & "$0" "$@" <in >/dev/null; echo gone; read line; kill $!"#;
        let server = format!(
            "exec 2>log; read started; printf 'Password? ' >/dev/tty; read answer </dev/tty; echo $PPID $answer >&2; {STUBBORN}"
        );
        make_log_pipe(&sandbox);
        let mut command = sandbox.program("setsid");
        command.args([
            "--ctty",
            "--wait",
            "sh",
            "-c",
            client,
            env!("CARGO_BIN_EXE_sunglasses"),
        ]);
        command.args(["proxy", "--no-approval", "--", "sh", "-c", &server]);
        let mut terminal = Terminal::start(command, 0, 0);
        let mut log = Peer::new(
            std::fs::File::open(sandbox.path("log")).unwrap(),
            std::io::sink(),
        );
        terminal.expect("Password? ").type_line("open");
        let line = log.receive_line();
        let proxy = line.strip_suffix(" open").unwrap().parse().unwrap();
        kill_process(Pid::from_raw(proxy).unwrap(), signal).unwrap();
        while log.next_line().is_some() {}
        terminal.expect("gone").type_line("");
        terminal.finish().exits(0);
    }
}

/// Answers one request with 3 MB, says so on stderr once that is written, and exits.
const LARGE_REPLY: &str = r#"read line; printf '{"id":1,"result":"'; head -c 3000000 /dev/zero | tr '\0' ' '; echo '"}'; echo written >&2"#;

#[test]
fn the_last_output_reaches_a_client_that_reads_late() {
    let sandbox = Sandbox::new();
    let (mut child, mut stderr) = start(&sandbox, LARGE_REPLY);
    writeln!(
        child.stdin.as_mut().unwrap(),
        "{}",
        request(1, "a", json!({}))
    )
    .unwrap();
    assert_eq!(stderr.receive_line(), "written");
    std::thread::sleep(std::time::Duration::from_secs(2));
    let mut output = Vec::new();
    child
        .stdout
        .take()
        .unwrap()
        .read_to_end(&mut output)
        .unwrap();
    assert_eq!(output.len(), 3_000_021);
    assert_eq!(all_end(child, stderr).0, Some(0));
}

#[test]
fn a_client_that_has_stopped_reading_can_still_end_it() {
    for closes_stdout in [false, true] {
        let sandbox = Sandbox::new();
        let (mut child, mut stderr) = start(&sandbox, &format!("{LARGE_REPLY}; {STUBBORN}"));
        writeln!(
            child.stdin.as_mut().unwrap(),
            "{}",
            request(1, "a", json!({}))
        )
        .unwrap();
        assert_eq!(stderr.receive_line(), "written");
        match closes_stdout {
            true => child.stdout = None,
            false => kill_process(Pid::from_child(&child), Signal::TERM).unwrap(),
        }
        assert_eq!(all_end(child, stderr).0, Some(0));
    }
}

#[test]
fn sockets_that_do_not_block_serve_as_stdio() {
    let sandbox = Sandbox::new();
    let ((input, its_input), (output, its_output)) =
        (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    its_input
        .set_nonblocking(true)
        .and_then(|()| its_output.set_nonblocking(true))
        .unwrap();
    let mut command = sandbox.command(&["proxy", "--no-approval", "--", "sh", "-c", LARGE_REPLY]);
    let mut child = command
        .stdin(OwnedFd::from(its_input))
        .stdout(OwnedFd::from(its_output))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut client = Peer::new(output, input);
    client.send(request(1, "a", json!({})));
    assert_eq!(client.receive_line().len(), 3_000_020);
    assert!(child.wait().unwrap().success());
}

fn make_log_pipe(sandbox: &Sandbox) {
    let made = sandbox.program("mkfifo").arg("log").status().unwrap();
    assert!(made.success());
}
