//! Works out each partition's status (missing, failed, stale or materialized) from its stored
//! facts.
//!
//! A status is never stored. `fact` says what is stored instead, `record` turns runs and marks into
//! changes of fact, and `derive` keeps the statuses in step with those changes. `definition`,
//! `changed_reads` and `lost_inputs` keep them true when the project is edited, and `occurrence` and
//! `outside_write` when other jobs write too. `snapshot` spares a new process that work. This file holds the
//! result, and answers questions about it.

mod blind_reads;
mod changed_days;
mod changed_keys;
mod changed_reads;
mod classify;
mod definition;
mod derive;
mod fact;
mod fact_map;
mod hashes;
mod lost_inputs;
mod mark;
mod occurrence;
mod outside_write;
mod publication;
mod record;
mod revision;
mod roots;
mod scan;
mod scan_hints;
mod scan_marks;
mod snapshot;
mod trace;

pub use blind_reads::BlindReads;
pub use definition::{Definition, DefinitionId, NewDefinition, StoredDefinitions};
pub use fact::{Build, Doubts, Fact, Setbacks};
pub use fact_map::FactMap;
pub use hashes::{DataHash, ParamsHash, ScanFingerprint};
use infill_wire::{Cause, Status, StatusCounts};
pub use lost_inputs::{LostInput, RunAtEdit};
pub use mark::{MarkKind, Marking};
pub use occurrence::{CLOCK_MARGIN_MILLIS, ClockTimes, Occurrence, ReportedTimes, Timing};
pub use outside_write::{CodeRun, Extent, OutsideWrite};
pub use publication::{PublishedBuild, ReplacedFact, Undo};
pub use record::{Content, FactChange, PartitionOutcome};
pub use revision::Revision;
pub use roots::Root;
pub use scan::{FoundData, ScanFindings, ScanRecord, ScanRecords};
pub use scan_hints::UnheededChange;
pub use scan_marks::{AssetScan, OlderReaders, ScanMark};
pub use snapshot::{Snapshot, StoredFacts};
pub use trace::{InputsChange, RootCause, StalenessTrace};

use self::definition::Definitions;
use self::lost_inputs::CurrentLinks;
use crate::catalog::{AssetId, AssetSets, Graph};
use crate::partition::{Partition, PartitionSet, Span};

/// The facts of the loaded assets, and the statuses that follow from them.
///
/// A process loads only the assets that it needs. Every partition of an asset that is not loaded
/// reads as missing.
#[derive(Clone, Debug)]
pub struct Statuses {
    pub graph: Graph,
    /// Indexed by [`AssetId`].
    assets: Vec<AssetState>,
    is_all_loaded: bool,
}

/// One asset's facts, and the sets of partitions that are derived from them.
///
/// The sets hold only partitions that exist at the graph's present time. A partition that is in
/// neither `built` nor `failed` is missing.
#[derive(Clone, Debug, Default)]
pub struct AssetState {
    /// The partitions that are materialized or stale.
    pub built: PartitionSet,
    /// The built partitions that are out of date, whatever the cause.
    pub stale: PartitionSet,
    /// The partitions whose latest finished attempt failed.
    pub failed: PartitionSet,
    /// The built partitions that rightly have no data.
    pub empty: PartitionSet,
    /// The built partitions whose run left nothing at a scanned path that may be wrong.
    pub left_nothing: PartitionSet,
    /// The missing partitions that a scan found gone, and that may yet come back.
    pub vanished: PartitionSet,
    /// The built partitions that are stale by their own facts, whatever their inputs say.
    stale_by_itself: PartitionSet,
    /// The built partitions that would read other partitions today; see `changed_reads`.
    stale_by_reads: PartitionSet,
    /// The final partitions that are whole, even if they are out of date. They will not change, so
    /// they block nothing and pass no staleness on.
    sealed: PartitionSet,
    /// The built partitions whose code version is not the current one.
    built_by_other_code: PartitionSet,
    /// The built partitions with a direct input that changed or failed after their run began.
    outdated_by_input: PartitionSet,
    facts: FactMap,
    /// About how many facts a process would have to read or judge, beyond the asset's snapshot, in order to load it.
    backlog: u64,
    /// The partitions whose most recent reader found them not materialized; see [`BlindReads`].
    has_open_blind_reads: PartitionSet,
    /// No change, failure or blind read in these facts can outdate a reader that began at this
    /// revision or later. It lets the derivation pass over such readers without looking at their
    /// inputs.
    latest_outdating_event: Option<Revision>,
    definitions: Definitions,
    current_links: CurrentLinks,
    is_loaded: bool,
}

impl Statuses {
    /// Starts with no asset loaded.
    pub fn new(graph: Graph) -> Self {
        Self {
            assets: vec![AssetState::default(); graph.catalog.assets.len()],
            graph,
            is_all_loaded: false,
        }
    }

    /// The sets of an asset's built, stale and failed partitions.
    pub fn of(&self, asset: AssetId) -> &AssetState {
        &self.assets[asset]
    }

