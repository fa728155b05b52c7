//! Keeps what the store would keep of each backfill, to show that this is enough to rebuild it.

use std::collections::BTreeMap;

use infill_wire::BackfillId;

use crate::schedule::tests::staged_builds::StagedBuilds;
use crate::schedule::{
    AssetWork, Backfill, Phase, ProgressEntry, SchedulerState, StoredAssetPlan, Verdict,
};

/// The saved plans and progress of every backfill.
#[derive(Default)]
pub struct Store {
    backfills: BTreeMap<BackfillId, StoredBackfill>,
    pub staged_builds: StagedBuilds,
}

/// What has been saved of one backfill.
#[derive(Default)]
struct StoredBackfill {
    /// The plan for each of its assets.
    planned: Vec<StoredAssetPlan>,
    entries: Vec<StoredEntry>,
}

/// A progress entry for one asset.
struct StoredEntry {
    asset: String,
    json: String,
}

impl Store {
    /// Takes what the scheduler has not yet saved.
    pub fn save(&mut self, scheduler: &mut SchedulerState) {
        for backfill in scheduler.backfills.values_mut().filter(|backfill| backfill.is_unsaved) {
            let stored = self.backfills.entry(backfill.id).or_default();
            if let Some(launch) = backfill.unsaved_launch.take() {
                stored.planned.extend(launch.planned);
            }
            let progress = backfill.take_unsaved_progress();
            if progress.is_summary {
                stored.entries.clear();
            }
            stored.entries.extend(progress.entries.into_iter().map(|(asset, entry)| StoredEntry {
                asset,
                json: serde_json::to_string(&entry).unwrap(),
            }));
            backfill.is_unsaved = false;
        }
        self.staged_builds.save(scheduler);
        scheduler.changes = Default::default();
    }

    /// Replaces each backfill with one that is rebuilt from its plan and entries, and asserts that
    /// every partition is still at the same phase.
    pub fn reload(&self, scheduler: &mut SchedulerState) {
        let graph = scheduler.graph().clone();
        for (id, stored) in &self.backfills {
            let old = &scheduler.backfills[id];
            let rebuild_work = |(work, planned): (&AssetWork, &StoredAssetPlan)| {
                AssetWork::new(&graph.catalog, &work.name, planned, work.code.clone(), work.usage)
                    .unwrap()
            };
            let work = old.asset_work.iter().zip(&stored.planned).map(rebuild_work).collect();
            let mut reloaded = Backfill::new(
                &graph,
                *id,
                old.state,
                old.launch_record.clone(),
                old.progress.clone(),
                work,
            );
            for StoredEntry { asset, json } in &stored.entries {
                reloaded
                    .replay(asset, &serde_json::from_str::<ProgressEntry>(json).unwrap())
                    .unwrap();
            }
            for phase in Phase::ALL.iter().copied() {
                assert_eq!(reloaded.at(phase), old.at(phase), "{phase:?} after a restart");
            }
            for verdict in Verdict::ALL.iter().copied() {
                assert_eq!(
                    reloaded.judged(verdict),
                    old.judged(verdict),
                    "{verdict:?} after a restart"
                );
            }
            scheduler.backfills.insert(*id, reloaded);
        }
    }
}
