//! The actions that control a whole backfill.

use infill_wire::EventId;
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
    crate::host::as_operator(
        |service, by| async move { resume_or_say_why_not(&service, id, &by).await },
    )
    .await
}

/// Gives a backfill that has spent its budget a new one, and resumes it.
#[server(prefix = "/ui", endpoint = "raise-budget")]
pub async fn raise_budget(id: BackfillIdField, budget: String) -> Result<ActionOutcome, PageError> {
    use infill_wire::{Error, Tuning};

    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move {
        // The service takes a blank budget for none at all, which must be asked for by name.
        if budget.trim().is_empty() {
            return Err(Error::invalid("Type the new budget, or `none` for no limit."));
        }
        service.tune(id, &Tuning { budget: Some(budget), ..Tuning::default() }, &by).await?;
        resume_or_say_why_not(&service, id, &by).await
    })
    .await
}

/// A backfill pauses again at once if the cause of its pause still holds, and that is no success.
#[cfg(feature = "ssr")]
async fn resume_or_say_why_not(
    service: &infill_engine::service::Service,
    id: infill_wire::BackfillId,
    by: &infill_core::schedule::Actor,
) -> infill_wire::Result<ActionOutcome> {
    match service.resume(id, by).await?.backfill.pause {
        None => Ok(ActionOutcome::message(format!("Resumed backfill #{id}."))),
        Some(pause) => Err(infill_wire::Error::invalid(format!(
            "Backfill #{id} is still paused, because {}.",
            pause.message
        ))),
    }
}

/// Retries everything that the backfill has not finished. `seen` is the latest event that the page
/// knew of, by which a form that is posted twice retries once.
#[server(prefix = "/ui", endpoint = "retry")]
pub async fn retry(id: BackfillIdField, seen: Option<EventId>) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    let everything = infill_wire::RetryRequest { unless_retried_since: seen, ..Default::default() };
    crate::host::as_operator(
        |service, by| async move { service.retry(id, &everything, &by).await },
    )
    .await?;
    Ok(ActionOutcome::message(format!("Retrying backfill #{id}.")))
}
