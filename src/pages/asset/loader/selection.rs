//! Converts between the selection in the address and a set of partitions.

use infill_core::catalog::{AssetId, Graph};
use infill_core::partition::{PartitionSet, PartitionSpace};
use infill_engine::Mirror;
use infill_wire::{Error, Result};

use crate::pages::asset::data::GridSelection;

/// This keeps an address to a length that browsers and proxies accept.
const MOST_RANGES_IN_ADDRESS: usize = 400;

/// The partitions that `selection` stands for. An empty one stands for none, except that an asset's
/// only partition is always selected. Fails if the selection cannot be read.
pub fn resolve(mirror: &Mirror, asset: AssetId, selection: &GridSelection) -> Result<PartitionSet> {
    let graph = mirror.scheduler.graph();
    if selection.text.trim().is_empty() {
        return Ok(Some(graph.all_partitions(asset))
            .filter(|all| all.len() == 1)
            .unwrap_or_default());
    }
    let named = parse(graph, asset, &selection.text)?;
    Ok(match selection.status {
        Some(status) => mirror.scheduler.statuses.with_status(asset, status, &named),
        None => named,
    })
}

/// Lists what is left of `selection` once `removed` is taken out of it.
pub fn without(
    mirror: &Mirror,
    asset: &str,
    selection: &GridSelection,
    removed: &str,
) -> Result<String> {
    let graph = mirror.scheduler.graph();
    let id = graph.catalog.find(asset)?;
    let mut remaining = resolve(mirror, id, selection).unwrap_or_default();
    if !removed.is_empty() {
        remaining.remove(&parse(graph, id, removed)?);
    }
    list_ranges(&graph.asset(id).space, &remaining, MOST_RANGES_IN_ADDRESS)
}

/// Writes `set` in the selection language. Fails if that takes more than `most_ranges` ranges.
pub fn list_ranges(
    space: &PartitionSpace,
    set: &PartitionSet,
    most_ranges: usize,
) -> Result<String> {
    if set.span_count() > most_ranges {
        return Err(Error::invalid(
            "those partitions are too scattered to list; select a range instead",
        ));
    }
    Ok(space.selection(set))
}

fn parse(graph: &Graph, asset: AssetId, text: &str) -> Result<PartitionSet> {
    let (_, set) = graph.select(&[asset], text)?.sets.pop().unwrap_or_default();
    Ok(set)
}
