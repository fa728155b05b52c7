//! Scanning from the dashboard, in two steps. The button scans and records nothing. The server keeps
//! what it found, and the page's address gets only its digest, so that no link can forge the findings.
//! A second form then offers to record them.

mod actions;
#[cfg(feature = "ssr")]
pub mod loader;
mod view;

use serde::{Deserialize, Serialize};

pub use self::view::{ScanButton, ScanFindings};
use super::Table;

/// The field of the address that holds the digest of the findings.
pub const DIGEST_FIELD: &str = "scan_digest";

/// What a scan found, and has not recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanPreview {
    /// It is empty if there is nothing to show.
    pub summary: String,
    pub changes: Table,
    /// Its warnings, and the errors of the scans that failed.
    pub notes: Vec<String>,
    /// The name or pattern of the assets that were scanned.
    pub assets: String,
    /// It is empty if there is nothing to record.
    pub digest: String,
}
