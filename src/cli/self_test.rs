//! Prints the result of the self-test.

use super::Context;
use super::layout::print_wrapped;
use super::output::{BAD, GOOD, HEADING};
use crate::ops::self_test::{SelfTest, Status};

pub fn print(test: &SelfTest, context: &Context) {
    let runtime = context.show_path(test.runtime.as_ref());
    match (&test.error, test.status) {
        (Some(error), _) => {
            say!("{HEADING}Self-test{HEADING:#} of {runtime}: {BAD}failed{BAD:#}");
            print_wrapped(error, 2);
        }
        (None, Status::Passed) => {
            say!("{HEADING}Self-test{HEADING:#} of {runtime}: {GOOD}passed{GOOD:#}");
            say!("  An ordinary call got through, and a made-up credential did not.");
        }
        (None, _) => {
            say!("{HEADING}Self-test{HEADING:#}: not run, because the runtime cannot be trusted")
        }
    }
}
