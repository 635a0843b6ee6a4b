//! Warnings about the files and lines that could not be read as receipts.

use crate::cli::Context;
use crate::cli::output::{CAUTION, COMMAND};
use crate::receipt::Reader;
use crate::text::{count, visible};

/// Says what `reader` had to leave out.
pub fn warn_of_skipped(reader: &Reader, context: &Context) {
    warn_of_foreign(reader.foreign.iter(), context);
    if reader.unreadable > 0 {
        let (lines, verify) = (
            count(reader.unreadable, "unreadable line"),
            context.suggest(&["receipts", "--verify"]),
        );
        warn!("{CAUTION}warning:{CAUTION:#} skipped {lines}; run {COMMAND}{verify}{COMMAND:#}");
    }
}

pub fn warn_of_foreign<'a>(names: impl ExactSizeIterator<Item = &'a String>, context: &Context) {
    const SHOWN: usize = 3;
    let total = names.len();
    if total > 0 {
        let folder = context.show_path(&context.state.path("receipts"));
        warn!(
            "{CAUTION}warning:{CAUTION:#} skipped {} in {folder}",
            count(total, "file")
        );
        warn!("  (from Python Sunglasses, a newer version, or of unknown format):");
        names
            .take(SHOWN)
            .for_each(|name| warn!("  {}", visible(name)));
    }
    if total > SHOWN {
        warn!("  and {} more", total - SHOWN);
    }
}
