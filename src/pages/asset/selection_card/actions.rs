//! The actions on the selected partitions.

use infill_wire::{Mark, Status};
use leptos::prelude::*;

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

/// Records a status for the partitions that the card counted, without running anything. `selection`,
/// `status` and `fingerprint` are the card's [`CardTarget`](super::CardTarget).
#[server(prefix = "/ui", endpoint = "mark")]
pub async fn mark_partitions(
    asset: String,
    #[server(rename = "p")] selection: String,
    #[server(rename = "only")] status: Option<Parsed<Status>>,
    fingerprint: String,
    #[server(rename = "as")] mark: Parsed<Mark>,
    #[server(default)] keep_downstream: Checkbox,
) -> Result<ActionOutcome, PageError> {
    use infill_wire::{MarkRequest, words};

    use super::loader::confirm_target;
    use super::{CardTarget, GridSelection};

    let selection = GridSelection { text: selection, status: status.map(|Parsed(status)| status) };
    let (target, Parsed(mark)) = (CardTarget { selection, fingerprint }, mark);
    let marked = crate::host::as_operator(|service, by| async move {
        let partitions =
            service.with_mirror(|mirror| confirm_target(mirror, &asset, &target)).await??;
        let keep_downstream = keep_downstream.is_ticked;
        service
            .mark(&MarkRequest { assets: vec![asset], partitions, mark, keep_downstream }, &by)
            .await
    })
    .await?;
    let count = words::count(marked.partitions, "partition");
    let stale = words::count(marked.leaves_stale, "dependant");
    Ok(ActionOutcome::message(format!("Marked {count} as {mark}, which leaves {stale} stale.")))
}
