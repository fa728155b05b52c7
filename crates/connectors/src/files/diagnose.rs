//! Looks at the folder or the bucket that a scan would list.

use std::io::ErrorKind;
use std::path::Path;

use infill_core::catalog::Bucket;

use super::bucket::has_any_object;
use crate::diagnosis::Finding;

/// The folder of a source must be there, while an asset's own runs may be what makes its folder.
pub fn diagnose_folder(folder: &Path, is_source: bool) -> Finding {
    match std::fs::read_dir(folder) {
        Ok(_) => Finding::ok("it can be listed"),
        Err(error) if error.kind() == ErrorKind::NotFound && !is_source => Finding::warning(
            "it does not exist",
            "unless the first run creates it, correct the path in `scan`",
        ),
        Err(error) => Finding::failed(
            format!("it cannot be listed ({error})"),
            "check the path in `scan`, and that its disk is mounted",
        ),
    }
}

pub async fn diagnose_bucket(bucket: &Bucket, prefix: &str) -> Finding {
    match has_any_object(bucket, prefix).await {
        Ok(true) => Finding::ok("it can be listed"),
        Ok(false) => Finding::warning(
            "it can be listed, but has no objects there",
            "check the path in `scan`, and the account or endpoint",
        ),
        Err(cause) => Finding::of_error(&cause, "check the credentials"),
    }
}
