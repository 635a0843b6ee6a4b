//! Documents that hold a credential, such as a sign-in. Each is a part of the store once there is
//! one, and a private file of the same name until then.

use super::error::SecretError;
use super::store::Store;
use crate::state::{StateRoot, Stored};

/// A file has priority, since only an older release can have written it after the move.
pub fn read<T: Stored>(state: &StateRoot, name: &str) -> Result<Option<T>, SecretError> {
    match state.read(name)? {
        Some(document) => Ok(Some(document)),
        None => Store::find(state)?.map_or(Ok(None), |store| store.part(name)),
    }
}

pub fn write<T: Stored>(state: &StateRoot, name: &str, document: &T) -> Result<(), SecretError> {
    let _lock = state.lock("secrets")?;
    let Some(store) = Store::find(state)? else {
        return Ok(state.write(name, document)?);
    };
    // Reading the file first keeps one of a newer format from being removed.
    state.read::<T>(name)?;
    store.save(name, Some(document))?;
    Ok(state.remove(name)?)
}

pub fn remove(state: &StateRoot, name: &str) -> Result<(), SecretError> {
    let _lock = state.lock("secrets")?;
    if let Some(store) = Store::find(state)? {
        store.save::<()>(name, None)?;
    }
    Ok(state.remove(name)?)
}

/// The names of the documents in `folder`, wherever they are kept, sorted.
pub fn list(state: &StateRoot, folder: &str) -> Result<Vec<String>, SecretError> {
    let mut names = state.list(folder)?;
    let store = Store::find(state)?;
    let parts = store.iter().flat_map(Store::part_names);
    names.extend(
        parts.filter_map(|name| Some(name.strip_prefix(folder)?.strip_prefix('/')?.into())),
    );
    names.sort();
    names.dedup();
    Ok(names)
}
