//! Private, locked installations of the packages that entries run.
