//! Keeps the builds of staged backfills, as the store would.

use std::collections::BTreeMap;

use infill_wire::BackfillId;

use crate::catalog::Graph;
use crate::partition::StoredSpan;
use crate::schedule::{Backfill, Phase, SchedulerState, StagedPartition, UnsavedStagedBuild};
use crate::status::RunAtEdit;

#[derive(Default)]
pub struct StagedBuilds(BTreeMap<BackfillId, Vec<UnsavedStagedBuild>>);

impl StagedBuilds {
    /// Takes those that the scheduler has not yet saved.
    pub fn save(&mut self, scheduler: &mut SchedulerState) {
        for new in scheduler.changes.staged_builds.drain(..) {
            let place = |StoredSpan { key, window }: &StoredSpan| (key.clone(), window.start);
            let builds = self.0.entry(new.backfill).or_default();
            builds.retain(|old| {
                old.asset != new.asset || place(&old.partition) != place(&new.partition)
            });
            builds.push(new);
        }
    }

    /// The partitions that a publish of the backfill would make live.
    pub fn of(&self, backfill: &Backfill) -> Vec<StagedPartition> {
        let restore = |saved: &UnsavedStagedBuild| {
            let work_index = backfill.work_index_of(&saved.asset)?;
            let work = &backfill.asset_work[work_index];
            let partition = work.space.restore(&saved.partition)?.first();
            let staged = StagedPartition { work_index, partition, build: saved.build.clone() };
            work.at(Phase::Succeeded).contains(partition).then_some(staged)
        };
        self.0.get(&backfill.id).into_iter().flatten().filter_map(restore).collect()
    }

    /// Forgets the builds of a backfill that has been published or discarded.
    pub fn forget(&mut self, backfill: BackfillId) {
        self.0.remove(&backfill);
    }

    /// To an edit, each build that may yet be published is a run that is still in flight.
    pub fn at_edit(&self, before: &Graph) -> impl Iterator<Item = RunAtEdit> {
        self.0.values().flatten().filter_map(|saved| {
            let asset = before.catalog.id_of(&saved.asset)?;
            let span = before.asset(asset).space.restore(&saved.partition)?;
            Some(RunAtEdit { asset, span, began: saved.build.began })
        })
    }
}
