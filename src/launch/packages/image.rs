//! Finds the digest of a container image.

use super::error::{PinError, unsupported};
use super::lock::{Contents, PackageLock};
use super::tool::{Tool, words};

/// The digest of the image that the engine would run now, or with `pulls` of the registry's newest.
pub fn resolve(tool: &Tool<'_>, pulls: bool) -> Result<PackageLock, PinError> {
    let wanted = tool.request.main();
    let listed = fetch(tool, &wanted.spec, pulls)?;
    // An engine may spell the name with its default registry in front, or without.
    let is_same = |name: &str| {
        let ends_with = |long: &str, short| format!("/{long}").ends_with(&format!("/{short}"));
        ends_with(name, &*wanted.name) || ends_with(&wanted.name, name)
    };
    let references = listed.split(['"', ',', '[', ']', ' ', '\n', '\r']);
    let digest = references
        .filter_map(|it| it.split_once('@'))
        .find(|(name, digest)| {
            is_same(name) && (wanted.range.is_empty() || wanted.range == *digest)
        });
    let Some((_, digest)) = digest else {
        return unsupported("its image was built here, and has no digest in a registry");
    };
    Ok(PackageLock {
        name: wanted.name.clone(),
        version: digest.to_owned(),
        contents: Contents::Image,
    })
}

/// Pulls `image` if it is missing or if `pulls`, and returns the engine's list of its digests.
pub fn fetch(tool: &Tool<'_>, image: &str, pulls: bool) -> Result<String, PinError> {
    let here = &tool.host.cwd;
    let inspect = [
        "image",
        "inspect",
        "--format",
        "{{json .RepoDigests}}",
        image,
    ];
    if !pulls && let Ok(listed) = tool.run(here, &[&inspect]) {
        return Ok(listed);
    }
    (tool.report)(&format!("pulling {image}"));
    tool.run(here, &[&["pull"], &words(&tool.request.options), &[image]])?;
    tool.run(here, &[&inspect])
}
