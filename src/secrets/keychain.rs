//! Reads and writes one item of the system's keychain, within a time limit.

use std::io::IsTerminal;
use std::sync::mpsc::channel;
use std::time::Duration;

use keyring_core::api::CredentialStoreApi;
use keyring_core::{Entry, Error};

const SERVICE: &str = "sunglasses";

/// The item called `account`, or `None` if the keychain has none. `bus` is where it was stored.
pub fn read(account: &str, bus: Option<&str>) -> Result<Option<String>, String> {
    let (account, bus) = (account.to_owned(), bus.map(str::to_owned));
    in_time(move || {
        let recorded = bus.filter(|_| session_bus().is_none());
        let found = recorded.and_then(|bus| read_on_bus(&account, &bus));
        match found.unwrap_or_else(|| entry(&account)?.get_password()) {
            Err(Error::NoEntry) => Ok(None),
            found => found.map(Some),
        }
    })
}

pub fn write(account: &str, text: &str) -> Result<(), String> {
    let (account, text) = (account.to_owned(), text.to_owned());
    in_time(move || entry(&account)?.set_password(&text))
}

pub fn remove(account: &str) -> Result<(), String> {
    let account = account.to_owned();
    in_time(move || entry(&account)?.delete_credential())
}

/// The address of the session bus, if this process's environment names one. The keychain library
/// goes by that environment, so the same is read here.
pub fn session_bus() -> Option<String> {
    let variable = |name| std::env::var(name).ok();
    let in_runtime_folder = || Some(format!("unix:path={}/bus", variable("XDG_RUNTIME_DIR")?));
    let address = variable("DBUS_SESSION_BUS_ADDRESS").or_else(in_runtime_folder)?;
    // The id that may follow the address changes each time that the bus starts.
    let address = address.split(",guid=").next()?;
    cfg!(target_os = "linux").then(|| address.to_owned())
}

/// Runs `call` on a thread of its own, because it may start an async runtime or wait for a dialog.
fn in_time<T: Send + 'static>(
    call: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, String> {
    // A person needs time for the dialog that unlocks a keychain. macOS shows one after each upgrade.
    let is_attended = std::io::stdin().is_terminal() || cfg!(target_os = "macos");
    let seconds = if is_attended { 60 } else { 3 };
    let (sender, answer) = channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(call().map_err(|error| error.to_string())))
        .map_err(|error| error.to_string())?;
    (answer.recv_timeout(Duration::from_secs(seconds)))
        .unwrap_or_else(|_| Err(format!("no answer within {seconds} s")))
}

#[cfg(target_os = "linux")]
fn entry(account: &str) -> Result<Entry, Error> {
    zbus_secret_service_keyring_store::Store::new()?.build(SERVICE, account, None)
}

#[cfg(target_os = "macos")]
fn entry(account: &str) -> Result<Entry, Error> {
    apple_native_keyring_store::keychain::Store::new()?.build(SERVICE, account, None)
}

#[cfg(windows)]
fn entry(account: &str) -> Result<Entry, Error> {
    // By default the item would follow the user to other machines.
    let local = [("persistence", "Local")].into();
    windows_native_keyring_store::Store::new()?.build(SERVICE, account, Some(&local))
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
fn entry(_: &str) -> Result<Entry, Error> {
    Err(Error::NoDefaultStore)
}

/// Reads the item over the bus at `address`, for a process whose client has stripped the variables
/// that name the bus. The keychain library cannot be given an address. `None` means that no bus is
/// there any more, and the library then tries the user's usual one.
#[cfg(target_os = "linux")]
fn read_on_bus(account: &str, address: &str) -> Option<Result<String, Error>> {
    use secret_service::{EncryptionType, blocking::SecretService};
    // Other kinds of address can name a program or a host.
    address.starts_with("unix:").then_some(())?;
    let builder = zbus::blocking::connection::Builder::address(address).ok()?;
    let connection = builder.build().ok()?;
    let read = || {
        let service = SecretService::connect_with_existing(EncryptionType::Dh, connection)?;
        let found = service.search_items([("service", SERVICE), ("username", account)].into())?;
        found.locked.iter().try_for_each(|item| item.unlock())?;
        let item = found.unlocked.iter().chain(&found.locked).next();
        item.map(|item| item.get_secret()).transpose()
    };
    Some(match read() {
        Ok(Some(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Ok(None) => Err(Error::NoEntry),
        Err(error) => Err(Error::NoStorageAccess(error.into())),
    })
}

#[cfg(not(target_os = "linux"))]
fn read_on_bus(_: &str, _: &str) -> Option<Result<String, Error>> {
    None
}
