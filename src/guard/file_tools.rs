//! The tools with which a server reads and writes files, as its file in `servers/` describes them.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileTools {
    /// Tools whose result is the whole text of a file.
    pub read_tools: Vec<String>,
    /// The argument that names the file, in every one of these tools.
    pub path_argument: String,
    pub write_tools: BTreeMap<String, WriteTool>,
}

/// The names of a tool's arguments.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum WriteTool {
    /// It replaces the whole file.
    Whole { content: String },
    /// It takes a list of edits. Each in turn replaces the first match of its old text, with every
    /// line ending taken as a line feed.
    Edits {
        edits: String,
        old_text: String,
        new_text: String,
    },
}

#[cfg(test)]
impl FileTools {
    /// Those of the reference server for files.
    pub fn known() -> impl Iterator<Item = FileTools> {
        #[derive(Deserialize)]
        struct File {
            file_tools: FileTools,
        }
        let text = include_str!("../../servers/filesystem.toml");
        std::iter::once(toml_edit::de::from_str::<File>(text).unwrap().file_tools)
    }
}
