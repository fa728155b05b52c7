//! The action behind both steps of a scan.

use leptos::prelude::*;

use crate::components::forms::ActionOutcome;
use crate::live::PageError;

/// Scans one asset, or with `*` all of them. Without `digest` it only reports what it found. With the
/// digest of such a report it records the findings, unless they have changed since.
#[server(prefix = "/ui", endpoint = "scan")]
pub async fn scan(asset: String, digest: Option<String>) -> Result<ActionOutcome, PageError> {
    use infill_wire::{Error, ScanRequest};

    use super::{DIGEST_FIELD, loader};
    use crate::address::{Query, paths};

    let page = if asset == "*" { "/".to_owned() } else { paths::asset(&asset) };
    let mut request = ScanRequest {
        assets: vec![asset.clone()],
        dry_run: digest.is_none(),
        expect: digest,
        keep_going: true,
        ..ScanRequest::default()
    };
    let scanned = crate::host::as_operator(|service, by| async move {
        let scanned = service.scan(&request, &by).await?;
        if !request.dry_run || scanned.has_changes() {
            return Ok(scanned);
        }
        // There is nothing to ask the user about, but there may be fingerprints to keep.
        (request.dry_run, request.expect) = (false, Some(scanned.digest));
        service.scan(&request, &by).await
    })
    .await?;

    if scanned.assets.is_empty() {
        return Err(Error::invalid(loader::notes(&scanned).join("\n")).into());
    }
    let (message, digest) = if scanned.recorded {
        ([vec![scanned.summary()], loader::notes(&scanned)].concat().join(" "), String::new())
    } else {
        loader::keep_preview(asset, &scanned);
        ("Scanned. Nothing is recorded yet.".to_owned(), scanned.digest)
    };
    let changes = vec![(DIGEST_FIELD.to_owned(), digest)];
    crate::host::redirect_plain_form(&Query::default().with(&changes).href(&page));
    Ok(ActionOutcome { message, changes })
}
