//! Reports the statuses of assets, and lists their partitions page by page.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use infill_core::catalog::AssetId;
use infill_core::partition::{MAX_KEYS, Partition, PartitionSet, Span};
use infill_core::schedule::SchedulerState;
use infill_core::status::Statuses;
use infill_core::time;
use infill_wire::{AssetStatus, PartitionRow, Result, Status};

use super::Service;

/// How many cells there are in the strip that sums up an asset's statuses.
const STRIP_CELLS: u64 = 48;

/// One page of an asset's partitions.
pub struct PartitionPage {
    pub rows: Vec<PartitionRow>,
    /// The cursor of the next page, if there is one.
    pub next: Option<u64>,
    pub warnings: Vec<String>,
}

impl Service {
    /// Counts the partitions in each status, for each asset that matches `patterns`. No pattern
    /// means every asset.
    pub async fn asset_statuses(
        &self,
        patterns: &[String],
        with_strips: bool,
    ) -> Result<Vec<AssetStatus>> {
        let chosen =
            |scheduler: &SchedulerState| scheduler.graph().catalog.choose_whole_assets(patterns);
        let mirror = self.project.read(&chosen).await?.mirror;
        let status = |asset: AssetId| AssetStatus {
            asset: mirror.scheduler.graph().asset(asset).spec.name.clone(),
            counts: mirror
                .scheduler
                .statuses
                .counts(asset, &mirror.scheduler.graph().all_partitions(asset)),
            strip: if with_strips {
                status_strip(&mirror.scheduler.statuses, asset)
            } else {
                Vec::new()
            },
            warning: mirror.scheduler.graph().warning_about(asset),
        };
        Ok(chosen(&mirror.scheduler)?.into_iter().map(status).collect())
    }

    /// At most `limit` of the selected partitions, oldest first, starting at `cursor`, which is 0
    /// for the first page. An empty `only_statuses` means any status.
    pub async fn partitions(
        &self,
        asset: &str,
        selection: &str,
        only_statuses: &[Status],
        cursor: u64,
        limit: usize,
    ) -> Result<PartitionPage> {
        let mirror = self
            .project
            .read(&|scheduler| Ok(vec![scheduler.graph().catalog.find(asset)?]))
            .await?
            .mirror;
        let id = mirror.scheduler.graph().catalog.find(asset)?;
        mirror.scheduler.graph().check_size(id)?;
        let mut selected = mirror.scheduler.graph().select(&[id], selection)?;
        selected.warnings.extend(mirror.scheduler.graph().warning_about(id));
        let mut set = selected.sets.remove(0).1;
        if !only_statuses.is_empty() {
            set = mirror.scheduler.statuses.with_any_status(id, only_statuses, &set);
        }
        let mut found = oldest_first(&set, cursor);
        let rows = found
            .by_ref()
            .take(limit)
            .map(|partition| partition_row(&mirror.scheduler.statuses, id, partition))
            .collect();
        Ok(PartitionPage { rows, next: found.next().map(cursor_of), warnings: selected.warnings })
    }
}

/// A number that orders partitions by step and then by lane. It stays valid when partitions are
/// added or change their status.
fn cursor_of(partition: Partition) -> u64 {
    u64::from(partition.step) * MAX_KEYS as u64 + u64::from(partition.lane)
}

/// The partitions of `set` in the order of their cursors, starting at the cursor `from`. A set is
/// stored lane by lane, so the lanes are merged through a heap that holds the next partition of
/// each.
fn oldest_first(set: &PartitionSet, from: u64) -> impl Iterator<Item = Partition> {
    let next_in_lane = |lane: u32, step: u32| {
        let span = set.within(&Span::new(lane, step..u32::MAX)).next()?;
        Some(Reverse((span.steps.start, lane)))
    };
    let first_step = |lane: u32| {
        from.saturating_sub(lane.into()).div_ceil(MAX_KEYS as u64).min(i32::MAX as u64) as u32
    };
    let lanes =
        std::iter::successors(set.first_from_lane(0), |first| set.first_from_lane(first.lane + 1));
    let mut next_of_each_lane: BinaryHeap<_> =
        lanes.filter_map(|first| next_in_lane(first.lane, first_step(first.lane))).collect();
    std::iter::from_fn(move || {
        let Reverse((step, lane)) = next_of_each_lane.pop()?;
        next_of_each_lane.extend(next_in_lane(lane, step + 1));
        Some(Partition { lane, step })
    })
}

pub(super) fn partition_row(
    statuses: &Statuses,
    asset: AssetId,
    partition: Partition,
) -> PartitionRow {
    let space = &statuses.graph.asset(asset).space;
    let window = space.time.as_ref().map(|_| space.window(partition));
    PartitionRow {
        key: space.key(partition),
        start: window.map(|window| time::format_utc(window.start)),
        end: window.map(|window| time::format_utc(window.end)),
        status: statuses.status(asset, partition),
        cause: statuses.cause(asset, partition),
        empty: statuses.is_empty(asset, partition),
        is_final: statuses.graph.is_final(asset, partition),
    }
}

/// Divides an asset into equal slices, and gives the worst status in each. The slices go along
/// time, or along the keys of an asset without time.
fn status_strip(statuses: &Statuses, asset: AssetId) -> Vec<Status> {
    let space = &statuses.graph.asset(asset).space;
    let whole = if space.time.is_some() {
        statuses.graph.existing_steps(asset)
    } else {
        0..space.lane_count()
    };
    let length = whole.len() as u64;
    let (state, all) = (statuses.of(asset), statuses.graph.all_partitions(asset));
    let missing = statuses.with_status(asset, Status::Missing, &all);
    // Each is laid along the strip once, since an asset may have 50,000 keys behind every cell.
    let along_the_strip = |set: &PartitionSet| match space.time {
        Some(_) => set.in_any_lane(),
        None => set.spans().map(|span| Span::new(0, span.lane..span.lane + 1)).collect(),
    };
    let worst_first = [
        (&state.failed, Status::Failed),
        (&state.stale, Status::Stale),
        (&missing, Status::Missing),
    ]
    .map(|(set, status)| (along_the_strip(set), status));
    let worst = |index: u64| {
        let bound = |index: u64| whole.start + (index * length / STRIP_CELLS) as u32;
        let slice = bound(index)..bound(index + 1).max(bound(index) + 1);
        let cell = Span::new(0, slice);
        let found = worst_first.iter().find(|(set, _)| set.within(&cell).next().is_some());
        found.map_or(Status::Materialized, |(_, status)| *status)
    };
    (0..STRIP_CELLS).filter(|_| length > 0 && space.lane_count() > 0).map(worst).collect()
}
