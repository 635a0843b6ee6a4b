//! The file that short-lived processes share.

use super::scratch::{NOW, Scratch, call};
use crate::receipt::chain::RowTrailer;
use crate::receipt::*;

#[test]
fn processes_at_once_leave_one_file_of_signed_rows() {
    let scratch = Scratch::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..3).for_each(|ms| Log::append_once(&scratch.state, &call(ms)).unwrap())
            });
        }
    });
    let report = scratch.verify();
    assert!(report.ok && report.unsigned.is_empty(), "{report:?}");
    assert_eq!((report.files, report.receipts), (1, 12));
    assert_eq!(scratch.lines().len(), 13);

    std::fs::remove_file(&scratch.files()[0]).unwrap();
    scratch.assert_fault(None, "removed");
}

#[test]
fn a_row_that_was_added_without_the_key_stays_unsigned() {
    let scratch = Scratch::new();
    Log::append_once(&scratch.state, &call(0)).unwrap();
    let mut lines = scratch.lines();
    let last = RowTrailer::read(lines[1].trim_end().as_bytes());
    let (mut head, mut forged) = (last.unwrap().head, Vec::new());
    Event {
        time_ms: NOW,
        ..Event::default()
    }
    .write_row(&mut forged);
    head.link(&mut forged, None);
    lines.push(String::from_utf8(forged).unwrap());
    scratch.rewrite(&lines);

    Log::append_once(&scratch.state, &call(1)).unwrap();
    let report = scratch.verify();
    assert_eq!((report.receipts, report.unsigned_receipts), (3, 1));
}
