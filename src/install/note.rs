//! What a command tells the user about one entry or file.

use serde::Serialize;

/// Something to tell the user about an entry or a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub code: Code,
    pub message: String,
    /// The arguments of the `sunglasses` command that deals with it.
    pub command: Option<Vec<String>>,
}

/// The kind of a note. Scripts rely on its serialised name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    // Why an entry cannot be wrapped.
    AllowList,
    AmbiguousCommand,
    ClientCheck,
    ClientSignIn,
    Denied,
    Duplicate,
    DuplicateKey,
    Extension,
    Malformed,
    Merged,
    NetworkProxy,
    NotYours,
    OtherGuard,
    PlainHttp,
    RemoteVariables,
    RunsElsewhere,
    SettingsOnly,
    Synced,
    UnknownOption,
    UnsupportedUrl,
    UnusedCopy,
    YamlAnchor,

    // Why an entry is not fully protected yet.
    LayerOff,
    Paused,
    Predecessor,
    Remote,
    Tracked,
    Unprotected,

    // What an install or an uninstall did.
    ChangesKept,
    CheckTransport,
    Forced,
    HardLink,
    Layout,
    NoOriginal,
    NoPolicy,
    NotWrapped,
    OptionsRestored,
    PersonalPath,
    PolicyMissing,
    Recorded,
    RecordsKept,
    RuntimePath,
    SignIn,
    TakenOver,

    // What is wrong with a wrap or with the state.
    ApprovalUnreadable,
    BackupDamaged,
    BackupMissing,
    CaFileMissing,
    CommandMissing,
    EntryGone,
    FileMissing,
    OtherStateRoot,
    PolicyInvalid,
    ReceiptsDamaged,
    RecordDamaged,
    RecordMissing,
    RepairFailed,
    RulesInvalid,
    RuntimeDamaged,
    RuntimeDiffers,
    StateUnwritable,
    UnreadableWrap,
    WrapVanished,

    // Pinned packages, confinement and stored secrets.
    ConfinementUnavailable,
    DataKept,
    NotConfined,
    PinAge,
    PinDamaged,
    SecretInGit,
    SecretMissing,
    SecretStore,

    // The hooks that guard a client's built-in tools.
    HookFileMissing,
    HookGap,
    HookOff,
    HookUntrusted,
    HookVanished,
    NoHook,

    // How a project differs from its lock.
    LockEdited,
    LockMismatch,
    NotApproved,
    NotLocked,
    OfferChanged,
    ProbeFailed,

    // What a policy says that may not do what its author expects.
    PolicyArgumentUnmatched,
    PolicyHideWithoutBlock,
    PolicyNearSpelling,
    PolicyRuleUnmatched,

    // Advice.
    CredentialInUrl,
    ForeignFiles,
    NotOnPath,
    NotPlainJson,
    PlaintextCredential,
    RuntimeOlder,
    UnpinnedPackage,
}

impl Code {
    /// Whether it is about the rules in a policy.
    pub fn is_about_rules(self) -> bool {
        use Code::*;
        matches!(
            self,
            PolicyArgumentUnmatched
                | PolicyHideWithoutBlock
                | PolicyNearSpelling
                | PolicyRuleUnmatched
        )
    }
}

impl Note {
    pub fn new(code: Code, message: impl ToString) -> Note {
        Note {
            code,
            message: message.to_string(),
            command: None,
        }
    }

    /// Adds the arguments of the command that deals with the note.
    pub fn run<S: Into<String>>(self, command: impl IntoIterator<Item = S>) -> Note {
        Note {
            command: Some(command.into_iter().map(Into::into).collect()),
            ..self
        }
    }
}
