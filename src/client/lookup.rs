//! The terms that the parts of a client's file share.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paths::Template;

/// A path of keys into a file, in which `*` stands for any key.
pub type Key = Vec<String>;

/// A value in one of a client's files.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lookup {
    pub paths: Vec<Template>,
    /// Without a key, the question is only whether the file exists.
    #[serde(default)]
    pub key: Key,
    /// The values that it is tested for.
    #[serde(default)]
    pub is: Vec<Value>,
}

/// How well a client's facts are established.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The client was run.
    Run,
    /// Its own docs or source say so.
    Docs,
    /// Only other tools say so.
    Peers,
    #[default]
    Unstated,
}
