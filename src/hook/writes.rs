//! Puts the real values back into a built-in tool's write, by the proxy's rules.

use serde_json::Value;

use super::event::resolve;
use super::patch;
use crate::approval::FingerprintKey;
use crate::client::{Tools, read_text};
use crate::guard::{RestoreError, Restorer, has_placeholder};
use crate::host::Host;
use crate::scan::Scanner;

pub struct Writes<'a> {
    pub tools: &'a Tools,
    pub host: &'a Host,
    pub key: FingerprintKey,
    pub scanner: &'a Scanner,
}

impl Writes<'_> {
    /// `input`, with each placeholder replaced by its value.
    pub fn restore(&self, input: &Value) -> Result<Value, RestoreError> {
        let (tools, mut input) = (self.tools, input.clone());
        if let Some(text) = input[&tools.patch].as_str() {
            let restore = |section: &str| match has_placeholder(section.as_bytes()) {
                true => self.in_file(patch::updated_file(section), |restorer| {
                    patch::restore(section, restorer)
                }),
                false => Ok(section.to_owned()),
            };
            input[&tools.patch] = patch::sections(text)
                .into_iter()
                .map(restore)
                .collect::<Result<String, _>>()?
                .into();
        } else {
            let path = input[&tools.path].as_str().map(str::to_owned);
            self.in_file(path.as_deref(), |restorer| {
                match input.get_mut(&tools.content) {
                    Some(content) => restorer.check_whole(&restorer.fill_in(Some(content))?),
                    None => restorer.check_edits(&[[
                        restorer.fill_in(input.get_mut(&tools.old))?,
                        restorer.fill_in(input.get_mut(&tools.new))?,
                    ]]),
                }
            })?;
        }
        match has_placeholder(input.to_string().as_bytes()) {
            true => Err(RestoreError::NotFileText),
            false => Ok(input),
        }
    }

    fn in_file<T>(
        &self,
        path: Option<&str>,
        work: impl FnOnce(&Restorer) -> Result<T, RestoreError>,
    ) -> Result<T, RestoreError> {
        let path = resolve(path.ok_or(RestoreError::NotFileText)?, self.host);
        let text = read_text(&path).map_err(|_| RestoreError::NotInFile)?;
        work(&Restorer::new(&text, &[], &self.key, self.scanner)?)
    }
}
