//! One asset's share of a backfill, and how far each of its partitions has come.

use std::collections::BTreeMap;
use std::sync::Arc;

use infill_wire::{Counts, Error, Result, spelled_enum};
use serde::{Deserialize, Serialize};

use super::Verdict;
use crate::catalog::{Asset, AssetId, Catalog};
use crate::partition::{
    Calendar, KeyAxis, PartitionMap, PartitionSet, PartitionSpace, StoredSpan, TimeAxis, Window,
};
use crate::plan::{Batching, Usage};
use crate::status::ParamsHash;
use crate::time::UnixMillis;

spelled_enum! {
    /// How far a partition has come within one backfill. That is not its status, which belongs to
    /// no backfill.
    Phase {
        /// Waiting for its inputs, or for room to start.
        Pending = "pending",
        /// Waiting to be tried again, after a failure or after runs that gave no result.
        Backoff = "backoff",
        Running = "running",
        Succeeded = "succeeded",
        /// It was fresh when its turn came, and needed no run.
        Skipped = "skipped",
        /// It failed, and has no automatic retry left.
        Failed = "failed",
        /// It lacks an input that this backfill will not build.
        Blocked = "blocked",
        Cancelled = "cancelled",
    }
}

impl Phase {
    /// Whether the backfill still means to build the partition, so that its dependants wait.
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Pending | Self::Backoff | Self::Running)
    }
}

/// How many partitions are in each phase.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PhaseTotals([u64; Phase::ALL.len()]);

impl PhaseTotals {
    pub fn of(&self, phase: Phase) -> u64 {
        self.0[phase as usize]
    }

    /// Follows one of the totals that this is the sum of, from `before` to `after`.
    pub fn follow(&mut self, before: Self, after: Self) {
        self.0 = std::array::from_fn(|phase| self.0[phase] + after.0[phase] - before.0[phase]);
    }

    pub fn counts(&self) -> Counts {
        Counts {
            total: self.0.iter().sum(),
            succeeded: self.of(Phase::Succeeded),
            skipped: self.of(Phase::Skipped),
            failed: self.of(Phase::Failed),
            blocked: self.of(Phase::Blocked),
            cancelled: self.of(Phase::Cancelled),
            running: self.of(Phase::Running),
            pending: self.of(Phase::Pending) + self.of(Phase::Backoff),
        }
    }
}

/// What was planned for one asset. It is stored as JSON with its own calendar, so that the backfill
/// can still be read after the asset has been changed or removed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredAssetPlan {
    /// Absent if the asset has no time axis.
    pub calendar: Option<String>,
    pub has_keys: bool,
    /// All that was planned, blocked or not.
    pub partitions: Vec<StoredSpan>,
    /// Those to be rebuilt even if they are fresh.
    pub forced: Vec<StoredSpan>,
    /// Those that run in the trial.
    pub trial: Vec<StoredSpan>,
    /// The most partitions in one run.
    pub batch: u32,
    pub params: BTreeMap<String, String>,
    /// What runs took in earlier backfills, to estimate from until this one has runs of its own.
    pub earlier_usage: Usage,
}

/// The code that an asset is to be built with. A resume or a retry replaces it with the current.
#[derive(Clone, Debug, PartialEq)]
pub struct CodeVersions {
    /// The version of the asset's own code.
    pub version: String,
    /// Covers the code of all its inputs too. A worker must match on this, because one that had
    /// other code for an input would take that input for stale.
    pub lineage: String,
}

impl CodeVersions {
    pub fn of(asset: &Asset) -> Self {
        Self { version: asset.spec.version.clone(), lineage: asset.lineage_version.clone() }
    }
}

/// The unsuccessful attempts at one partition in one backfill. A retry by hand resets all of it but
/// `attempts`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptHistory {
    /// The number of its latest attempt.
    pub attempts: u32,
    /// How many of the asset's automatic retries it has used.
    pub failures: u32,
    /// How often its worker has been lost since it last had a result.
    pub losses: u32,
    /// The runs in a row that gave it no result, because they were lost, stopped or never started.
    #[serde(skip_serializing_if = "is_zero")]
    pub requeues: u32,
    /// When the wait for its next attempt began.
    pub failed_at: UnixMillis,
    /// How long that wait is.
    pub delay_millis: i64,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// One entry in a backfill's stored log of progress: the new phases and attempt histories of some
