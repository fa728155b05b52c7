//! The action behind the button that launches a backfill.

#[cfg(feature = "ssr")]
use infill_wire::{self as wire, BackfillId};
use leptos::prelude::*;

use super::LaunchForm;
use crate::components::forms::ActionOutcome;
use crate::live::PageError;

/// Launches what the form asks for. `digest` comes from the preview. With it, nothing is launched
/// if the plan has since changed, and posting the same form twice launches once.
#[server(prefix = "/ui", endpoint = "launch")]
pub async fn launch(
    #[server(flatten)] form: LaunchForm,
    digest: Option<String>,
) -> Result<ActionOutcome, PageError> {
    use crate::address::{Query, paths};

    let form = &form;
    let launch = crate::host::as_operator(|service, by| async move {
        let mut request = form.to_request()?;
        if let Some((plan_digest, launch_key)) = digest.unwrap_or_default().rsplit_once('.') {
            request.expect = Some(plan_digest.to_owned());
            // The same form with other options, as after Back, is new work and needs another key.
            request.idempotency_key = Some(format!("{launch_key} {}", form.to_command()?));
        }
        service.launch(&request, &by).await
    })
    .await?;

    let outcome = describe_launch(&launch);
    let page = if form.asset.is_empty() { "/".to_owned() } else { paths::asset(&form.asset) };
    let address = Query::parse(&serde_urlencoded::to_string(form).unwrap_or_default());
    let same_view = address.with(&[("asset", "")]).with(&outcome.changes).href(&page);
    crate::host::redirect_plain_form(&launched_id(&launch).map_or(same_view, paths::backfill));
    Ok(outcome)
}

/// The id of the backfill, unless the plan had changed or there was nothing to do.
#[cfg(feature = "ssr")]
fn launched_id(launch: &wire::LaunchResult) -> Option<BackfillId> {
    match launch {
        wire::LaunchResult::Launched(launched) => launched.backfill.id,
        wire::LaunchResult::Changed(_) => None,
    }
}

/// Words what came of a launch, and reports it in the address, from where the inspector shows it.
#[cfg(feature = "ssr")]
fn describe_launch(launch: &wire::LaunchResult) -> ActionOutcome {
    let (message, field, value) = match (launch, launched_id(launch)) {
        (wire::LaunchResult::Changed(_), _) => (
            "The plan has changed, so nothing was launched.".to_owned(),
            "changed",
            "on".to_owned(),
        ),
        (_, Some(id)) => (format!("Launched backfill #{id}."), "launched", id.to_string()),
        (_, None) => ("There was nothing to launch.".to_owned(), "launched", String::new()),
    };
    ActionOutcome { message, changes: vec![(field.to_owned(), value)] }
}
