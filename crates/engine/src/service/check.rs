//! The part of `infill check` that looks at the store. It changes nothing there, not even by a
//! migration, since it is often run on a branch that has not been merged.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use infill_config::Config;
use infill_core::catalog::{Catalog, Graph};
use infill_core::status::Revision;
use infill_core::text::closest_name;
use infill_core::time::UnixSeconds;
use infill_store::StoredKeys;
use infill_wire::{Result, words};

use super::Service;
use crate::mirror::catalog_with_keys;
use crate::project::open_store_as_it_is;

/// Beyond this many histories without an asset, the rest are only counted.
const MAX_ORPHANS_NAMED: usize = 20;

/// What `check` needs to know of a store.
#[derive(Default)]
struct StoreSummary {
    assets_with_facts: Vec<String>,
    key_lists: BTreeMap<String, StoredKeys>,
}

impl Service {
    /// Fails if an asset has too many partitions. Otherwise it returns warnings: of assets that soon
    /// will, of keys that read nothing, and of history whose asset is gone.
    pub async fn check_against_store(
        config: &Config,
        store_override: Option<&str>,
        now: UnixSeconds,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        // The configuration can be sound on a machine that cannot reach the store.
        let store = summarise_store(config, store_override).await.unwrap_or_else(|error| {
            warnings.push(format!("the history was not checked, because {error}"));
            StoreSummary::default()
        });
        let catalog = Arc::new(catalog_with_keys(config.project.clone(), &store.key_lists)?);
        let graph = Graph::new(catalog.clone(), now);
        for asset in 0..catalog.assets.len() {
            graph.check_size(asset)?;
            warnings.extend(graph.size_forecast(asset));
            warnings.extend(catalog.inputs(asset).flat_map(|edge| graph.key_warnings(edge)));
        }
        warnings.extend(orphan_warnings(&catalog, &store.assets_with_facts));
        Ok(warnings)
    }
}

async fn summarise_store(config: &Config, store_override: Option<&str>) -> Result<StoreSummary> {
    let Some(store) = open_store_as_it_is(config, store_override).await? else {
        return Ok(StoreSummary::default());
    };
    let mut tx = store.read().await?;
    let summary = StoreSummary {
        assets_with_facts: tx.assets_with_facts().await?,
        key_lists: tx.key_lists_since(Revision::EMPTY_STORE).await?.into_iter().collect(),
    };
    drop(tx);
    store.close().await;
    Ok(summary)
}

/// Points out each history that no asset has or claims, with the likeliest asset to claim it.
fn orphan_warnings(catalog: &Catalog, assets_with_facts: &[String]) -> Vec<String> {
    let specs = &catalog.project.specs;
    let claimed: HashSet<&String> =
        specs.iter().flat_map(|spec| spec.was.iter().chain([&spec.name])).collect();
    let with_facts: HashSet<&String> = assets_with_facts.iter().collect();
    let without_history: Vec<&str> = (specs.iter())
        .filter(|spec| !spec.was.iter().chain([&spec.name]).any(|name| with_facts.contains(name)))
        .map(|spec| spec.name.as_str())
        .collect();
    let orphans: Vec<&String> =
        assets_with_facts.iter().filter(|name| !claimed.contains(name)).collect();
    let warning = |orphan: &&String| {
        let fix = match closest_name(orphan, &without_history) {
            Some(asset) => format!("if it is now {asset}, give that `was = \"{orphan}\"`"),
            None => format!("if it was renamed, give the new asset `was = \"{orphan}\"`"),
        };
        format!("the store has the history of {orphan}, which is no longer an asset; {fix}")
    };
    let mut warnings: Vec<String> = orphans.iter().take(MAX_ORPHANS_NAMED).map(warning).collect();
    if let Some(rest) = orphans.get(MAX_ORPHANS_NAMED..).filter(|rest| !rest.is_empty()) {
        warnings.push(format!("so it is with {}", words::count(rest.len() as u64, "more asset")));
    }
    warnings
}