/// partitions of one asset.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgressEntry {
    #[serde(rename = "stages")]
    phases: BTreeMap<Phase, Vec<StoredSpan>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tries: Vec<(StoredSpan, AttemptHistory)>,
    /// All that holds of the partitions in `phases`, if the backfill builds aside.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    verdicts: BTreeMap<Verdict, Vec<StoredSpan>>,
}

/// A backfill's work on one asset.
#[derive(Clone, Debug)]
pub struct AssetWork {
    /// The asset's name.
    pub name: String,
    /// `None` if this process's configuration no longer matches the work: the asset is gone, has
    /// become a source, or lacks the planned partitions. `space` is then made from the stored plan.
    pub asset: Option<AssetId>,
    pub space: Arc<PartitionSpace>,
    /// All that was planned, whatever its phase.
    pub planned: PartitionSet,
    pub code: CodeVersions,
    pub params: BTreeMap<String, String>,
    /// What this backfill's successful runs of the asset took.
    pub usage: Usage,
    pub(super) earlier_usage: Usage,
    pub(super) params_hash: ParamsHash,
    /// The partitions to be rebuilt even if they are fresh.
    pub(super) forced: PartitionSet,
    /// The partitions that run in the trial.
    pub(super) trial: PartitionSet,
    pub(super) batching: Batching,
    /// Has nothing for a partition that has never had an unsuccessful run.
    pub(super) attempt_history: PartitionMap<AttemptHistory>,
    /// The partitions of which each verdict holds, indexed by [`Verdict`].
    pub(super) verdicts: [PartitionSet; Verdict::ALL.len()],
    /// The partitions at each phase, indexed by [`Phase`].
    phases: [PartitionSet; Phase::ALL.len()],
    /// The size of each set in `phases`, kept so that counting need not walk them.
    pub(super) totals: PhaseTotals,
    /// The partitions that have been assigned a phase since the last save.
    pub(super) unsaved: PartitionSet,
    /// Whether `code` or `usage` has changed since the last save.
    pub is_unsaved: bool,
}

impl AssetWork {
    /// Reads a stored plan against this process's catalog. No partition has a phase until one is
    /// assigned or replayed.
    pub fn new(
        catalog: &Catalog,
        name: &str,
        planned: &StoredAssetPlan,
        code: CodeVersions,
        usage: Usage,
    ) -> Result<Self> {
        let matches_plan = |id: &AssetId| {
            let asset = &catalog.assets[*id];
            !asset.spec.is_source()
                && planned.has_the_windows_of(asset.spec.time.as_ref())
                && asset.space.keys.is_some() == planned.has_keys
                && planned.partitions.iter().all(|span| asset.space.restore(span).is_some())
        };
        let asset = catalog.id_of(name).filter(matches_plan);
        let space = match asset {
            Some(id) => catalog.assets[id].space.clone(),
            None => Arc::new(planned.own_space()?),
        };

        Ok(Self {
            name: name.to_owned(),
            asset,
            planned: restore(&space, &planned.partitions)?,
            forced: restore(&space, &planned.forced)?,
            trial: restore(&space, &planned.trial)?,
            space,
            code,
            params: planned.params.clone(),
            usage,
            earlier_usage: planned.earlier_usage,
            params_hash: ParamsHash::of(&planned.params),
            batching: Batching::of(planned.batch),
            attempt_history: PartitionMap::default(),
            verdicts: Default::default(),
            phases: Default::default(),
            totals: Default::default(),
            unsaved: PartitionSet::default(),
            is_unsaved: false,
        })
    }

    /// The partitions at `phase`.
    pub fn at(&self, phase: Phase) -> &PartitionSet {
        &self.phases[phase as usize]
    }

    /// The partitions that are pending, or waiting for another attempt.
    pub fn queued(&self) -> PartitionSet {
        self.at(Phase::Pending).union(self.at(Phase::Backoff))
    }

    pub fn counts(&self) -> Counts {
        self.totals.counts()
    }

    /// The runs to estimate from. This backfill's own are better as soon as there are any, since
    /// they had this code and these parameters.
    pub fn usage_for_estimates(&self) -> Usage {
        if self.usage.runs > 0 { self.usage } else { self.earlier_usage }
    }

    /// Moves partitions to `phase`, from whichever they were at.
    pub(super) fn assign(&mut self, set: &PartitionSet, phase: Phase) {
        for (at_phase, total) in self.phases.iter_mut().zip(&mut self.totals.0) {
            let leaving = at_phase.intersection(set);
            *total -= leaving.len();
            at_phase.remove(&leaving);
        }
        self.phases[phase as usize].add(set);
        self.totals.0[phase as usize] += set.len();
    }

