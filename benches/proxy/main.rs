//! What the proxy costs, with the gate, the scan, the log line and receipts all on, as a ratio to a
//! relay that inspects nothing. Every process is pinned to one core, so that wake-ups on another
//! cannot hide the cost.
//!
//! `cargo bench --bench proxy` runs it all; add `-- calls`, `-- masking`, `-- sizes` or `-- million`
//! for one part. With `BASELINE` set to the path of another build, `calls` measures that one too.

#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod peers;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/pinning/stand_ins.rs"]
mod stand_ins;
#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod timing;

#[cfg(target_os = "linux")]
fn main() {
    let args: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    match args.split_first() {
        Some((role, _)) if role == "serve" => peers::serve(),
        Some((role, command)) if role == "relay" => peers::relay(command),
        part => measure::run(part.map(|(part, _)| part.as_str())),
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!(
        "This benchmark pins processes and reads their peak memory, which it does on Linux only."
    );
}
