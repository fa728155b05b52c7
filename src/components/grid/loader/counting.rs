//! Counts the partitions in each cell of a grid. The time that this takes follows the number of ranges
//! in view, and not the number of partitions.

use std::ops::Range;

use infill_core::catalog::AssetId;
use infill_core::partition::{PartitionSet, Span};
use infill_engine::Mirror;

use crate::components::Tone;
use crate::components::grid::{Grid, GridShape};

/// The partitions of some cells that all cover the same keys.
pub struct CellRanges {
    pub lanes: Range<u32>,
    /// The steps of each cell, in order of time. Neighbours share a step if its window is longer
    /// than a cell, as that of a month is on a timeline of days.
    pub steps: Vec<Range<u32>>,
}

impl CellRanges {
    /// One cell, for an asset that has no time axis.
    pub fn timeless(lanes: Range<u32>) -> Self {
        Self { lanes, steps: std::iter::once(0..1).collect() }
    }

    /// The cells in which a new partition starts, if some partition fills two cells or more.
    pub fn starts_of_long_partitions(&self) -> Option<Vec<usize>> {
        let is_repeat = |pair: &[Range<u32>]| pair[0] == pair[1] && !pair[0].is_empty();
        let starts =
            (1..self.steps.len()).filter(|&cell| self.steps[cell].end != self.steps[cell - 1].end);
        self.steps.windows(2).any(is_repeat).then(|| starts.collect())
    }

    /// How many partitions of `set` each cell holds.
    pub fn count(&self, set: &PartitionSet) -> Vec<u64> {
        let mut counts = vec![0; self.steps.len()];
        let (Some(first), Some(last)) = (self.steps.first(), self.steps.last()) else {
            return counts;
        };
        if set.is_empty() {
            return counts;
        }
        for lane in self.lanes.clone() {
            // The set's ranges and the cells are both in order, so one sweep pairs them up.
            let mut passed = 0;
            for Span { steps, .. } in set.within(&Span::new(lane, first.start..last.end)) {
                let ends_before = |cell: &&Range<u32>| cell.end <= steps.start;
                passed += self.steps[passed..].iter().take_while(ends_before).count();
                let cells = self.steps[passed..].iter().take_while(|cell| cell.start < steps.end);
                for (count, cell) in counts[passed..].iter_mut().zip(cells) {
                    *count += u64::from(cell.end.min(steps.end) - cell.start.max(steps.start));
                }
            }
        }
        counts
    }

    /// For each cell, how many partitions of each of `sets` it holds.
    pub fn count_each<const N: usize>(&self, sets: [&PartitionSet; N]) -> Vec<[u64; N]> {
        let counts = sets.map(|set| self.count(set));
        (0..self.steps.len()).map(|cell| std::array::from_fn(|set| counts[set][cell])).collect()
    }
}

/// An empty grid whose tones are those that [`StatusCounter`] counts, in the same order.
pub fn status_grid(shape: GridShape) -> Grid {
    let statuses = [Tone::Materialized, Tone::Empty, Tone::Stale, Tone::Failed, Tone::Missing];
    let overlays = [Tone::Final, Tone::Queued, Tone::Running];
    Grid {
        shape,
        tones: statuses.into_iter().chain(overlays).collect(),
        overlays: overlays.len(),
        ..Grid::default()
    }
}

/// Counts the partitions of one asset by status, and those that are final, queued or running.
pub struct StatusCounter<'a> {
    mirror: &'a Mirror,
    asset: AssetId,
    /// The empty partitions that are not stale. One that is stale must show as that.
    empty: PartitionSet,
    queued: PartitionSet,
    running: PartitionSet,
}

impl<'a> StatusCounter<'a> {
    pub fn new(mirror: &'a Mirror, asset: AssetId) -> Self {
        let state = mirror.scheduler.statuses.of(asset);
        Self {
            mirror,
            asset,
            empty: state.empty.difference(&state.stale),
            queued: mirror.scheduler.queued(asset),
            running: mirror.scheduler.running(asset),
        }
    }

    /// For each cell, a count for each tone of a [`status_grid`].
    pub fn count(&self, cells: &CellRanges) -> Vec<Vec<u64>> {
        let state = self.mirror.scheduler.statuses.of(self.asset);
        let final_end = self.mirror.scheduler.graph().final_steps(self.asset).end;
        let sets =
            [&state.built, &self.empty, &state.stale, &state.failed, &self.queued, &self.running];
        let by_tone = |(steps, counts): (&Range<u32>, [u64; 6])| {
            let [built, empty, stale, failed, queued, running] = counts;
            let in_all_lanes = |steps: Range<u32>| steps.len() as u64 * cells.lanes.len() as u64;
            let missing = in_all_lanes(steps.clone()) - built - failed;
            let final_count = in_all_lanes(steps.start..steps.end.min(final_end));
            vec![built - empty - stale, empty, stale, failed, missing, final_count, queued, running]
        };
        cells.steps.iter().zip(cells.count_each(sets)).map(by_tone).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_agrees_with_counting_each_cell_alone() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut span = || {
                let start = random.u32(0..60);
                Span::new(random.u32(0..4), start..start + random.u32(1..9))
            };
            let set: PartitionSet = (0..12).map(|_| span()).collect();
            let steps = vec![5..5, 5..6, 5..6, 5..20, 19..40, 44..44, 44..50];
            let cells = CellRanges { lanes: 1..3, steps };
            let alone = |steps: &Range<u32>| -> u64 {
                let in_lane = |lane| set.count_within(&Span::new(lane, steps.clone()));
                cells.lanes.clone().map(in_lane).sum()
            };
            assert_eq!(cells.count(&set), cells.steps.iter().map(alone).collect::<Vec<_>>());
        }
    }
}
