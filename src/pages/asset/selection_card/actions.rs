//! The actions on the selected partitions.

use infill_wire::{Mark, Status};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::components::forms::{ActionOutcome, Checkbox, Parsed};
use crate::live::PageError;

/// Rebuilds one partition, whatever its status. It never launches more, since nobody saw a preview.
/// Posting the same `launch_key` twice launches once.
#[server(prefix = "/ui", endpoint = "run-again")]
pub async fn run_again(
    asset: String,
    #[server(rename = "p")] selection: String,
    launch_key: String,
) -> Result<ActionOutcome, PageError> {
    use infill_wire::{Error, Request, words};

    use crate::address::{Query, paths};
    use crate::components::launch_panel::actions::{describe_launch, launched_id};

    let mut request = Request {
        assets: vec![asset.clone()],
        partitions: selection.clone(),
        all: true,
        idempotency_key: Some(format!("{launch_key} {asset} {selection}")),
        ..Request::default()
    };
    let launch = crate::host::as_operator(|service, by| async move {
        let plan = service.preview(&request).await?;
        if plan.selected.total != 1 {
            return Err(Error::invalid(format!(
                "Run again takes one partition, and this selects {}, so nothing was launched",
                words::number(plan.selected.total)
            )));
        }
        // Given the digest, the service answers with an unfinished backfill of this plan if it has one.
        request.expect = Some(plan.digest);
        service.launch(&request, &by).await
    })
    .await?;

    let outcome = describe_launch(&launch);
    let query = Query::default().with(&[("p", selection)]).with(&outcome.changes);
    let same_partition = query.href(&paths::asset(&asset));
    crate::host::redirect_plain_form(&launched_id(&launch).map_or(same_partition, paths::backfill));
    Ok(outcome)
}

/// The fields of the form for a mark that may be left as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MarkOptions {
    /// The one status to mark among the selected partitions. If it is empty, all are marked.
    among: String,
    reason: String,
    keep_downstream: Checkbox,
    dry_run: Checkbox,
}

/// Records a status for the partitions that the card counted, without running anything. `selection`,
/// `status` and `fingerprint` are the card's [`CardTarget`](super::CardTarget).
#[server(prefix = "/ui", endpoint = "mark")]
pub async fn mark_partitions(
    asset: String,
    #[server(rename = "p")] selection: String,
    #[server(rename = "only")] status: Option<Parsed<Status>>,
    fingerprint: String,
    #[server(rename = "as")] mark: Parsed<Mark>,
    #[server(flatten)] options: MarkOptions,
) -> Result<ActionOutcome, PageError> {
    use infill_wire::MarkRequest;

    use super::loader::confirm_target;
    use super::{CardTarget, GridSelection};

    let selection = GridSelection { text: selection, status: status.map(|Parsed(status)| status) };
    let (target, Parsed(mark)) = (CardTarget { selection, fingerprint }, mark);
    let marked = crate::host::as_operator(|service, by| async move {
        let partitions = service
            .with_mirror(|mirror| confirm_target(mirror, &asset, &target, "marked"))
            .await??;
        let only = (!options.among.is_empty()).then(|| options.among.parse()).transpose()?;
        let request = MarkRequest {
            keep_downstream: options.keep_downstream.is_ticked,
            only: only.map(|status| vec![status]),
            reason: Some(options.reason),
            dry_run: options.dry_run.is_ticked,
            ..MarkRequest::plain(vec![asset], partitions, mark)
        };
        service.mark(&request, &by).await
    })
    .await?;
    Ok(ActionOutcome::message(marked.summary(mark)))
}

/// Records that the partitions which the card counted hold what today's definition would build.
/// `version` is the code version that the card was drawn for, so that a later edit is not accepted
/// unseen.
#[server(prefix = "/ui", endpoint = "accept")]
pub async fn accept_partitions(
    asset: String,
    #[server(rename = "p")] selection: String,
    #[server(rename = "only")] status: Option<Parsed<Status>>,
    fingerprint: String,
    version: String,
    reason: Option<String>,
) -> Result<ActionOutcome, PageError> {
    use infill_wire::AcceptRequest;

    use super::loader::{confirm_target, confirm_version};
    use super::{CardTarget, GridSelection};

    let selection = GridSelection { text: selection, status: status.map(|Parsed(status)| status) };
    let target = CardTarget { selection, fingerprint };
    let accepted = crate::host::as_operator(|service, by| async move {
        let confirmed = service.with_mirror(|mirror| {
            confirm_version(mirror, &asset, &version)?;
            confirm_target(mirror, &asset, &target, "accepted")
        });
        let partitions = confirmed.await??;
        let request = AcceptRequest { assets: vec![asset], partitions, reason, dry_run: false };
        service.accept(&request, &by).await
    })
    .await?;
    Ok(ActionOutcome::message(accepted.summary()))
}
