//! Resolves a request to a lock, and builds the tree of a lock.

use std::collections::BTreeMap;
use std::path::Path;

use super::data::Data;
use super::error::PinError;
use super::lock::{Contents, PackageLock};
use super::pin::{Pin, Trial, is_credential_name, pin_of, stored};
use super::request::{Request, Runner};
use super::switch::{lock, remove_install};
use super::tool::{Report, Tool};
use super::tree::{Manifest, Tree};
use super::{image, npm, python};
use crate::digest::sha256_hex;
use crate::host::{Host, now_ms};
use crate::state::StateRoot;

pub struct Installer<'a> {
    tool: Tool<'a>,
    /// See [`Pin::variables`].
    variables: BTreeMap<String, String>,
}

impl<'a> Installer<'a> {
    /// An installer with the user's own variables, which `host` has, and with `from_project`, which
    /// a project's entry sets. It works in the state root, where no project's files apply.
    pub fn new(
        request: Request,
        (mut host, from_project): (Host, BTreeMap<String, String>),
        (state, server_id): (&'a StateRoot, &'a str),
        report: Report<'a>,
    ) -> Result<Installer<'a>, PinError> {
        let choosing = from_project
            .iter()
            .filter(|(name, _)| !is_credential_name(name));
        let variables = choosing
            .map(|(name, value)| (name.clone(), sha256_hex(value)))
            .collect();
        host.env.extend(from_project);
        host.cwd = state.create_dir("packages")?;
        // npm would take a package.json above this folder, and the .npmrc beside it, for a project.
        state.create_dir("packages/node_modules")?;
        Ok(Installer {
            tool: Tool::find(request, host, (state, server_id), report)?,
            variables,
        })
    }

    /// Builds the newest code that the entry allows. An image that is present is pulled again only
    /// if `pulls`. `project` is where the entry starts, if it is a project's.
    pub fn newest(&self, pulls: bool, project: Option<&Path>) -> Result<Trial, PinError> {
        let tool = &self.tool;
        (tool.report)(&format!("looking up {}", tool.request.main().spec));
        let scratch = tempfile::tempdir_in(&tool.host.cwd)?;
        // Once a server is pinned, what its runner would do no longer matters.
        let is_pinned = pin_of(self.tool.state, self.tool.server_id)?
            .is_some_and(|it| it.variables == self.variables);
        let (lock, origin) = match tool.request.runner {
            Runner::Docker => (image::resolve(tool, pulls)?, None),
            Runner::Uvx | Runner::Pipx => {
                if !is_pinned {
                    python::check_settings(tool)?;
                }
                (python::resolve(tool, scratch.path())?, python::origin(tool))
            }
            _ => {
                let settings = npm::Settings::read(tool)?;
                if !is_pinned {
                    settings.check(tool, project)?;
                }
                (npm::resolve(tool, scratch.path())?, settings.origin(tool))
            }
        };
        let pin = self.pin(lock);
        self.build(&pin)?;
        Ok(Trial { pin, origin })
    }

    /// Builds exactly the code of `lock`.
    pub fn locked(&self, lock: &PackageLock) -> Result<Trial, PinError> {
        let (tool, pin) = (&self.tool, self.pin(lock.clone()));
        self.build(&pin)?;
        let origin = match tool.request.runner {
            Runner::Docker => None,
            Runner::Uvx | Runner::Pipx => python::origin(tool),
            _ => npm::Settings::read(tool)?.origin(tool),
        };
        Ok(Trial { pin, origin })
    }

    /// Builds the tree of `pin`, unless it is there and sound. A damaged tree hands on its data.
    pub fn build(&self, pin: &Pin) -> Result<(), PinError> {
        let tool = &self.tool;
        pin.lock.check_against(&tool.request)?;
        if pin.lock.contents == Contents::Image {
            let image = format!("{}@{}", pin.lock.name, pin.lock.version);
            return image::fetch(tool, &image, false).map(drop);
        }
        let _lock = lock(self.tool.state, self.tool.server_id)?;
        let tree = Tree::new(self.tool.state, self.tool.server_id, pin.tree_name());
        // A damaged tree waits here until its data has been carried over, even across a failed build.
        let damaged = tree.root.with_extension("damaged");
        let manifest = match tree.verified() {
            Ok(_) => return Ok(()),
            Err(PinError::Damaged(_)) => self.install(&tree, &pin.lock, &damaged)?,
            Err(error) => return Err(error),
        };
        if damaged.exists() {
            let (data, mut place) = (
                Data {
                    tree: &tree,
                    manifest: &manifest,
                },
                tree.place(&manifest),
            );
            let old = Tree::new(
                self.tool.state,
                self.tool.server_id,
                format!("{}.damaged", tree.name),
            );
            let old_manifest = old.manifest().ok();
            let listed = old_manifest.as_ref().unwrap_or(&manifest);
            (place.root, place.modules) = (damaged, listed.layout.modules.clone());
            let names = Data {
                tree: &tree,
                manifest: listed,
            }
            .files_in(&place.root)?;
            data.take_over(&place, &names)?;
            remove_install(&tree, &place.root, listed, Some(&tree.root))?;
            self.tool.state.remove(&old.manifest_name())?;
        }
        Ok(fs_err::remove_file(tree.unfinished_mark())?)
    }

    fn install(
        &self,
        tree: &Tree<'_>,
        lock: &PackageLock,
        damaged: &Path,
    ) -> Result<Manifest, PinError> {
        let (tool, root) = (&self.tool, &tree.root);
        (tool.report)(&format!("installing {}", lock.summary()));
        if root.exists() && !tree.unfinished_mark().exists() && !damaged.exists() {
            fs_err::rename(root, damaged)?;
            let manifest = self.tool.state.path(&tree.manifest_name());
            _ = std::fs::rename(manifest, root.with_extension("damaged.json"));
        }
        self.tool.state.remove(&tree.manifest_name())?;
        _ = std::fs::remove_dir_all(root);
        self.tool
            .state
            .create_dir(&stored(self.tool.server_id, &tree.name))?;
        fs_err::write(tree.unfinished_mark(), "")?;
        let layout = match &lock.contents {
            Contents::Npm(packages) => npm::build(tool, lock, packages, root),
            Contents::Python { python, packages } => python::build(tool, python, packages, root),
            Contents::Image => Err(PinError::Lock("an image has no tree".to_owned())),
        };
        tree.seal(layout?)
    }

    fn pin(&self, lock: PackageLock) -> Pin {
        Pin {
            lock,
            pinned_at_ms: now_ms(),
            variables: self.variables.clone(),
        }
    }
}
