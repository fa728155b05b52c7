//! What an operator can do on a run's page.

use leptos::prelude::*;

use crate::components::forms::ActionOutcome;
use crate::live::PageError;

#[server(prefix = "/ui", endpoint = "end-outside-run")]
pub async fn end_outside_run(id: String) -> Result<ActionOutcome, PageError> {
    let id: infill_wire::RunId = crate::address::paths::parse_id("run", &id)?;
    crate::host::as_operator(|service, by| async move { service.end_outside_run(id, &by).await })
        .await?;
    Ok(ActionOutcome::message(format!("Gave up run {id}. What it was writing is interrupted.")))
}