    /// The attempt histories of those partitions of `set` that have one.
    pub(super) fn histories_of(
        &self,
        set: &PartitionSet,
    ) -> impl Iterator<Item = AttemptHistory> + use<> {
        self.attempt_history
            .within(set)
            .map(|(_, history)| *history)
            .collect::<Vec<_>>()
            .into_iter()
    }

    /// How many spans it takes to describe the phase of every partition.
    pub(super) fn span_count(&self) -> usize {
        self.phases.iter().map(PartitionSet::span_count).sum()
    }

    /// An entry with the present state of the unsaved partitions, or `None` if there are none.
    pub(super) fn take_entry(&mut self) -> Option<ProgressEntry> {
        let changed = std::mem::take(&mut self.unsaved);
        let in_phase = |phase: &Phase| {
            (*phase, self.space.to_stored_spans(&self.at(*phase).intersection(&changed)))
        };
        (!changed.is_empty()).then(|| ProgressEntry {
            phases: Phase::ALL
                .iter()
                .map(in_phase)
                .filter(|(_, spans)| !spans.is_empty())
                .collect(),
            verdicts: (Verdict::ALL.iter())
                .map(|verdict| {
                    (
                        *verdict,
                        self.space.to_stored_spans(&self.judged(*verdict).intersection(&changed)),
                    )
                })
                .filter(|(_, spans)| !spans.is_empty())
                .collect(),
            tries: self
                .attempt_history
                .within(&changed)
                .map(|(span, history)| (self.space.to_stored(&span), *history))
                .collect(),
        })
    }

    /// Takes over an entry's attempt histories, and returns its phases for the backfill to assign.
    pub(super) fn read_entry(
        &mut self,
        entry: &ProgressEntry,
    ) -> Result<Vec<(Phase, PartitionSet)>> {
        for (span, history) in &entry.tries {
            for span in restore(&self.space, std::slice::from_ref(span))?.spans() {
                self.attempt_history.insert(&span, *history);
            }
        }
        let phases =
            entry.phases.iter().map(|(phase, spans)| Ok((*phase, restore(&self.space, spans)?)));
        let phases: Vec<(Phase, PartitionSet)> = phases.collect::<Result<_>>()?;
        for (verdict, judged) in Verdict::ALL.iter().zip(&mut self.verdicts) {
            phases.iter().for_each(|(_, set)| judged.remove(set));
            if let Some(spans) = entry.verdicts.get(verdict) {
                judged.add(&restore(&self.space, spans)?);
            }
        }
        Ok(phases)
    }
}

/// Turns stored windows back into partitions. If a newer time zone database has moved a boundary,
/// the nearest partitions stand in.
fn restore(space: &PartitionSpace, spans: &[StoredSpan]) -> Result<PartitionSet> {
    let set: Option<PartitionSet> = spans.iter().map(|span| space.restore_nearest(span)).collect();
    set.ok_or_else(|| {
        Error::system("a backfill's progress names a key outside its plan; restore a backup")
    })
}

impl StoredAssetPlan {
    /// Whether `time` has the windows that were planned on, from the first to the last. Next year's
    /// holidays or boundaries make another calendar, but are no reason to stop a backfill of the past.
    fn has_the_windows_of(&self, time: Option<&TimeAxis>) -> bool {
        if time.map(|time| time.calendar.stored()) == self.calendar {
            return true;
        }
        let Some((time, planned_on)) = time.zip(self.own_space().ok().and_then(|space| space.time))
        else {
            return false;
        };
        let end = self.partitions.iter().map(|span| span.window.end).max().unwrap_or_default();
        let extent = Window { start: planned_on.boundary(0), end };
        planned_on.calendar.stored_kind() == time.calendar.stored_kind()
            && planned_on.windows_over(extent).eq(time.windows_over(extent))
    }

    /// A partition space that just holds the plan, for work that the configuration no longer
    /// matches.
    fn own_space(&self) -> Result<PartitionSpace> {
        let start = self.partitions.iter().map(|span| span.window.start).min().unwrap_or_default();
        let axis = |calendar: Arc<Calendar>| {
            let start = calendar.boundary(calendar.floor(start));
            TimeAxis::new(calendar, start, None, 0)
        };
        let keys = || KeyAxis::from_names(self.partitions.iter().map(|span| &*span.key));
        let time = self.calendar.as_deref().map(Calendar::from_stored).transpose()?.map(axis);
        Ok(PartitionSpace::new(time, self.has_keys.then(keys).transpose()?.map(Arc::new)))
    }
}
