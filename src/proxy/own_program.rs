//! Keeps the commands in refusals working when the state folder is deleted under a running proxy.
//! They name this program, whose file is in that folder.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::state::{StateError, StateRoot};

/// The path of the running program and an open handle on it, if it is the state root's own copy.
#[derive(Clone)]
pub struct OwnProgram(Option<Arc<(PathBuf, File, StateRoot)>>);

impl OwnProgram {
    pub fn open(path: &Path, state: &StateRoot) -> OwnProgram {
        let is_ours = dunce::canonicalize(state.path("bin")).is_ok_and(|bin| path.starts_with(bin));
        let file = is_ours.then(|| File::open(path).ok()).flatten();
        OwnProgram(file.map(|file| Arc::new((path.to_owned(), file, state.clone()))))
    }

    pub fn is_missing(&self) -> bool {
        self.0.as_deref().is_some_and(|(path, ..)| !path.exists())
    }

    /// Writes the program's file again, if it has gone.
    pub fn restore(&self) -> Result<(), StateError> {
        let Some((path, file, state)) = self.0.as_deref().filter(|_| self.is_missing()) else {
            return Ok(());
        };
        let folder = state.create_dir("bin")?;
        let copy = |mut file: &File| {
            let mut staged = tempfile::NamedTempFile::new_in(folder)?;
            file.rewind()?;
            io::copy(&mut file, &mut staged)?;
            staged
                .as_file()
                .set_permissions(file.metadata()?.permissions())?;
            staged
                .into_temp_path()
                .persist(path)
                .map_err(io::Error::from)
        };
        copy(file).map_err(StateError::io("restore", path))
    }
}