    pub fn is_loaded(&self, asset: AssetId) -> bool {
        self.assets[asset].is_loaded
    }

    pub fn is_all_loaded(&self) -> bool {
        self.is_all_loaded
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
        state.stale.contains(partition).then(|| {
            let is_closed = self.graph.closed_steps(asset).contains(&partition.step);
            let spec = &self.graph.asset(asset).spec;
            let own_cause = state.own_cause(&self.fact(asset, partition), spec, is_closed);
            let by_reads = state.stale_by_reads.contains(partition).then_some(Cause::Inputs);
            // The causes are declared in their order of precedence.
            own_cause.into_iter().chain(by_reads).min().unwrap_or(Cause::Upstream)
        })
    }

    /// Whether a partition is built, and rightly has no data.
    pub fn is_empty(&self, asset: AssetId, partition: Partition) -> bool {
        self.assets[asset].empty.contains(partition)
    }

    /// The definition that a partition was built under, if the store has it.
    pub fn definition_of(&self, asset: AssetId, partition: Partition) -> Option<&Definition> {
        let state = &self.assets[asset];
        Some(&state.definitions.get(state.facts.get(partition)?.definition?)?.definition)
    }

    /// The id of today's definition of a loaded asset. If the store lacks it, it takes `new_id`, and
    /// is returned too for the caller to save.
    pub fn current_definition(
        &mut self,
        asset: AssetId,
        new_id: DefinitionId,
    ) -> (DefinitionId, Option<NewDefinition>) {
        let (catalog, definitions) = (&self.graph.catalog, &mut self.assets[asset].definitions);
        if let Some(id) = definitions.current {
            return (id, None);
        }
        let new = NewDefinition::current(catalog, asset, new_id);
        let stored = definitions.find(&new.definition);
        let id = *definitions.current.insert(stored.unwrap_or(new_id));
        if stored.is_some() {
            return (id, None);
        }
        definitions.add(catalog, asset, id, new.definition.clone(), &Default::default());
        (id, Some(new))
    }

    /// The partitions of `within` that are stale by their code or their inputs, whichever cause
    /// they show. These are the ones that `accept` changes.
    pub fn acceptable(&self, asset: AssetId, within: &PartitionSet) -> PartitionSet {
        let state = &self.assets[asset];
        let suspects = within.intersection(&state.stale_by_itself);
        let mut acceptable: PartitionSet = (state.facts.within(&suspects))
            .filter(|(_, fact)| state.current_links.lost_input(fact).is_some())
            .map(|(span, _)| span)
            .collect();
        acceptable.add(&within.intersection(&state.built_by_other_code));
        acceptable.add(&within.intersection(&state.stale_by_reads));
        acceptable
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

    /// The partitions of `within` that have one of the `wanted` statuses.
    pub fn with_any_status(
        &self,
        asset: AssetId,
        wanted: &[Status],
        within: &PartitionSet,
    ) -> PartitionSet {
        let found = wanted.iter().map(|status| self.with_status(asset, *status, within));
        found.reduce(|all, some| all.union(&some)).unwrap_or_default()
    }

    /// The partitions of `within` that are missing, failed or stale.
    pub fn not_materialized(&self, asset: AssetId, within: &PartitionSet) -> PartitionSet {
        let state = &self.assets[asset];
        within.difference(&state.built).union(&within.intersection(&state.stale))
    }

    /// The partitions of `within` that nothing should be built on. That is all that is not
    /// materialized, apart from final partitions that are whole.
    pub fn holes(&self, asset: AssetId, within: &PartitionSet) -> PartitionSet {
        let mut holes = self.not_materialized(asset, within);
        holes.remove(&self.assets[asset].sealed);
        holes
    }

    /// The final partitions that are whole, even if they are out of date.
    pub fn sealed(&self, asset: AssetId) -> &PartitionSet {
        &self.assets[asset].sealed
    }

    /// The stale partitions of `within` that make their readers stale.
    pub(crate) fn spreading_staleness(
        &self,
        asset: AssetId,
        within: &PartitionSet,
    ) -> PartitionSet {
        let state = &self.assets[asset];
        let mut stale = within.intersection(&state.stale);
        stale.remove(&state.sealed);
        stale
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

    /// The counts of several assets' partitions, added together.
    pub fn total_counts(&self, within: &AssetSets) -> StatusCounts {
        let mut total = StatusCounts::default();
        within.iter().for_each(|(asset, set)| total += self.counts(asset, set));
        total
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

    pub fn is_current_code(&self, asset: AssetId, definition: DefinitionId) -> bool {
        self.assets[asset].definitions.has_current_code(definition, &self.graph.asset(asset).spec)
    }

    /// Whether any of the asset's built partitions has the current code version.
    pub fn has_build_by_current_code(&self, asset: AssetId) -> bool {
        self.assets[asset].built != self.assets[asset].built_by_other_code
    }
}
