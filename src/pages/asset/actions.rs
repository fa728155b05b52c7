//! The action of an asset's toolbar. Those on the selected partitions are the inspector's.

use leptos::prelude::*;

use crate::components::forms::ActionOutcome;
use crate::live::PageError;

/// Runs the asset's `keys_from` again.
#[server(prefix = "/ui", endpoint = "refresh-keys")]
pub async fn refresh_keys(asset: String) -> Result<ActionOutcome, PageError> {
    use infill_wire::{Error, words};

    crate::host::as_operator(|service, by| async move {
        let lists = service.key_lists(&[asset], Some(&by)).await?;
        if let Some(error) = lists.iter().find_map(|list| list.error.as_ref()) {
            return Err(Error::invalid(format!("The keys were kept as they were: {error}")));
        }
        let keys = lists.iter().map(|list| list.keys.len() as u64).sum();
        Ok(ActionOutcome::message(format!("Found {}.", words::count(keys, "key"))))
    })
    .await
}
