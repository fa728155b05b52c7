//! Converts between the selection in the address and sets of partitions.

use std::collections::BTreeSet;

use infill_core::catalog::{AssetId, AssetSets};
use infill_core::partition::{PartitionSet, PartitionSpace, Span};
use infill_core::status::Statuses;
use infill_engine::Mirror;
use infill_engine::service::Service;
use infill_wire::{Error, Result, Role, words};

use super::Selection;
use crate::components::grid::PickMode;
use crate::components::wording::TimeFormatter;

/// This keeps an address to a length that browsers and proxies accept.
const MOST_RANGES_IN_ADDRESS: usize = 400;

/// The partitions that a selection stands for.
#[derive(Default)]
pub struct Resolved {
    /// All that its text names, whatever their status.
    pub named: AssetSets,
    /// Those of them that its status filter lets through.
    pub selected: AssetSets,
}

/// Fails if the selection cannot be read.
pub fn resolve(mirror: &Mirror, assets: &[AssetId], selection: &Selection) -> Result<Resolved> {
    let (statuses, wanted) = (&mirror.scheduler.statuses, selection.statuses()?);
    let named: AssetSets =
        statuses.graph.select(assets, &selection.text)?.sets.into_iter().collect();
    let selected = if selection.is_filtered() {
        named.map(|asset, set| statuses.with_any_status(asset, &wanted, set))
    } else {
        named.clone()
    };
    Ok(Resolved { named, selected })
}

/// The selected partitions of one asset. Fails if the selection cannot be read.
pub fn resolve_one(mirror: &Mirror, asset: AssetId, selection: &Selection) -> Result<PartitionSet> {
    Ok(resolve(mirror, &[asset], selection)?.selected.get(asset).clone())
}

/// What an asset's grid draws as selected. A selection that cannot be read draws nothing, and the
/// inspector says what is wrong with it.
pub fn drawn(mirror: &Mirror, asset: AssetId, selection: &Selection) -> PartitionSet {
    if selection.is_blank() {
        return PartitionSet::default();
    }
    resolve_one(mirror, asset, selection).unwrap_or_default()
}

pub(super) fn combine(
    mirror: &Mirror,
    asset: &str,
    selection: &Selection,
    picked: &str,
    mode: PickMode,
) -> Result<String> {
    let id = mirror.scheduler.graph().catalog.find(asset)?;
    let space = &mirror.scheduler.graph().asset(id).space;
    let current = drawn(mirror, id, selection);
    let picked =
        resolve_one(mirror, id, &Selection { text: picked.to_owned(), only: String::new() })?;
    let combined = match mode {
        PickMode::Replace => picked,
        PickMode::Add => current.union(&picked),
        PickMode::Remove => current.difference(&picked),
        PickMode::Extend => extended(&current, &picked).unwrap_or(picked),
    };
    list_ranges(space, &combined, MOST_RANGES_IN_ADDRESS)
}

/// The time from the far end of `current` through `picked`, for the keys of both.
fn extended(current: &PartitionSet, picked: &PartitionSet) -> Option<PartitionSet> {
    let steps = if picked.oldest()?.step >= current.oldest()?.step {
        current.oldest()?.step..picked.newest()?.step + 1
    } else {
        picked.oldest()?.step..current.newest()?.step + 1
    };
    let lanes: BTreeSet<u32> =
        current.spans().chain(picked.spans()).map(|span| span.lane).collect();
    Some(lanes.into_iter().map(|lane| Span::new(lane, steps.clone())).collect())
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

/// The newest failed partition of `set` or, if there is none, the newest stale one.
pub fn worst_of(statuses: &Statuses, asset: AssetId, set: &PartitionSet) -> Option<PartitionSet> {
    let state = statuses.of(asset);
    let worst =
        [&state.failed, &state.stale].into_iter().find_map(|bad| bad.intersection(set).newest());
    worst.map(PartitionSet::from)
}

pub(super) async fn explain(service: &Service, asset: &str, text: String) -> Result<String> {
    let worst = service.with_mirror(|mirror| -> Result<_> {
        let (statuses, id) =
            (&mirror.scheduler.statuses, mirror.scheduler.graph().catalog.find(asset)?);
        let set = resolve_one(mirror, id, &Selection { text, only: String::new() })?;
        Ok(worst_of(statuses, id, &set)
            .map(|worst| statuses.graph.asset(id).space.selection(&worst)))
    });
    let Some(key) = worst.await?? else { return Ok(String::new()) };
    // A viewer's answer has no diff, which this has no use for.
    let why = service.why(asset, &key, Role::Viewer).await?;
    let pieces = TimeFormatter::of(service).explanation(&why);
    Ok(words::shorten(&pieces.into_iter().map(|piece| piece.text).collect::<String>(), 200))
}
