//! Stored facts and the catalog give the four statuses and their causes. Pure.

mod blind_reads;
mod chain;
mod derive;
mod fact;
mod hashes;
mod record;
mod revision;
mod sightings;

pub use blind_reads::BlindReads;
pub use chain::{Root, Trace};
pub use fact::{Build, Fact, Setbacks};
pub use hashes::{CodeHash, DataHash, ParamsHash, ScanFingerprint};
use infill_wire::{Cause, Status, StatusCounts};
pub use record::{FactChange, Marking, Outcome};
pub use revision::Revision;
pub use sightings::{Findings, Sighting, Sightings};

use crate::catalog::{AssetId, Graph};
use crate::partition::{Partition, PartitionMap, PartitionSet, Span};

/// The facts of the loaded assets, and the statuses that follow from them.
#[derive(Clone, Debug)]
pub struct Statuses {
    pub graph: Graph,
    assets: Vec<AssetState>,
}

/// The sets hold only partitions that exist.
#[derive(Clone, Debug)]
pub struct AssetState {
    /// Materialized or stale.
    pub built: PartitionSet,
    pub stale: PartitionSet,
    pub failed: PartitionSet,
    /// Interrupted, marked, or built by other code.
    flawed: PartitionSet,
    other_code: PartitionSet,
    /// An input changed after its run began.
    outdated: PartitionSet,
    facts: PartitionMap<Fact>,
    /// Partitions with blind reads that have not been closed.
    being_read_blind: PartitionSet,
    /// No fact here can outdate a run that began at this revision or later.
    quiet_since: Option<Revision>,
    /// The asset's code as it is now.
    code_version: CodeHash,
    is_loaded: bool,
}

impl Statuses {
    pub fn new(graph: Graph) -> Self {
        let state = |asset: &crate::catalog::Asset| AssetState {
            built: PartitionSet::default(),
            stale: PartitionSet::default(),
            failed: PartitionSet::default(),
            flawed: PartitionSet::default(),
            other_code: PartitionSet::default(),
            outdated: PartitionSet::default(),
            facts: PartitionMap::default(),
            being_read_blind: PartitionSet::default(),
            quiet_since: None,
            code_version: CodeHash::of(&asset.spec.version),
            is_loaded: false,
        };
        Self { assets: graph.catalog.assets.iter().map(state).collect(), graph }
    }

    pub fn of(&self, asset: AssetId) -> &AssetState {
        &self.assets[asset]
    }

    pub fn is_loaded(&self, asset: AssetId) -> bool {
        self.assets[asset].is_loaded
    }

    pub fn fact(&self, asset: AssetId, partition: Partition) -> Fact {
        self.assets[asset].facts.get(partition).cloned().unwrap_or_default()
    }

    /// The facts of those partitions of `set` that have any.
    pub fn facts<'a>(&'a self, asset: AssetId, set: &'a PartitionSet) -> Vec<(Span, &'a Fact)> {
        self.assets[asset].facts.within(set).collect()
    }

    pub fn status(&self, asset: AssetId, partition: Partition) -> Status {
        let state = &self.assets[asset];
        if state.stale.contains(partition) {
            Status::Stale
        } else if state.built.contains(partition) {
            Status::Materialized
        } else if state.failed.contains(partition) {
            Status::Failed
        } else {
            Status::Missing
        }
    }

    pub fn cause(&self, asset: AssetId, partition: Partition) -> Option<Cause> {
        let state = &self.assets[asset];
        let own = || self.fact(asset, partition).flaw(state.code_version);
        state.stale.contains(partition).then(|| own().unwrap_or(Cause::Upstream))
    }

    pub fn having(&self, asset: AssetId, status: Status, within: &PartitionSet) -> PartitionSet {
        let state = &self.assets[asset];
        match status {
            Status::Materialized => within.intersection(&state.built).difference(&state.stale),
            Status::Stale => within.intersection(&state.stale),
            Status::Failed => within.intersection(&state.failed),
            Status::Missing => within.difference(&state.built).difference(&state.failed),
        }
    }

    /// The partitions of `within` that are missing, failed or stale.
    pub fn unsound(&self, asset: AssetId, within: &PartitionSet) -> PartitionSet {
        let state = &self.assets[asset];
        within.difference(&state.built).union(&within.intersection(&state.stale))
    }

    pub fn counts(&self, asset: AssetId, within: &PartitionSet) -> StatusCounts {
        let state = &self.assets[asset];
        let (total, built) = (within.len(), within.count_shared(&state.built));
        let (stale, failed) =
            (within.count_shared(&state.stale), within.count_shared(&state.failed));
        StatusCounts {
            total,
            materialized: built - stale,
            stale,
            failed,
            missing: total - built - failed,
        }
    }

    /// The partitions of `within` that need no run: materialized, and not built with other parameters.
    pub fn fresh(&self, asset: AssetId, within: &PartitionSet, params: ParamsHash) -> PartitionSet {
        let materialized = self.having(asset, Status::Materialized, within);
        let facts = self.assets[asset].facts.within(&materialized);
        facts
            .filter(|(_, fact)| fact.params.is_none_or(|built_with| built_with == params))
            .map(|(span, _)| span)
            .collect()
    }

    pub fn built_by_other_code(&self, asset: AssetId) -> &PartitionSet {
        &self.assets[asset].other_code
    }

    pub fn has_build_by_current_code(&self, asset: AssetId) -> bool {
        self.assets[asset].built != self.assets[asset].other_code
    }
}
