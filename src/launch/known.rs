//! The well-known servers. Each is described by a file in `servers/`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::client::Template;
use crate::guard::FileTools;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnownServer {
    /// The names of the npm packages that are this server.
    pub packages: Vec<String>,
    pub python_packages: Vec<String>,
    pub images: Vec<String>,
    pub file_tools: Option<FileTools>,
    #[serde(rename = "confinement")]
    pub profile: Profile,
}

/// What a server needs when it is confined, beyond what every server gets. `./` is the project.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub read: Vec<Template>,
    pub write: Vec<Template>,
    /// Files that are copied into its private home, without their credentials.
    pub settings: Vec<Template>,
    /// The programs on `PATH` that it starts.
    pub programs: Vec<String>,
    /// How the names of its variables start. It can read the project's `.env` only if that has one.
    pub dotenv: Vec<String>,
    /// The variable that names its data file, which is otherwise kept inside its package.
    pub data_variable: Option<String>,
    /// A folder below Python's `site-packages` into which it installs packages as it runs.
    pub installs_into: Option<String>,
    /// Whether it starts a browser.
    pub browser: bool,
}

impl KnownServer {
    pub fn all() -> &'static [KnownServer] {
        static FILES: include_dir::Dir<'_> =
            include_dir::include_dir!("$CARGO_MANIFEST_DIR/servers");
        static ALL: LazyLock<Vec<KnownServer>> = LazyLock::new(|| {
            let parse = |bytes| toml_edit::de::from_slice(bytes).expect("the files are tested");
            FILES.files().map(|file| parse(file.contents())).collect()
        });
        &ALL
    }
}

impl Profile {
    pub fn needs_project(&self) -> bool {
        (self.read.iter().chain(&self.write)).any(|path| path.text == "./")
    }
}
