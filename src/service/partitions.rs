//! The statuses of assets and their partitions.

use super::Service;
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet, Span, clock};
use crate::schedule::Board;
use crate::status::Statuses;
use crate::wire::{AssetStatus, PartitionRow, Result, Status};

const STRIP_STEPS: u64 = 48;

impl Service {
    /// No pattern means every asset.
    pub async fn status(&self, patterns: &[String]) -> Result<Vec<AssetStatus>> {
        let chosen = |board: &Board| board.graph().catalog.choose_whole(patterns);
        let mirror = self.project.read(&chosen).await?.mirror;
        let status = |asset: AssetId| AssetStatus {
            asset: mirror.graph().asset(asset).name.clone(),
            counts: mirror.statuses.counts(asset, &mirror.graph().all(asset)),
            strip: strip(&mirror.statuses, asset),
        };
        Ok(chosen(&mirror)?.into_iter().map(status).collect())
    }

    /// Hands `visit` the selected partitions, oldest first, and returns the selection's warnings.
    /// No status in `only` means any.
    pub async fn partitions(
        &self,
        asset: &str,
        selection: &str,
        only: &[Status],
        mut visit: impl FnMut(PartitionRow),
    ) -> Result<Vec<String>> {
        let mirror =
            self.project.read(&|board| Ok(vec![board.graph().catalog.find(asset)?])).await?.mirror;
        let id = mirror.graph().catalog.find(asset)?;
        let mut selected = mirror.graph().select(&[id], selection)?;
        let set = selected.sets.remove(0).1;
        let mut lanes: Vec<u32> = set.spans().map(|span| span.lane).collect();
        lanes.dedup();
        for step in set
            .oldest()
            .zip(set.newest())
            .into_iter()
            .flat_map(|(first, last)| first.step..=last.step)
        {
            let partitions = lanes
                .iter()
                .map(|lane| Partition { lane: *lane, step })
                .filter(|it| set.contains(*it));
            let wanted = partitions
                .filter(|it| only.is_empty() || only.contains(&mirror.statuses.status(id, *it)));
            wanted.for_each(|partition| visit(row(&mirror.statuses, id, partition)));
        }
        Ok(selected.warnings)
    }
}

pub(super) fn row(statuses: &Statuses, asset: AssetId, partition: Partition) -> PartitionRow {
    let space = &statuses.graph.asset(asset).space;
    let window = space.time.as_ref().map(|_| space.window(partition));
    PartitionRow {
        key: space.key(partition),
        start: window.map(|window| clock::utc(window.start)),
        end: window.map(|window| clock::utc(window.end)),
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
