//! The actions that control a whole backfill.

use leptos::prelude::*;

use crate::components::forms::{ActionOutcome, BackfillIdField};
use crate::live::PageError;

#[server(prefix = "/ui", endpoint = "cancel")]
pub async fn cancel(id: BackfillIdField) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move { service.cancel(id, &by).await }).await?;
    Ok(ActionOutcome::message(format!("Cancelled backfill #{id}. Finished work is kept.")))
}

#[server(prefix = "/ui", endpoint = "pause")]
pub async fn pause(id: BackfillIdField) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move { service.pause(id, &by).await }).await?;
    Ok(ActionOutcome::message(format!("Paused backfill #{id}. Runs in flight will finish.")))
}

#[server(prefix = "/ui", endpoint = "resume")]
pub async fn resume(id: BackfillIdField) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move { service.resume(id, &by).await }).await?;
    Ok(ActionOutcome::message(format!("Resumed backfill #{id}.")))
}

/// Retries everything that the backfill has not finished.
#[server(prefix = "/ui", endpoint = "retry")]
pub async fn retry(id: BackfillIdField) -> Result<ActionOutcome, PageError> {
    let (BackfillIdField(id), everything) = (id, infill_wire::RetryRequest::default());
    crate::host::as_operator(
        |service, by| async move { service.retry(id, &everything, &by).await },
    )
    .await?;
    Ok(ActionOutcome::message(format!("Retrying backfill #{id}.")))
}
