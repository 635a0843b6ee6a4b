//! Puts the pages of one list together, within limits.

use std::collections::BTreeSet;

use serde_json::value::RawValue;

use super::item::{Item, ItemError, ItemKind, MAX_PARTS};
use crate::digest::sha256_hex;
use crate::proxy_args::DEFAULT_MAX_MESSAGE_SIZE;

const MAX_ITEMS: usize = 10_000;
const MAX_PAGES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Listing {
    items: BTreeSet<Item>,
    pages: usize,
    bytes: usize,
    /// The digests of the cursors so far.
    cursors: BTreeSet<String>,
}

/// Each text follows the words "the server's tool list", or those for another list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListingError {
    #[error("is not a list of named objects")]
    Malformed,
    #[error("has more than {MAX_ITEMS} items")]
    TooManyItems,
    #[error("has more than {MAX_PAGES} pages")]
    TooManyPages,
    #[error("has a descriptor of more than {MAX_PARTS} parts")]
    TooManyParts,
    #[error("is larger than {} MiB", DEFAULT_MAX_MESSAGE_SIZE >> 20)]
    TooLarge,
}

/// Reads the array of one page. Each item comes with its text as the server wrote it.
pub fn parse_items(kind: ItemKind, array: &str) -> Result<Vec<(Item, &str)>, ListingError> {
    let descriptors: Vec<&RawValue> =
        serde_json::from_str(array).map_err(|_| ListingError::Malformed)?;
    if descriptors.len() > MAX_ITEMS {
        return Err(ListingError::TooManyItems);
    }
    let texts = descriptors.into_iter().map(RawValue::get);
    texts
        .map(|text| match Item::parse(kind, text) {
            Ok(item) => Ok((item, text)),
            Err(ItemError::Malformed) => Err(ListingError::Malformed),
            Err(ItemError::TooManyParts) => Err(ListingError::TooManyParts),
        })
        .collect()
}

impl Listing {
    pub fn has_begun(&self) -> bool {
        self.pages > 0
    }

    /// Adds a page whose `nextCursor` has the JSON text `cursor`, and says whether more follow.
    ///
    /// Some servers write a cursor on every page, so the list also ends where a cursor comes again
    /// with nothing new. A list that has had no item yet may still be loading, and goes on unless
    /// the cursor is empty.
    pub fn add_page(
        &mut self,
        items: impl IntoIterator<Item = Item>,
        cursor: Option<&str>,
    ) -> Result<bool, ListingError> {
        let known = self.items.len();
        for item in items {
            let size = item.json().len();
            self.bytes += size * usize::from(self.items.insert(item));
        }
        self.pages += 1;
        let more_follow = cursor.is_some_and(|cursor| {
            self.cursors.insert(sha256_hex(cursor))
                || self.items.len() > known
                || (known == 0 && cursor != "\"\"")
        });
        match () {
            _ if self.items.len() > MAX_ITEMS => Err(ListingError::TooManyItems),
            _ if self.pages + usize::from(more_follow) > MAX_PAGES => {
                Err(ListingError::TooManyPages)
            }
            _ if self.bytes > DEFAULT_MAX_MESSAGE_SIZE => Err(ListingError::TooLarge),
            _ => Ok(more_follow),
        }
    }

    /// The items, sorted by name.
    pub fn finish(self) -> Vec<Item> {
        Vec::from_iter(self.items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools(names: impl IntoIterator<Item = usize>) -> Vec<Item> {
        let tool = |name: usize| {
            Item::new(
                ItemKind::Tool,
                &serde_json::json!({"name": name.to_string()}),
            )
        };
        names.into_iter().map(tool).collect()
    }

    #[test]
    fn a_list_ends_where_it_repeats() {
        let mut listing = Listing::default();
        assert_eq!(listing.add_page(tools([2]), Some("1")), Ok(true));
        assert_eq!(listing.add_page(tools([1]), Some("1")), Ok(true));
        assert_eq!(listing.add_page(tools([]), Some("2")), Ok(true));
        assert_eq!(listing.add_page(tools([2]), Some("1")), Ok(false));
        assert_eq!(listing.finish(), tools([1, 2]));
    }

    #[test]
    fn a_list_has_limits() {
        let mut listing = Listing::default();
        (1..MAX_PAGES).for_each(|_| assert_eq!(listing.add_page([], Some("1")), Ok(true)));
        assert_eq!(listing.clone().add_page([], None), Ok(false));
        assert_eq!(
            listing.add_page([], Some("1")),
            Err(ListingError::TooManyPages)
        );
        let mut listing = Listing::default();
        assert_eq!(listing.add_page(tools(0..MAX_ITEMS), None), Ok(false));
        assert_eq!(
            listing.add_page(tools([MAX_ITEMS]), None),
            Err(ListingError::TooManyItems)
        );
    }
}
