//! The folders that differ from one machine to the next, and the markers that stand for them in a
//! lock. Some servers put a path in a tool's description.

use std::cmp::Reverse;
use std::path::Path;

use crate::host::Host;
use crate::state::StateRoot;

/// Each marker with its path. The longest path is first, because it may be inside another.
pub struct Places(Vec<(&'static str, String)>);

impl Places {
    pub fn new(project: &Path, host: &Host, state: &StateRoot) -> Places {
        let named = [
            ("{sunglasses:project}", project),
            ("{sunglasses:state}", state.root()),
            ("{sunglasses:home}", &host.home),
        ];
        let named = named
            .into_iter()
            .filter(|(_, path)| path.parent().is_some());
        let mut places = Vec::from_iter(named.map(|(marker, path)| {
            let text = path.to_string_lossy();
            (marker, text.trim_end_matches(['/', '\\']).to_owned())
        }));
        places.sort_by_key(|(_, path)| Reverse(path.len()));
        Places(places)
    }

    /// `text` with a marker for each of this machine's paths that stands whole in it.
    pub fn to_markers(&self, text: &str) -> String {
        let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
        (self.0.iter()).fold(text.to_owned(), |text, (marker, path)| {
            let (mut marked, mut copied) = (String::new(), 0);
            for (at, _) in text.match_indices(path) {
                let end = at + path.len();
                if !text[..at].ends_with(is_in_name) && !text[end..].starts_with(is_in_name) {
                    marked.extend([&text[copied..at], marker]);
                    copied = end;
                }
            }
            marked + &text[copied..]
        })
    }

    pub fn to_paths(&self, text: &str) -> String {
        (self.0.iter()).fold(text.to_owned(), |text, (marker, path)| {
            text.replace(marker, path)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_path_becomes_a_marker() {
        let places = Places(vec![("{p}", "/root/app".into()), ("{h}", "/root".into())]);
        let text = "in /root/app/x, /root/apple, file:///root. Not /rootfs or /srv/root";
        let marked = places.to_markers(text);
        assert_eq!(
            marked,
            "in {p}/x, {h}/apple, file://{h}. Not /rootfs or /srv/root"
        );
        assert_eq!(places.to_paths(&marked), text);
    }
}
