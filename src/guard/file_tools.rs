//! The servers whose tools are known to write files. Each is described by a file in `servers/`.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileTools {
    /// The names of the npm or Python packages, and of the container images, that are this server.
    pub packages: Vec<String>,
    #[serde(default)]
    pub images: Vec<String>,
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

impl FileTools {
    pub fn known() -> impl Iterator<Item = FileTools> {
        static FILES: include_dir::Dir<'_> =
            include_dir::include_dir!("$CARGO_MANIFEST_DIR/servers");
        FILES
            .files()
            .map(|file| toml_edit::de::from_slice(file.contents()).expect("the files are tested"))
    }
}
