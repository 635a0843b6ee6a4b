//! Reads the user's settings for programs such as git and npm, so that a server can have a copy.
//!
//! A copy can leave credentials out. It also stays readable when the original is replaced, which
//! would end the kernel's rule for that file.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::client::read_text;

/// A credential's key and value, or the login in a URL.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"((?i-u:_auth|authident|token|pass|password|extraheader)"?[ \t]*[=:][ \t]*)("[^"\n]*"|'[^'\n]*'|[^ \t\r\n][^\r\n]*)|(https?://)[^/ \t\r\n]*@"#;
    Regex::new(pattern).expect("the pattern is tested")
});
/// The keys whose values are further files of settings or of certificates.
const FILE_KEYS: &str = "path excludesfile attributesfile template sslcainfo cafile cert";

pub struct Settings {
    pub path: PathBuf,
    /// The text without its credentials, and with `~/` spelled out.
    pub text: String,
    pub had_credentials: bool,
}

impl Settings {
    pub fn read(path: PathBuf, home: &Path) -> Option<Settings> {
        let original = read_text(&path).ok()?;
        let text = CREDENTIAL.replace_all(&original, |found: &Captures<'_>| {
            match (found.get(1), found.get(2)) {
                // A reference to a variable is no credential.
                (_, Some(value)) if value.as_str().trim_matches(['"', '\'']).starts_with('$') => {
                    found[0].to_owned()
                }
                (Some(key), _) => format!("{}\"\"", key.as_str()),
                _ => found[3].to_owned(),
            }
        });
        Some(Settings {
            had_credentials: text != original,
            text: text.replace("~/", &format!("{}/", home.display())),
            path,
        })
    }

    /// The files that the settings name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let pairs = self.text.lines().filter_map(|line| line.split_once('='));
        let is_file_key =
            |key: &str| (FILE_KEYS.split(' ')).any(|it| it.eq_ignore_ascii_case(key.trim()));
        let values = pairs.filter(move |(key, _)| is_file_key(key));
        let paths =
            values.map(|(_, value)| self.path.with_file_name(value.trim().trim_matches('"')));
        paths.filter(|path| path.is_file())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_the_registry_and_loses_the_credentials() {
        let folder = tempfile::tempdir().unwrap();
        for (original, copy) in [
            (
                "//r.example/:_authToken=made-up\r\nregistry=x",
                "//r.example/:_authToken=\"\"\r\nregistry=x",
            ),
            (
                "//r.example/:_authToken=${NPM_TOKEN}",
                "//r.example/:_authToken=${NPM_TOKEN}",
            ),
            (
                "url = \"https://me:made@up@r.example/simple\"",
                "url = \"https://r.example/simple\"",
            ),
            (
                "r = { token = \"made-up\", url = \"u\" }",
                "r = { token = \"\", url = \"u\" }",
            ),
            ("  npmAuthToken: made-up", "  npmAuthToken: \"\""),
            (
                "[url \"ssh://git@h/\"]\nemail = a@b",
                "[url \"ssh://git@h/\"]\nemail = a@b",
            ),
        ] {
            let path = folder.path().join("settings");
            std::fs::write(&path, original).unwrap();
            let settings = Settings::read(path, Path::new("/h")).unwrap();
            assert_eq!(settings.text, copy);
            assert_eq!(settings.had_credentials, original != copy);
        }
    }
}
