//! The step that makes a `LaunchSpec` start a pinned tree in place of its runner.

use super::data::Data;
use super::error::PinError;
use super::lock::Contents;
use super::pin::{Pin, record_of};
use super::request::Request;
use super::tool::extend_path;
use super::tree::Tree;
use crate::launch::spec::LaunchSpec;
use crate::state::StateRoot;

/// Makes `spec` start the server's pinned code, or that of `trial`. Without a pin it stays as it
/// is. A tree that is damaged is an error, so that the runner never fetches other code instead.
pub fn apply(
    spec: &mut LaunchSpec,
    server_id: &str,
    state: &StateRoot,
    trial: Option<&Pin>,
) -> Result<(), PinError> {
    let record = match trial {
        Some(_) => None,
        None => record_of(state, server_id)?.filter(|it| it.current.applies(&spec.env)),
    };
    let Some(pin) = trial.or(record.as_ref().map(|record| &record.current)) else {
        return Ok(());
    };
    let words = Vec::from_iter([&spec.program].into_iter().chain(&spec.args));
    let operand_at = Request::parse(&words)?.operand_at;
    if pin.lock.contents == Contents::Image {
        spec.args[operand_at - 1] = format!("{}@{}", pin.lock.name, pin.lock.version).into();
        return Ok(());
    }
    let tree = Tree::new(state, server_id, pin.tree_name());
    let manifest = tree.verified()?;
    let data = Data {
        tree: &tree,
        manifest: &manifest,
    };
    if let Some(record) = &record {
        tree.hold();
        // The data stays where it is if this fails, which is no reason to keep the server from starting.
        _ = (record.former.iter()).try_for_each(|it| data.catch_up(it, record.switched_at_ms));
    }
    data.relocate(&pin.lock, &mut spec.env)?;

    let layout = &manifest.layout;
    let program = (layout.program.split('/')).fold(tree.root.clone(), |path, part| path.join(part));
    let node = layout.node_folder.as_deref();
    let first = program
        .parent()
        .into_iter()
        .chain(node.filter(|_| layout.node_version.is_some()));
    extend_path(&mut spec.env, &Vec::from_iter(first), node);
    spec.args.drain(..operand_at);
    spec.program = program.into();
    Ok(())
}

/// Fails if the pin's tree would be refused at launch.
pub fn verify(state: &StateRoot, server_id: &str, pin: &Pin) -> Result<(), PinError> {
    match pin.lock.contents {
        Contents::Image => Ok(()),
        _ => Tree::new(state, server_id, pin.tree_name())
            .verified()
            .map(drop),
    }
}
