//! Reads the patches of the `apply_patch` tool, which several clients have.

use crate::guard::{RestoreError, Restorer};

const HEADERS: [&str; 3] = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];
const MOVE: &str = "*** Move to: ";

/// Every file that `patch` names.
pub fn files(patch: &str) -> impl Iterator<Item = &str> {
    patch
        .lines()
        .filter_map(|line| named(line, &HEADERS).or_else(|| named(line, &[MOVE])))
}

/// `patch`, cut before each file's header.
pub fn sections(patch: &str) -> Vec<&str> {
    let (mut starts, mut at) = (vec![0], 0);
    for line in patch.split_inclusive('\n') {
        starts.extend(named(line, &HEADERS).map(|_| at));
        at += line.len();
    }
    starts.push(patch.len());
    starts
        .windows(2)
        .map(|pair| &patch[pair[0]..pair[1]])
        .collect()
}

/// The file that `section` changes in place.
pub fn updated_file(section: &str) -> Option<&str> {
    named(section.lines().next()?, &HEADERS[..1]).filter(|_| files(section).count() == 1)
}

/// `section`, with the values in the place of its placeholders.
pub fn restore(section: &str, restorer: &Restorer) -> Result<String, RestoreError> {
    let (mut restored, mut hunks) = (String::new(), vec![[String::new(), String::new()]]);
    for line in section.split_inclusive('\n') {
        let Some(text) = line
            .strip_prefix([' ', '+', '-'])
            .or(line.trim().is_empty().then_some(line))
        else {
            // A hunk's header may quote a line of the file, and writes nothing.
            restored += &if line.starts_with("@@") {
                restorer.fill(line)?
            } else {
                line.to_owned()
            };
            hunks.push(Default::default());
            continue;
        };
        let (sign, text) = (&line[..line.len() - text.len()], restorer.fill(text)?);
        // A value can have several lines.
        text.split_inclusive('\n')
            .for_each(|part| restored.extend([sign, part]));
        for (side, left_out) in hunks.last_mut().into_iter().flatten().zip(["+", "-"]) {
            side.extend((sign != left_out).then_some(&*text));
        }
    }
    hunks.retain(|[old, new]| old != new);
    for side in hunks.iter_mut().flatten() {
        // The file's last line may have no ending.
        side.pop();
    }
    restorer.check_edits(&hunks)?;
    Ok(restored)
}

fn named<'l>(line: &'l str, headers: &[&str]) -> Option<&'l str> {
    headers
        .iter()
        .find_map(|header| line.trim().strip_prefix(header))
}
