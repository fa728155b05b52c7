//! Works out each partition's status (missing, failed, stale or materialized) from its stored
//! facts.
//!
//! A status is never stored. `fact` says what is stored instead, `record` turns runs and marks into
//! changes of fact, and `derive` keeps the statuses in step with those changes. This file holds the
//! result, and answers questions about it.

mod blind_reads;
mod derive;
mod fact;
mod hashes;
mod record;
mod revision;
mod scan;
mod trace;

pub use blind_reads::BlindReads;
pub use fact::{Build, Fact, Setbacks};
pub use hashes::{CodeHash, DataHash, ParamsHash, ScanFingerprint};
use infill_wire::{Cause, Status, StatusCounts};
pub use record::{FactChange, Marking, PartitionOutcome};
pub use revision::Revision;
pub use scan::{ScanFindings, ScanRecord, ScanRecords};
pub use trace::{RootCause, StalenessTrace};

use crate::catalog::{Asset, AssetId, Graph};
use crate::partition::{Partition, PartitionMap, PartitionSet, Span};

/// The facts of the loaded assets, and the statuses that follow from them.
///
/// A process loads only the assets that it needs. Every partition of an asset that is not loaded
/// reads as missing.
#[derive(Clone, Debug)]
pub struct Statuses {
    pub graph: Graph,
    /// Indexed by [`AssetId`].
    assets: Vec<AssetState>,
}

/// One asset's facts, and the sets of partitions that are derived from them.
///
/// The sets hold only partitions that exist at the graph's present time. A partition that is in
/// neither `built` nor `failed` is missing.
#[derive(Clone, Debug)]
pub struct AssetState {
    /// The partitions that are materialized or stale.
    pub built: PartitionSet,
    /// The built partitions that are out of date, whatever the cause.
    pub stale: PartitionSet,
    /// The partitions whose latest finished attempt failed.
    pub failed: PartitionSet,
    /// The built partitions that are stale whatever their inputs say, because they were
    /// interrupted, marked stale or built by other code.
    stale_by_itself: PartitionSet,
    /// The built partitions whose code version is not the current one.
    built_by_other_code: PartitionSet,
    /// The built partitions with a direct input that changed or failed after their run began.
    outdated_by_input: PartitionSet,
    facts: PartitionMap<Fact>,
    /// The partitions whose most recent reader found them not materialized; see [`BlindReads`].
    has_open_blind_reads: PartitionSet,
    /// No change, failure or blind read in these facts can outdate a reader that began at this
    /// revision or later. It lets the derivation pass over such readers without looking at their
    /// inputs.
    latest_outdating_event: Option<Revision>,
    /// The hash of the asset's current code version.
    code_version: CodeHash,
    is_loaded: bool,
}

impl Statuses {
    /// Starts with no asset loaded.
    pub fn new(graph: Graph) -> Self {
        let unloaded = |asset: &Asset| AssetState {
            built: PartitionSet::default(),
            stale: PartitionSet::default(),
            failed: PartitionSet::default(),
            stale_by_itself: PartitionSet::default(),
            built_by_other_code: PartitionSet::default(),
            outdated_by_input: PartitionSet::default(),
            facts: PartitionMap::default(),
            has_open_blind_reads: PartitionSet::default(),
            latest_outdating_event: None,
            code_version: CodeHash::of(&asset.spec.version),
            is_loaded: false,
        };
        Self { assets: graph.catalog.assets.iter().map(unloaded).collect(), graph }
    }

    /// The sets of an asset's built, stale and failed partitions.
    pub fn of(&self, asset: AssetId) -> &AssetState {
        &self.assets[asset]
    }

    pub fn is_loaded(&self, asset: AssetId) -> bool {
        self.assets[asset].is_loaded
    }

    /// What is stored about a partition, or an empty fact if nothing has happened to it.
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

    /// Why a partition is stale, or `None` if it has another status.
    pub fn cause(&self, asset: AssetId, partition: Partition) -> Option<Cause> {
        let state = &self.assets[asset];
        let own_cause = || self.fact(asset, partition).own_cause_of_staleness(state.code_version);
        state.stale.contains(partition).then(|| own_cause().unwrap_or(Cause::Upstream))
    }

    /// The partitions of `within` that have `status`.
    pub fn with_status(
        &self,
        asset: AssetId,
        status: Status,
        within: &PartitionSet,
    ) -> PartitionSet {
        let state = &self.assets[asset];
        match status {
            Status::Materialized => within.intersection(&state.built).difference(&state.stale),
            Status::Stale => within.intersection(&state.stale),
            Status::Failed => within.intersection(&state.failed),
            Status::Missing => within.difference(&state.built).difference(&state.failed),
        }
    }

    /// The partitions of `within` that are missing, failed or stale.
    pub fn not_materialized(&self, asset: AssetId, within: &PartitionSet) -> PartitionSet {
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

    /// The partitions of `within` that need no run, because they are materialized and were not
    /// built with parameters other than `params`.
    pub fn fresh(&self, asset: AssetId, within: &PartitionSet, params: ParamsHash) -> PartitionSet {
        let materialized = self.with_status(asset, Status::Materialized, within);
        let facts = self.assets[asset].facts.within(&materialized);
        facts
            .filter(|(_, fact)| fact.params.is_none_or(|built_with| built_with == params))
            .map(|(span, _)| span)
            .collect()
    }

    pub fn built_by_other_code(&self, asset: AssetId) -> &PartitionSet {
        &self.assets[asset].built_by_other_code
    }

    /// Whether any of the asset's built partitions has the current code version.
    pub fn has_build_by_current_code(&self, asset: AssetId) -> bool {
        self.assets[asset].built != self.assets[asset].built_by_other_code
    }
}
