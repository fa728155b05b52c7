//! One asset's share of a backfill, and how far each of its partitions has come.

use std::collections::BTreeMap;
use std::sync::Arc;

use infill_wire::{Counts, Error, Result, spelled_enum};
use serde::{Deserialize, Serialize};

use crate::catalog::{Asset, AssetId, Catalog};
use crate::partition::{
    Calendar, KeyAxis, PartitionMap, PartitionSet, Space, StoredSpan, TimeAxis,
};
use crate::plan::{Batching, Usage};
use crate::status::ParamsHash;
use crate::time::UnixMillis;

spelled_enum! {
    Stage {
        Pending = "pending",
        /// Waiting to be tried again, after a failure or after runs that gave no result.
        Backoff = "backoff",
        Running = "running",
        Succeeded = "succeeded",
        Skipped = "skipped",
        Failed = "failed",
        Blocked = "blocked",
        Cancelled = "cancelled",
    }
}

impl Stage {
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Pending | Self::Backoff | Self::Running)
    }
}

/// What was planned for one asset. It is stored, and can be read without the catalog.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Planned {
    pub calendar: Option<String>,
    pub has_keys: bool,
    pub partitions: Vec<StoredSpan>,
    pub forced: Vec<StoredSpan>,
    pub trial: Vec<StoredSpan>,
    pub batch: u32,
    pub params: BTreeMap<String, String>,
    /// From earlier backfills, to go by until this one has runs of its own.
    pub earlier_usage: Usage,
}

/// The code that an asset is to be built with.
#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    pub version: String,
    /// A worker that differs on an input's code would take that input for stale, so it must match too.
    pub lineage: String,
}

impl Code {
    pub fn of(asset: &Asset) -> Self {
        Self { version: asset.spec.version.clone(), lineage: asset.lineage_version.clone() }
    }
}

/// The unsuccessful attempts at a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tries {
    pub attempts: u32,
    /// These three start again from 0 at a retry by hand.
    pub failures: u32,
    pub losses: u32,
    /// The runs in a row that gave it no result, because they were lost, stopped or never started.
    #[serde(skip_serializing_if = "is_zero")]
    pub requeues: u32,
    pub failed_at: UnixMillis,
    pub delay_millis: i64,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// A stored change of progress.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    stages: BTreeMap<Stage, Vec<StoredSpan>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tries: Vec<(StoredSpan, Tries)>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    /// `None` when the configuration no longer has these partitions; `space` is then the part's own.
    pub asset: Option<AssetId>,
    pub space: Arc<Space>,
    pub planned: PartitionSet,
    pub code: Code,
    pub params: BTreeMap<String, String>,
    pub usage: Usage,
    pub(super) earlier_usage: Usage,
    pub(super) params_hash: ParamsHash,
    pub(super) forced: PartitionSet,
    pub(super) trial: PartitionSet,
    pub(super) batching: Batching,
    pub(super) tries: PartitionMap<Tries>,
    stages: [PartitionSet; Stage::ALL.len()],
    totals: [u64; Stage::ALL.len()],
    pub(super) unsaved: PartitionSet,
    /// Its version or usage has changed.
    pub is_unsaved: bool,
}

