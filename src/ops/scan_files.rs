//! Scans files and folders.
