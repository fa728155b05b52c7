//! The actions that record what is known of the selected partitions. In both, `asset`, `text`, `only`
//! and `fingerprint` are the inspector's [`Target`](super::Target).

use infill_wire::Mark;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::components::forms::{ActionOutcome, Checkbox, Parsed};
use crate::live::PageError;

/// The fields of the form for a mark that may be left as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MarkOptions {
    reason: String,
    keep_downstream: Checkbox,
    dry_run: Checkbox,
}

/// Records a status for the partitions, without running anything.
#[server(prefix = "/ui", endpoint = "mark")]
pub async fn mark_partitions(
    asset: String,
    #[server(rename = "p")] text: String,
    only: Option<String>,
    fingerprint: String,
    #[server(rename = "as")] mark: Parsed<Mark>,
    #[server(flatten)] options: MarkOptions,
) -> Result<ActionOutcome, PageError> {
    use infill_wire::MarkRequest;

    use super::loader::confirm_target;
    use super::{Selection, Target};

    let selection = Selection { text, only: only.unwrap_or_default() };
    let (target, Parsed(mark)) = (Target { asset, selection, fingerprint }, mark);
    let marked = crate::host::as_operator(|service, by| async move {
        let partitions =
            service.with_mirror(|mirror| confirm_target(mirror, &target, "marked")).await??;
        let request = MarkRequest {
            keep_downstream: options.keep_downstream.is_ticked,
            reason: Some(options.reason),
            dry_run: options.dry_run.is_ticked,
            ..MarkRequest::plain(vec![target.asset], partitions, mark)
        };
        service.mark(&request, &by).await
    })
    .await?;
    Ok(ActionOutcome::message(marked.summary(mark)))
}

/// Records that the partitions hold what today's definition would build. `version` is the code
/// version that the inspector was drawn for, so that a later edit is not accepted unseen.
#[server(prefix = "/ui", endpoint = "accept")]
pub async fn accept_partitions(
    asset: String,
    #[server(rename = "p")] text: String,
    only: Option<String>,
    fingerprint: String,
    version: String,
    reason: Option<String>,
) -> Result<ActionOutcome, PageError> {
    use infill_wire::AcceptRequest;

    use super::loader::{confirm_target, confirm_version};
    use super::{Selection, Target};

    let target = Target {
        asset,
        selection: Selection { text, only: only.unwrap_or_default() },
        fingerprint,
    };
    let accepted = crate::host::as_operator(|service, by| async move {
        let confirmed = service.with_mirror(|mirror| {
            confirm_version(mirror, &target.asset, &version)?;
            confirm_target(mirror, &target, "accepted")
        });
        let partitions = confirmed.await??;
        let (assets, exclude) = (vec![target.asset], Vec::new());
        let request = AcceptRequest { assets, exclude, partitions, reason, dry_run: false };
        service.accept(&request, &by).await
    })
    .await?;
    Ok(ActionOutcome::message(accepted.summary()))
}
