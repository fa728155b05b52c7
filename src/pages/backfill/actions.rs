//! The actions that only a backfill's page has. Its other controls are in `components/backfill_list`.

use infill_wire::EventId;
use leptos::prelude::*;

use crate::components::forms::{ActionOutcome, BackfillIdField, LimitsForm};
use crate::live::PageError;

/// Retries one group of failures. It is apart from the retry of a whole backfill, so that a form
/// which lacks its selection is refused instead of retrying everything.
#[server(prefix = "/ui", endpoint = "retry-failures")]
pub async fn retry_failures(
    id: BackfillIdField,
    asset: String,
    #[server(rename = "p")] selection: String,
    seen: Option<EventId>,
) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    let request = infill_wire::RetryRequest {
        assets: vec![asset],
        partitions: selection,
        unless_retried_since: seen,
        ..Default::default()
    };
    crate::host::as_operator(|service, by| async move { service.retry(id, &request, &by).await })
        .await?;
    Ok(ActionOutcome::message(format!("Retrying backfill #{id}.")))
}

#[server(prefix = "/ui", endpoint = "adjust")]
pub async fn adjust_limits(
    id: BackfillIdField,
    #[server(flatten)] limits: LimitsForm,
) -> Result<ActionOutcome, PageError> {
    let BackfillIdField(id) = id;
    crate::host::as_operator(|service, by| async move {
        service.tune(id, &limits.to_tuning()?, &by).await
    })
    .await?;
    Ok(ActionOutcome::message(format!("Changed the settings of backfill #{id}.")))
}