impl Part {
    /// No partition has a stage until entries are replayed.
    pub fn new(
        catalog: &Catalog,
        name: &str,
        planned: &Planned,
        code: Code,
        usage: Usage,
    ) -> Result<Self> {
        let fits = |id: &AssetId| {
            let asset = &catalog.assets[*id];
            !asset.spec.is_source()
                && asset.spec.time.as_ref().map(|time| time.calendar.stored()) == planned.calendar
                && asset.space.keys.is_some() == planned.has_keys
                && planned.partitions.iter().all(|span| asset.space.restore(span).is_some())
        };
        let asset = catalog.id_of(name).filter(fits);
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
            tries: PartitionMap::default(),
            stages: Default::default(),
            totals: Default::default(),
            unsaved: PartitionSet::default(),
            is_unsaved: false,
        })
    }

    pub fn at(&self, stage: Stage) -> &PartitionSet {
        &self.stages[stage as usize]
    }

    /// Pending, or waiting for another attempt.
    pub fn queued(&self) -> PartitionSet {
        self.at(Stage::Pending).union(self.at(Stage::Backoff))
    }

    pub fn counts(&self) -> Counts {
        let at = |stage: Stage| self.totals[stage as usize];
        Counts {
            total: self.totals.iter().sum(),
            succeeded: at(Stage::Succeeded),
            skipped: at(Stage::Skipped),
            failed: at(Stage::Failed),
            blocked: at(Stage::Blocked),
            cancelled: at(Stage::Cancelled),
            running: at(Stage::Running),
            pending: at(Stage::Pending) + at(Stage::Backoff),
        }
    }

    /// Its own runs once it has some, since they are of this code and these parameters.
    pub fn best_usage(&self) -> Usage {
        if self.usage.runs > 0 { self.usage } else { self.earlier_usage }
    }

    pub(super) fn assign(&mut self, set: &PartitionSet, stage: Stage) {
        for (held, total) in self.stages.iter_mut().zip(&mut self.totals) {
            let leaving = held.intersection(set);
            *total -= leaving.len();
            held.remove(&leaving);
        }
        self.stages[stage as usize].add(set);
        self.totals[stage as usize] += set.len();
    }

    pub(super) fn tries_of(&self, set: &PartitionSet) -> impl Iterator<Item = Tries> + use<> {
        self.tries.within(set).map(|(_, tries)| *tries).collect::<Vec<_>>().into_iter()
    }

    pub(super) fn span_count(&self) -> usize {
        self.stages.iter().map(PartitionSet::span_count).sum()
    }

    /// The present state of the partitions that have changed, if any have.
    pub(super) fn take_entry(&mut self) -> Option<Entry> {
        let changed = std::mem::take(&mut self.unsaved);
        let in_stage =
            |stage: &Stage| (*stage, self.space.store_all(&self.at(*stage).intersection(&changed)));
        (!changed.is_empty()).then(|| Entry {
            stages: Stage::ALL
                .iter()
                .map(in_stage)
                .filter(|(_, spans)| !spans.is_empty())
                .collect(),
            tries: self
                .tries
                .within(&changed)
                .map(|(span, tries)| (self.space.store(&span), *tries))
                .collect(),
        })
    }

    /// Takes over an entry's tries, and returns its stages for the backfill to assign.
    pub(super) fn read_entry(&mut self, entry: &Entry) -> Result<Vec<(Stage, PartitionSet)>> {
        for (span, tries) in &entry.tries {
            for span in restore(&self.space, std::slice::from_ref(span))?.spans() {
                self.tries.insert(&span, *tries);
            }
        }
        entry
            .stages
            .iter()
            .map(|(stage, spans)| Ok((*stage, restore(&self.space, spans)?)))
            .collect()
    }
}

/// A newer zone database may have moved a boundary; the nearest partitions then stand in.
fn restore(space: &Space, spans: &[StoredSpan]) -> Result<PartitionSet> {
    let set: Option<PartitionSet> = spans.iter().map(|span| space.restore_nearest(span)).collect();
    set.ok_or_else(|| {
        Error::system("a backfill's progress names a key outside its plan; restore a backup")
    })
}

impl Planned {
    fn own_space(&self) -> Result<Space> {
        let start = self.partitions.iter().map(|span| span.window.start).min().unwrap_or_default();
        let axis = |calendar: Arc<Calendar>| {
            let start = calendar.boundary(calendar.floor(start));
            TimeAxis::new(calendar, start, None, 0)
        };
        let keys = || KeyAxis::from_names(self.partitions.iter().map(|span| &*span.key));
        Ok(Space {
            time: self.calendar.as_deref().map(Calendar::from_stored).transpose()?.map(axis),
            keys: self.has_keys.then(keys).transpose()?.map(Arc::new),
        })
    }
}
