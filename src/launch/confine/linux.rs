//! Confinement on Linux: Landlock for files, sockets and other processes, and seccomp for the network.
//!
//! Both apply to one thread and to what that thread starts. So a short-lived thread confines itself
//! and starts the server. That needs no helper program, which a program that embeds the proxy lacks.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::path::Path;
use std::process::Child;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

use super::error::ConfineError;
use super::rules::{Access, Rule};
use crate::launch::spec::LaunchSpec;

/// Before this version a server could still empty any file.
const OLDEST: ABI = ABI::V3;
/// What later versions add is used where the kernel has it.
const NEWEST: ABI = ABI::V9;
/// On x86-64, this bit gives each system call a second number.
const X32: i64 = 0x4000_0000;

/// Why this system cannot confine anything.
pub fn obstacle() -> Option<&'static str> {
    match TargetArch::try_from(std::env::consts::ARCH) {
        Err(_) => Some("confinement is not built for this processor"),
        Ok(_) => (!supports(AccessFs::from_all(OLDEST)))
            .then_some("this system lacks Landlock, or has a Linux older than 6.2"),
    }
}

pub fn closes_sockets() -> bool {
    supports(AccessFs::ResolveUnix.into())
}

fn supports(access: BitFlags<AccessFs>) -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(access).is_ok()
}

/// Has `start` start `spec` under `rules`, once a read of the file `canary` has failed under them.
/// All that `start` does is under them too.
pub fn spawn(
    spec: &LaunchSpec,
    (rules, network): (&[Rule], bool),
    canary: &Path,
    start: impl FnOnce(&LaunchSpec) -> io::Result<Child> + Send,
) -> Result<io::Result<Child>, ConfineError> {
    // Until the thread has ended, it is a part of this process that the server could inspect.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(ConfineError::setup)?;
    let confined = || {
        (restrict_files(rules).and_then(|()| drop_capabilities()))
            .and_then(|()| restrict_calls(network))
            .map_err(ConfineError::setup)?;
        match std::fs::File::open(canary) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(start(spec)),
            _ => Err(ConfineError::Unproven),
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, confined);
        (thread.map_err(ConfineError::setup)?.join()).unwrap_or(Err(ConfineError::Unproven))
    })
}

fn restrict_files(rules: &[Rule]) -> Result<(), Box<dyn Error>> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?;
    let full = AccessFs::from_all(NEWEST) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    for Rule { path, access } in rules {
        let rights = match access {
            Access::Connect => AccessFs::ResolveUnix.into(),
            Access::List => AccessFs::ReadDir.into(),
            Access::Read => AccessFs::from_read(NEWEST),
            Access::Write => full & !AccessFs::ResolveUnix,
            Access::Full => full,
        };
        // A link that has appeared since the rules were made could lead anywhere.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let opened =
            rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        if let Ok(handle) = opened {
            ruleset = ruleset.add_rule(PathBeneath::new(handle, rights))?;
        }
    }
    Ok(ruleset.restrict_self().map(drop)?)
}

/// Root keeps its hold on the files that it is granted, and loses what would let it read other
/// processes or leave the confinement.
fn drop_capabilities() -> Result<(), Box<dyn Error>> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(set_capabilities(None, sets)?)
}

fn restrict_calls(network: bool) -> Result<(), Box<dyn Error>> {
    // The kernel's keyrings are a store of credentials, and the last takes another process's files.
    let always = [
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
        libc::SYS_pidfd_getfd,
    ];
    let mut denied = BTreeMap::from(always.map(|call| (call, Vec::new())));
    if !network {
        let local = libc::AF_UNIX as u64;
        let not_local = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, local)?;
        denied.insert(libc::SYS_socket, vec![SeccompRule::new(vec![not_local])?]);
        // A ring can make sockets without that call.
        denied.insert(libc::SYS_io_uring_setup, Vec::new());
    }
    #[allow(
        clippy::useless_conversion,
        reason = "the numbers have 32 bits on some systems"
    )]
    let denied = denied.into_iter().flat_map(|(call, rules)| {
        [
            (i64::from(call), rules.clone()),
            (i64::from(call) | X32, rules),
        ]
    });
    let filter = SeccompFilter::new(
        denied.collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EACCES as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
