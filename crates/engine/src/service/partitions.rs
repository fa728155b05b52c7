//! The statuses of assets and their partitions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use infill_core::catalog::AssetId;
use infill_core::partition::{MAX_KEYS, MAX_PARTITIONS, Partition, PartitionSet, Span};
use infill_core::schedule::Board;
use infill_core::status::Statuses;
use infill_core::time;
use infill_wire::{AssetStatus, PartitionRow, Result, Status};

use super::Service;

const STRIP_STEPS: u64 = 48;

pub struct Listing {
    pub rows: Vec<PartitionRow>,
    /// The cursor of the next page, if there is one.
    pub next: Option<u64>,
    pub warnings: Vec<String>,
}

impl Service {
    /// No pattern means every asset.
    pub async fn status(&self, patterns: &[String], with_strips: bool) -> Result<Vec<AssetStatus>> {
        let chosen = |board: &Board| board.graph().catalog.choose_whole(patterns);
        let mirror = self.project.read(&chosen).await?.mirror;
        let status = |asset: AssetId| AssetStatus {
            asset: mirror.board.graph().asset(asset).spec.name.clone(),
            counts: mirror.board.statuses.counts(asset, &mirror.board.graph().all(asset)),
            strip: if with_strips { strip(&mirror.board.statuses, asset) } else { Vec::new() },
        };
        Ok(chosen(&mirror.board)?.into_iter().map(status).collect())
    }

    /// At most `limit` of the selected partitions, oldest first. No status in `only` means any.
    pub async fn partitions(
        &self,
        asset: &str,
        selection: &str,
        only: &[Status],
        cursor: u64,
        limit: usize,
    ) -> Result<Listing> {
        let mirror =
            self.project.read(&|board| Ok(vec![board.graph().catalog.find(asset)?])).await?.mirror;
        let id = mirror.board.graph().catalog.find(asset)?;
        let mut selected = mirror.board.graph().select(&[id], selection)?;
        let mut set = selected.sets.remove(0).1;
        if !only.is_empty() {
            let having = only.iter().map(|status| mirror.board.statuses.having(id, *status, &set));
            set = having.fold(PartitionSet::default(), |all, some| all.union(&some));
        }
        let mut found = oldest_first(&set, cursor);
        let rows =
            found.by_ref().take(limit).map(|it| row(&mirror.board.statuses, id, it)).collect();
        Ok(Listing { rows, next: found.next().map(position), warnings: selected.warnings })
    }
}

fn position(partition: Partition) -> u64 {
    u64::from(partition.step) * MAX_KEYS as u64 + u64::from(partition.lane)
}

/// Merges the lanes, from a position on.
fn oldest_first(set: &PartitionSet, from: u64) -> impl Iterator<Item = Partition> {
    let next_in = |lane: u32, step: u32| {
        let span = set.within(&Span::new(lane, step..u32::MAX)).next()?;
        Some(Reverse((span.steps.start, lane)))
    };
    let first_step = |lane: u32| {
        from.saturating_sub(lane.into()).div_ceil(MAX_KEYS as u64).min(MAX_PARTITIONS) as u32
    };
    let lanes =
        std::iter::successors(set.first_from_lane(0), |it| set.first_from_lane(it.lane + 1));
    let mut heads: BinaryHeap<_> =
        lanes.filter_map(|it| next_in(it.lane, first_step(it.lane))).collect();
    std::iter::from_fn(move || {
        let Reverse((step, lane)) = heads.pop()?;
        heads.extend(next_in(lane, step + 1));
        Some(Partition { lane, step })
    })
}

pub(super) fn row(statuses: &Statuses, asset: AssetId, partition: Partition) -> PartitionRow {
    let space = &statuses.graph.asset(asset).space;
    let window = space.time.as_ref().map(|_| space.window(partition));
    PartitionRow {
        key: space.key(partition),
        start: window.map(|window| time::utc(window.start)),
        end: window.map(|window| time::utc(window.end)),
        status: statuses.status(asset, partition),
        cause: statuses.cause(asset, partition),
    }
}

/// Along time, or along the keys of an asset without time.
fn strip(statuses: &Statuses, asset: AssetId) -> Vec<Status> {
    let space = &statuses.graph.asset(asset).space;
    let length =
        u64::from(if space.time.is_some() { statuses.graph.len(asset) } else { space.lanes() });
    let worst = |index: u64| {
        let start = (index * length / STRIP_STEPS) as u32;
        let slice = start..(((index + 1) * length / STRIP_STEPS) as u32).max(start + 1);
        let set: PartitionSet = match space.time {
            Some(_) => space.across(slice),
            None => slice.map(|lane| Span::new(lane, 0..1)).collect(),
        };
        let counts = statuses.counts(asset, &set);
        let by_gravity = [
            (counts.failed, Status::Failed),
            (counts.stale, Status::Stale),
            (counts.missing, Status::Missing),
        ];
        by_gravity
            .into_iter()
            .find(|(count, _)| *count > 0)
            .map_or(Status::Materialized, |(_, status)| status)
    };
    (0..STRIP_STEPS).filter(|_| length > 0 && space.lanes() > 0).map(worst).collect()
}
