//! The records of one config's wraps, and the backups that they need.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::recognise::PORTABLE;
use crate::digest::sha256_hex;
use crate::install::note::{Code, Note};
use crate::secrets::SecretError;
use crate::secrets::backups::{self, BackupError};
use crate::state::{StateError, StateRoot, Stored};

/// What is known of one wrapped entry.
#[derive(Clone, Debug, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub struct Record {
    /// The keys from the top of the config, ending with the entry's name.
    pub entry: Vec<String>,
    pub client: String,
    /// The command that the entry was given.
    pub runtime: String,
    /// The proxy's options as arguments, for restoring a wrap that a client has removed.
    pub options: Vec<String>,
    /// The digest of the config before the wrap, and so of the backup.
    pub sha256_before: String,
    pub sha256_after: String,
    /// The digest of the entry's text as we wrote it. While the entry matches it, an uninstall
    /// can copy the entry's text from the backup.
    pub entry_sha256: Option<String>,
    /// Whether the server's program could be found at the time.
    pub program_found: bool,
}

/// The file `installs/ID.json`.
#[derive(Serialize, Deserialize)]
struct Contents {
    config: PathBuf,
    wraps: Vec<Record>,
    last_write: Option<Write>,
}

/// Records are saved before the config changes. The rename that changes it also takes the staged
/// file away, so after a crash the old records apply if the staged file still exists, and the new
/// ones otherwise.
#[derive(Serialize, Deserialize)]
struct Write {
    staged: PathBuf,
    wraps_before: Vec<Record>,
}

impl Stored for Contents {
    const FORMAT: u32 = 1;
}

/// Access to one config's records and backups.
pub struct RecordFile<'s> {
    state: &'s StateRoot,
    config: PathBuf,
    id: String,
    /// What is wrong, if anything, with each backup that has been checked, by digest.
    checked: RefCell<HashMap<String, Option<Note>>>,
    /// The backups of adopted records, by digest.
    pub adopted_backups: HashMap<String, String>,
    /// Whether to keep the backups that no record names.
    pub keeps_backups: bool,
}

impl Record {
    pub fn name(&self) -> &str {
        self.entry.last().map_or("", String::as_str)
    }

    pub fn is_portable(&self) -> bool {
        self.runtime == PORTABLE
    }
}

impl Contents {
    /// The last write, if it was interrupted before its rename.
    fn unfinished(&mut self) -> Option<Write> {
        self.last_write.take().filter(|write| write.staged.exists())
    }
}

