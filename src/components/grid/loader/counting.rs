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
    pub lanes: Vec<u32>,
    /// The steps of each cell, in order of time. Neighbours share a step if its window is longer
    /// than a cell, as that of a month is on a timeline of days.
    pub steps: Vec<Range<u32>>,
}

impl CellRanges {
    /// One cell, for an asset that has no time axis.
    pub fn timeless(lanes: Vec<u32>) -> Self {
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
        if set.is_empty() {
            return vec![0; self.steps.len()];
        }
        let spans =
            self.lanes.iter().flat_map(|lane| set.within(&Span::new(*lane, self.all_steps())));
        self.count_steps(spans.map(|span| span.steps))
    }

    /// From the start of the first cell to the end of the last.
    pub fn all_steps(&self) -> Range<u32> {
        self.steps
            .first()
            .zip(self.steps.last())
            .map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// How many of the steps in `ranges` each cell holds. A step counts once for each range that has it.
    ///
    /// It works out how many steps come before each edge of a cell. A range matters to that only where it
    /// starts and ends, so one that crosses every cell costs no more than a short one.
    fn count_steps(&self, ranges: impl Iterator<Item = Range<u32>>) -> Vec<u64> {
        let mut edges: Vec<u32> =
            self.steps.iter().flat_map(|cell| [cell.start, cell.end]).collect();
        edges.sort_unstable();
        edges.dedup();
        // At each edge: how many more ranges have begun than ended since the last, and the sum of where.
        let mut changes = vec![(0_i64, 0_i64); edges.len() + 1];
        for (step, sign) in ranges.flat_map(|range| [(range.start, 1), (range.end, -1)]) {
            let (open, places) = &mut changes[edges.partition_point(|edge| *edge < step)];
            (*open, *places) = (*open + sign, *places + sign * i64::from(step));
        }
        let (mut open, mut places) = (0, 0);
        let count_before = |(edge, change): (&u32, (i64, i64))| {
            (open, places) = (open + change.0, places + change.1);
            (open * i64::from(*edge) - places) as u64
        };
        let counts_before: Vec<u64> = edges.iter().zip(changes).map(count_before).collect();
        let before = |step: u32| counts_before[edges.partition_point(|edge| *edge < step)];
        self.steps.iter().map(|cell| before(cell.end) - before(cell.start)).collect()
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
    let overlays = [Tone::Final, Tone::Staged, Tone::Queued, Tone::Running];
    Grid {
        shape,
        tones: statuses.into_iter().chain(overlays).collect(),
        overlays: overlays.len(),
        ..Grid::default()
    }
}

/// Counts the partitions of one asset by status, and those that are final, staged, queued or running.
pub struct StatusCounter<'a> {
    mirror: &'a Mirror,
    asset: AssetId,
    /// The empty partitions that are not stale. One that is stale must show as that.
    empty: PartitionSet,
    final_partitions: PartitionSet,
    staged: PartitionSet,
    queued: PartitionSet,
    running: PartitionSet,
}

impl<'a> StatusCounter<'a> {
    pub fn new(mirror: &'a Mirror, asset: AssetId) -> Self {
        let (graph, state) = (mirror.scheduler.graph(), mirror.scheduler.statuses.of(asset));
        let may_be_final = graph.may_have_final(asset).then(|| graph.all_partitions(asset));
        Self {
            final_partitions: graph.final_among(asset, &may_be_final.unwrap_or_default()),
            mirror,
            asset,
            empty: state.empty.difference(&state.stale),
            staged: graph.existing(asset, &mirror.scheduler.staged(asset)),
            queued: graph.existing(asset, &mirror.scheduler.queued(asset)),
            running: graph.existing(asset, &mirror.scheduler.running(asset)),
        }
    }

    /// For each cell, a count for each tone of a [`status_grid`].
    pub fn count(&self, cells: &CellRanges) -> Vec<Vec<u64>> {
        let state = self.mirror.scheduler.statuses.of(self.asset);
        let space = &self.mirror.scheduler.graph().asset(self.asset).space;
        let existing = cells.count_steps(cells.lanes.iter().map(|lane| space.lifetime(*lane)));
        let Self { empty, final_partitions, staged, queued, running, .. } = self;
        let sets = [
            &state.built,
            empty,
            &state.stale,
            &state.failed,
            final_partitions,
            staged,
            queued,
            running,
        ];
        let by_tone = |(existing, counts): (u64, [u64; 8])| {
            let [built, empty, stale, failed, final_count, staged, queued, running] = counts;
            let missing = existing - built - failed;
            vec![
                built - empty - stale,
                empty,
                stale,
                failed,
                missing,
                final_count,
                staged,
                queued,
                running,
            ]
        };
        existing.into_iter().zip(cells.count_each(sets)).map(by_tone).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_all_cells_at_once_agrees_with_counting_each_alone() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut span = || {
                let start = random.u32(0..60);
                Span::new(random.u32(0..4), start..start + random.u32(1..9))
            };
            let set: PartitionSet = (0..12).map(|_| span()).collect();
            let steps = vec![5..5, 5..6, 5..6, 5..20, 19..40, 44..44, 44..50];
            let cells = CellRanges { lanes: vec![1, 3], steps };
            let alone = |steps: &Range<u32>| -> u64 {
                let in_lane = |lane| set.count_within(&Span::new(lane, steps.clone()));
                cells.lanes.iter().copied().map(in_lane).sum()
            };
            assert_eq!(cells.count(&set), cells.steps.iter().map(alone).collect::<Vec<_>>());
        }
    }
}
