//! The actions that publish, discard and undo a staged backfill.

use leptos::prelude::*;

use crate::components::forms::{ActionOutcome, BackfillIdField, Checkbox};
use crate::live::PageError;

/// `digest` is that of the diff on the page, so that only what was reviewed is published.
#[server(prefix = "/ui", endpoint = "publish")]
pub async fn publish(
    id: BackfillIdField,
    digest: String,
    #[server(default)] allow_stale: Checkbox,
) -> Result<ActionOutcome, PageError> {
    let (BackfillIdField(id), request) = (
        id,
        infill_wire::PublishRequest { expect: Some(digest), allow_stale: allow_stale.is_ticked },
    );
    crate::host::as_operator(|service, by| async move { service.publish(id, &request, &by).await })
        .await?;
    Ok(ActionOutcome::message(format!("Published backfill #{id}.")))
}

#[server(prefix = "/ui", endpoint = "discard")]
pub async fn discard(id: BackfillIdField) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move { service.discard(id, &by).await }).await?;
    Ok(ActionOutcome::message(format!("Discarded backfill #{id}. Nothing live was changed.")))
}

#[server(prefix = "/ui", endpoint = "undo")]
pub async fn undo(id: BackfillIdField) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move { service.undo(id, &by).await }).await?;
    Ok(ActionOutcome::message(format!(
        "Undid backfill #{id}. The data that it replaced is live again."
    )))
}
