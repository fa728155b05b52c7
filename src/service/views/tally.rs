//! Counts what the cells of a board hold, in time that follows the ranges in view.

use std::ops::Range;

use crate::catalog::AssetId;
use crate::engine::Mirror;
use crate::partition::{PartitionSet, Span};
use crate::wire::views::{Board, Shape, Tone};

/// Cells over the same keys, in order of time. Neighbours may share steps.
pub struct Cells {
    pub lanes: Range<u32>,
    pub steps: Vec<Range<u32>>,
}

impl Cells {
    /// How many of `set` each cell holds.
    pub fn tally(&self, set: &PartitionSet) -> Vec<u64> {
        let mut counts = vec![0; self.steps.len()];
        let (Some(first), Some(last)) = (self.steps.first(), self.steps.last()) else {
            return counts;
        };
        for lane in self.lanes.clone().take_while(|_| !set.is_empty()) {
            let mut from = 0;
            for Span { steps, .. } in set.within(&Span::new(lane, first.start..last.end)) {
                from +=
                    self.steps[from..].iter().take_while(|cell| cell.end <= steps.start).count();
                let cells = self.steps[from..].iter().take_while(|cell| cell.start < steps.end);
                for (count, cell) in counts[from..].iter_mut().zip(cells) {
                    *count += u64::from(cell.end.min(steps.end) - cell.start.max(steps.start));
                }
            }
        }
        counts
    }

    /// Each cell's count of each set.
    pub fn tally_each<const N: usize>(&self, sets: [&PartitionSet; N]) -> Vec<[u64; N]> {
        let tallies = sets.map(|set| self.tally(set));
        (0..self.steps.len()).map(|cell| std::array::from_fn(|set| tallies[set][cell])).collect()
    }
}

/// An empty board whose cells will hold what [`StatusTally`] counts.
pub fn status_board(shape: Shape) -> Board {
    Board {
        shape,
        tones: vec![
            Tone::Materialized,
            Tone::Stale,
            Tone::Failed,
            Tone::Missing,
            Tone::Queued,
            Tone::Running,
        ],
        overlays: 2,
        ..Board::default()
    }
}

pub struct StatusTally<'a> {
    mirror: &'a Mirror,
    asset: AssetId,
    queued: PartitionSet,
    running: PartitionSet,
}

impl<'a> StatusTally<'a> {
    pub fn new(mirror: &'a Mirror, asset: AssetId) -> Self {
        Self { mirror, asset, queued: mirror.queued(asset), running: mirror.running(asset) }
    }

    pub fn of(&self, cells: &Cells) -> Vec<Vec<u64>> {
        let state = self.mirror.statuses.of(self.asset);
        let tallies = cells.tally_each([
            &state.built,
            &state.stale,
            &state.failed,
            &self.queued,
            &self.running,
        ]);
        let mix = |(steps, [built, stale, failed, queued, running]): (&Range<u32>, [u64; 5])| {
            let total = steps.len() as u64 * cells.lanes.len() as u64;
            vec![built - stale, stale, failed, total - built - failed, queued, running]
        };
        cells.steps.iter().zip(tallies).map(mix).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tally_agrees_with_counting_each_cell_alone() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut span = || {
                let start = random.u32(0..60);
                Span::new(random.u32(0..4), start..start + random.u32(1..9))
            };
            let set: PartitionSet = (0..12).map(|_| span()).collect();
            let cells =
                Cells { lanes: 1..3, steps: vec![5..5, 5..6, 5..6, 5..20, 19..40, 44..44, 44..50] };
            let alone = |steps: &Range<u32>| -> u64 {
                cells
                    .lanes
                    .clone()
                    .map(|lane| set.count_within(&Span::new(lane, steps.clone())))
                    .sum()
            };
            assert_eq!(cells.tally(&set), cells.steps.iter().map(alone).collect::<Vec<_>>());
        }
    }
}
