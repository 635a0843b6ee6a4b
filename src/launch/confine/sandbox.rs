//! One confined start of a server.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Output};
use std::sync::Arc;

use tempfile::TempDir;

use super::error::ConfineError;
use super::hint::Hints;
use super::home::PrivateHome;
use super::kernel;
use super::paths::follow;
use super::reach::Reach;
use super::record::{Confinement, Mode};
use super::subject::Subject;
use crate::commands::Commands;
use crate::host::Host;
use crate::launch::address::Address;
use crate::launch::spec::LaunchSpec;
use crate::state::StateRoot;

/// Dropping it removes the server's temporary folder.
pub struct Sandbox {
    pub hints: Hints,
    home: PrivateHome,
    /// A file that this process can read, and the server must not.
    canary: PathBuf,
    _temporary: TempDir,
}

impl Sandbox {
    /// The sandbox of a server that is to be confined. `spec` is what starts in place of the
    /// command `entry`, and is given its private folders.
    pub fn if_confined(
        address: Address<'_>,
        server_id: &str,
        entry: LaunchSpec,
        spec: &mut LaunchSpec,
    ) -> Result<Option<Sandbox>, ConfineError> {
        let Some(confinement) = Confinement::in_force(server_id, address.state)? else {
            return Ok(None);
        };
        let is_pinned = spec.program != entry.program;
        let subject = Subject::new(server_id, entry, is_pinned, address.host, address.state);
        Sandbox::new(&subject, &confinement, address.commands, spec).map(Some)
    }

    fn new(
        subject: &Subject<'_>,
        confinement: &Confinement,
        commands: &Commands,
        spec: &mut LaunchSpec,
    ) -> Result<Sandbox, ConfineError> {
        subject.check()?;
        let (host, state, id) = (subject.host, subject.state, subject.server_id);
        let home = follow(&state.create_dir(&format!("homes/{id}"))?).real;
        // In the state root its path would be too long for the sockets that browsers make in it.
        let shared = host.var("TMPDIR").filter(|it| Path::new(it).is_dir());
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let temporary = builder.prefix("mcp-").tempdir_in(shared.unwrap_or("/tmp"));
        let temporary = temporary.map_err(ConfineError::setup)?;
        let reach = Reach::new(subject, confinement, spec, &[&home, temporary.path()])?;
        let home = PrivateHome::new(home, &reach, host);
        home.apply(spec, temporary.path(), host);
        Ok(Sandbox {
            hints: Hints {
                reach: Arc::new(reach),
                private_home: home.path.clone(),
                cwd: host.cwd.clone(),
                server_id: id.to_owned(),
                commands: commands.clone(),
            },
            home,
            canary: state.path(&Confinement::file(id)),
            _temporary: temporary,
        })
    }

    /// Has `start` start `spec` confined. The outer error is the confinement's, and the inner one
    /// the program's.
    pub fn spawn(
        &self,
        spec: &LaunchSpec,
        start: impl FnOnce(&LaunchSpec) -> io::Result<Child> + Send,
    ) -> Result<io::Result<Child>, ConfineError> {
        // A read that fails for another reason would prove nothing.
        std::fs::File::open(&self.canary).map_err(ConfineError::setup)?;
        let reach = &self.hints.reach;
        kernel::spawn(spec, (&reach.rules, reach.network), &self.canary, |spec| {
            self.home.furnish();
            start(spec)
        })
    }
}

/// Runs a step of a package's installation to its end. If the server is confined, the step is too:
/// it gets the network and can write in `tree`, but has none of the server's grants.
pub fn run_build(
    mut spec: LaunchSpec,
    tree: &Path,
    server_id: &str,
    host: &Host,
    state: &StateRoot,
) -> Result<io::Result<Output>, ConfineError> {
    if Confinement::in_force(server_id, state)?.is_none() {
        return Ok(spec.command().output());
    }
    let mut confinement = Confinement::new(Mode::OnRequest);
    confinement.write.insert(tree.to_owned());
    let entry = LaunchSpec {
        args: Vec::new(),
        ..spec.clone()
    };
    let subject = Subject::new(server_id, entry, false, host, state);
    let sandbox = Sandbox::new(&subject, &confinement, &Commands::default(), &mut spec)?;
    let child = sandbox.spawn(&spec, |spec| spec.command().spawn())?;
    Ok(child.and_then(Child::wait_with_output))
}