impl<'s> RecordFile<'s> {
    /// `config` has every link followed.
    pub fn new(state: &'s StateRoot, config: &Path) -> RecordFile<'s> {
        RecordFile {
            state,
            config: config.to_owned(),
            id: sha256_hex(config.as_os_str().as_encoded_bytes())[..32].to_owned(),
            checked: RefCell::default(),
            adopted_backups: HashMap::new(),
            keeps_backups: false,
        }
    }

    pub fn records(&self) -> Result<Vec<Record>, StateError> {
        let Some(mut contents) = self.contents()? else {
            return Ok(Vec::new());
        };
        Ok(contents
            .unfinished()
            .map_or(contents.wraps, |write| write.wraps_before))
    }

    /// Saves `records`. If `staged` gives a staged file and the earlier records, those still apply
    /// until that file has been renamed.
    pub fn save(
        &self,
        records: &[Record],
        staged: Option<(&Path, &[Record])>,
    ) -> Result<(), StateError> {
        let contents = Contents {
            config: self.config.clone(),
            wraps: records.to_vec(),
            last_write: staged.map(|(staged, before)| Write {
                staged: staged.to_owned(),
                wraps_before: before.to_vec(),
            }),
        };
        self.state.write(&self.file(), &contents)
    }

    /// Cleans up after an interrupted run: restores the records from before an unfinished write,
    /// and removes spare backups. A staged file may be removed only after this.
    pub fn recover(&self) -> Result<(), StateError> {
        let Some(mut contents) = self.contents()? else {
            return Ok(());
        };
        if let Some(write) = contents.unfinished() {
            contents.wraps = write.wraps_before;
            self.save(&contents.wraps, None)?;
        }
        self.tidy(&contents.wraps)
    }

    /// Removes the backups that none of `records` needs, and the record file if there are none.
    pub fn tidy(&self, records: &[Record]) -> Result<(), StateError> {
        if records.is_empty() {
            self.state.remove(&self.file())?;
        }
        if self.keeps_backups {
            return Ok(());
        }
        let needed: std::collections::HashSet<String> = records
            .iter()
            .map(|record| self.backup_file(&record.sha256_before))
            .collect();
        let spare = self.backups()?.into_iter();
        spare
            .filter(|name| !needed.contains(name))
            .try_for_each(|name| self.state.remove(&name))
    }

    /// The config's backups, by their names in the state root.
    pub fn backups(&self) -> Result<Vec<String>, StateError> {
        let names = self.state.list("backups")?.into_iter();
        let own = names.filter(|name| name.starts_with(&self.id));
        Ok(own.map(|name| format!("backups/{name}")).collect())
    }

    /// Where the backup whose digest is `sha256` is kept.
    pub fn backup_path(&self, sha256: &str) -> PathBuf {
        self.state.path(&self.backup_file(sha256))
    }

    pub fn keep_backup(&self, text: &str) -> Result<(), SecretError> {
        backups::store(self.state, &self.id, text)
    }

    /// Encrypts all of the config's backups, whatever their secrets look like.
    pub fn encrypt_backups(&self) -> Result<(), SecretError> {
        backups::encrypt_existing(self.state, Some(&self.id))
    }

    /// The text of a record's backup, if it matches its digest.
    pub fn backup(&self, record: &Record) -> Result<String, Note> {
        let sha256 = &record.sha256_before;
        match self.adopted_backups.get(sha256) {
            Some(text) => Ok(text.clone()),
            None => backups::load(self.state, &self.id, sha256)
                .map_err(|error| self.backup_note(sha256, error)),
        }
    }

    /// What is wrong with a record's backup. Each backup is read once, however many share it.
    pub fn backup_problem(&self, record: &Record) -> Option<Note> {
        let sha256 = &record.sha256_before;
        let check = || {
            let error = backups::check(self.state, &self.id, sha256).err();
            (error.filter(|_| !self.adopted_backups.contains_key(sha256)))
                .map(|error| self.backup_note(sha256, error))
        };
        let mut checked = self.checked.borrow_mut();
        checked.entry(sha256.clone()).or_insert_with(check).clone()
    }

    fn backup_note(&self, sha256: &str, error: BackupError) -> Note {
        let code = match &error {
            BackupError::Missing => Code::BackupMissing,
            BackupError::Unreadable(error) if error.is_about_key() => {
                return Note::new(Code::SecretStore, error);
            }
            BackupError::Unreadable(error) => return Note::new(Code::BackupDamaged, error),
            BackupError::Damaged => Code::BackupDamaged,
        };
        let path = self.backup_path(sha256);
        Note::new(code, format!("its backup {} {error}", path.display()))
    }

    fn contents(&self) -> Result<Option<Contents>, StateError> {
        match self.state.read::<Contents>(&self.file())? {
            Some(contents) if contents.config != self.config => Err(StateError::Damaged {
                path: self.state.path(&self.file()),
                reason: "it names another config".to_owned(),
            }),
            contents => Ok(contents),
        }
    }

    fn file(&self) -> String {
        format!("installs/{}.json", self.id)
    }

    fn backup_file(&self, sha256: &str) -> String {
        backups::file_name(&self.id, sha256)
    }
}

/// The file that holds the records of `config`, which has every link followed.
pub fn record_path(state: &StateRoot, config: &Path) -> PathBuf {
    state.path(&RecordFile::new(state, config).file())
}

/// The configs that have records, and the record files that cannot be read.
pub fn recorded_configs(state: &StateRoot) -> (Vec<PathBuf>, Vec<(PathBuf, StateError)>) {
    let (mut configs, mut errors) = (Vec::new(), Vec::new());
    let names = state.list("installs").unwrap_or_else(|error| {
        errors.push((state.path("installs"), error));
        Vec::new()
    });
    for name in names.iter().filter(|name| is_record_file(name)) {
        let file = format!("installs/{name}");
        match state.read::<Contents>(&file) {
            Ok(contents) => configs.extend(contents.map(|contents| contents.config)),
            Err(error) => errors.push((state.path(&file), error)),
        }
    }
    configs.sort();
    (configs, errors)
}

/// The files in the state root that another program wrote, such as Python Sunglasses.
pub fn foreign_files(state: &StateRoot) -> Vec<PathBuf> {
    let in_folder = |folder: &'static str| {
        let names = state.list(folder).unwrap_or_default().into_iter();
        names.map(move |name| (format!("{folder}/{name}"), name))
    };
    let lacks_format = |file: &String| {
        let bytes = state.read_bytes(file).ok().flatten().unwrap_or_default();
        serde_json::from_slice::<serde_json::Value>(&bytes)
            .is_ok_and(|value| value["format"].is_null())
    };
    let installs = in_folder("installs")
        .filter(|(_, name)| !is_record_file(name))
        .map(|(file, _)| file);
    let others = in_folder("approvals")
        .chain(in_folder("captures"))
        .map(|(file, _)| file);
    let others = others.chain(["pins.json".to_owned()]).filter(lacks_format);
    installs
        .chain(others)
        .map(|file| state.path(&file))
        .collect()
}

fn is_record_file(name: &str) -> bool {
    name.strip_suffix(".json")
        .is_some_and(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
