//! Decides whose settings a server's code is installed with, and makes a built tree its pin.

use std::collections::BTreeMap;

use crate::approval::{Server, Store};
use crate::host::Host;
use crate::install::refresh_runtime;
use crate::launch::StartError;
use crate::launch::packages::{
    self, Installer, PackageLock, Pin, PinError, Report, Request, Trial,
};
use crate::ops::select::Selector;
use crate::proxy_args::{Launch, ProxyArgs};
use crate::state::StateRoot;

/// The arguments, the directory and the variables with which its client would start an entry.
pub fn as_started(
    launch: &Launch,
    host: &Host,
    state: &StateRoot,
) -> Result<(ProxyArgs, Host), StartError> {
    let mut host = Host {
        cwd: launch.cwd.clone(),
        env: launch.environment(host),
        ..host.clone()
    };
    let mut args = launch.wrapper.clone();
    crate::secrets::resolve(state, &mut args, &mut host)?;
    Ok((args, host))
}

/// The server's pin, if it holds for this entry.
pub fn pin_for(
    server_id: &str,
    launch: &Launch,
    host: &Host,
    state: &StateRoot,
) -> Result<Option<Pin>, PinError> {
    let pin = packages::pin_of(state, server_id)?;
    Ok(pin.filter(|pin| pin.applies(&launch.environment(host))))
}

/// Builds the newest code that an entry allows. See [`Installer::newest`] for `pulls`.
pub fn newest(
    server: &Server,
    launch: &Launch,
    pulls: bool,
    (host, state): (&Host, &StateRoot),
    report: Report<'_>,
) -> Result<Trial, PinError> {
    let current = pin_for(&server.id, launch, host, state)?;
    // Entries with one server id share a pin, so the user's own entry decides, if there is one.
    let own =
        (launch.from_project && current.is_none()).then(|| own_entry(&server.id, host, state));
    let own = own.flatten();
    let launch = own.as_ref().unwrap_or(launch);
    let takes = |name: &str| current.as_ref().is_none_or(|pin| pin.takes(name));
    let project = launch.from_project.then_some(&*launch.cwd);
    let trial =
        installer(&server.id, launch, takes, (host, state), report)?.newest(pulls, project)?;
    // A client may have expanded a variable in the package's name differently.
    trial.pin.lock.check(server.target.words())?;
    Ok(trial)
}

/// Builds the tree of `pin` again from its lock, if it is damaged.
pub fn rebuild(
    server_id: &str,
    launch: &Launch,
    pin: &Pin,
    (host, state): (&Host, &StateRoot),
    report: Report<'_>,
) -> Result<(), PinError> {
    let Err(error) = packages::verify(state, server_id, pin) else {
        return Ok(());
    };
    report(&error.to_string());
    installer(
        server_id,
        launch,
        |name| pin.takes(name),
        (host, state),
        report,
    )?
    .build(pin)
}

/// Pins an entry's server to `lock`, which is built with the user's own settings. The server is
/// not started, but its install scripts run.
pub fn adopt(
    lock: &PackageLock,
    launch: &Launch,
    host: &Host,
    state: &StateRoot,
    report: Report<'_>,
) -> Result<(), PinError> {
    let server = Server::of(launch);
    let trial = installer(&server.id, launch, |_| false, (host, state), report)?.locked(lock)?;
    switch(&server, &trial, host, state).map(drop)
}

/// Makes `trial` the server's pin, and returns how many files of its data were carried over.
pub fn switch(
    server: &Server,
    trial: &Trial,
    host: &Host,
    state: &StateRoot,
) -> Result<usize, PinError> {
    // An older runtime would ignore the pin.
    refresh_runtime(host, state).map_err(std::io::Error::other)?;
    packages::switch(state, &server.id, trial)
}

fn own_entry(server_id: &str, host: &Host, state: &StateRoot) -> Option<Launch> {
    let launches = Selector::default().launches(host, state).ok()?.launches;
    launches.into_iter().find(|launch| {
        let servers = Store::new(state).servers_of(launch).unwrap_or_default();
        !launch.from_project && servers.iter().any(|server| server.id == server_id)
    })
}

/// The installer has the user's variables, and those of the user's own entry. Of a project's entry
/// it gets only the registry settings that `takes` accepts, and never the directory.
fn installer<'a>(
    server_id: &'a str,
    launch: &Launch,
    takes: impl Fn(&str) -> bool,
    (host, state): (&Host, &'a StateRoot),
    report: Report<'a>,
) -> Result<Installer<'a>, PinError> {
    let started = as_started(launch, host, state);
    let (args, started) = started.map_err(|error| PinError::Unsupported(error.to_string()))?;
    let request = Request::parse(&args.command)?;
    let (mut host, mut from_project) = (host.clone(), BTreeMap::new());
    for (name, value) in started
        .env
        .into_iter()
        .filter(|(name, _)| launch.variables().any(|it| it.0 == name))
    {
        let is_known = !launch.unexpanded.iter().any(|it| value.contains(it));
        match (
            is_known,
            launch.from_project,
            request.is_setting(&name) && takes(&name),
        ) {
            (false, _, true) => {
                return Err(PinError::Unsupported(format!(
                    "only its client can expand {name}"
                )));
            }
            (true, false, _) => _ = host.env.insert(name, value),
            (true, true, true) => _ = from_project.insert(name, value),
            _ => {}
        }
    }
    Installer::new(request, (host, from_project), (state, server_id), report)
}
