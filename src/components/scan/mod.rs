//! Scanning from the dashboard, in two steps. The button scans and records nothing. What it found
//! goes into the page's address, from where a second form offers to record it.

mod actions;
mod view;

pub use self::view::{ScanButton, ScanFindings};

/// The field of the address that holds the findings in words.
const FINDINGS_FIELD: &str = "scanned";
/// The field of the address that holds the digest of those findings.
const DIGEST_FIELD: &str = "scan_digest";
