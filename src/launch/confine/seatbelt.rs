//! Confinement on macOS, through `sandbox-exec`. The other systems that build this file have none.

use std::fmt::Write;
use std::io;
use std::path::Path;
use std::process::Child;

use super::error::ConfineError;
use super::rules::{Access, Rule};
use crate::launch::spec::LaunchSpec;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// What any program needs. The keychain's services are not among those that it can look up.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-read-data (literal "/"))
(allow file-read* file-write-data (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
"#;

const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd.agent"))
"#;

/// Why this system cannot confine anything.
pub fn obstacle() -> Option<&'static str> {
    (!Path::new(SANDBOX_EXEC).is_file()).then_some("only Linux and macOS can confine a server")
}

pub fn closes_sockets() -> bool {
    true
}

/// Has `start` start `spec` under `rules`, once a read of the file `canary` has failed under them.
pub fn spawn(
    spec: &LaunchSpec,
    (rules, network): (&[Rule], bool),
    canary: &Path,
    start: impl FnOnce(&LaunchSpec) -> io::Result<Child> + Send,
) -> Result<io::Result<Child>, ConfineError> {
    let profile = profile(rules, network);
    let confined = |words: Vec<_>| LaunchSpec {
        program: SANDBOX_EXEC.into(),
        args: [
            vec!["-p".into(), profile.as_str().into(), "--".into()],
            words,
        ]
        .concat(),
        ..spec.clone()
    };
    // It succeeds only if the profile loads, a read works under it, and the canary's does not.
    let script = r#"true < /dev/null && ! true < "$0""#;
    let proof = confined(vec![
        "/bin/sh".into(),
        "-c".into(),
        script.into(),
        canary.into(),
    ]);
    if !proof
        .command()
        .output()
        .map_err(ConfineError::setup)?
        .status
        .success()
    {
        return Err(ConfineError::Unproven);
    }
    let words = [vec![spec.program.clone()], spec.args.clone()].concat();
    Ok(start(&confined(words)))
}

fn profile(rules: &[Rule], network: bool) -> String {
    let mut text = [BASE, if network { NETWORK } else { "" }].concat();
    for Rule { path, access } in rules {
        let (operations, extent) = match access {
            Access::Connect => ("network-outbound", "subpath"),
            Access::List => ("file-read-data", "literal"),
            Access::Read => ("file-read*", "subpath"),
            Access::Write => ("file-read* file-write*", "subpath"),
            Access::Full => ("file-read* file-write* network*", "subpath"),
        };
        let path = path
            .to_string_lossy()
            .replace('\\', r"\\")
            .replace('"', r#"\""#);
        _ = writeln!(text, r#"(allow {operations} ({extent} "{path}"))"#);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_string_and_the_network_is_only_there_on_request() {
        let rules = [Rule {
            path: r#"/a\") (allow default) ("#.into(),
            access: Access::Read,
        }];
        let text = profile(&rules, false);
        let rule = r#"(allow file-read* (subpath "/a\\\") (allow default) ("))"#;
        assert_eq!(text.lines().last(), Some(rule));
        assert!(!text.contains("network-outbound"));
        assert!(profile(&rules, true).contains("network-outbound"));
    }
}
