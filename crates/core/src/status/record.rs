//! Turns the start of a run, its end and marks into changes of fact.
//!
//! Each `record_` method applies its changes in memory, and returns them for the store to save.

use std::sync::Arc;

use infill_wire::{Mark, Metadata, Status};

use super::{BlindReads, Build, DataHash, Fact, Revision, Statuses};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{PartitionSet, Span};

/// The new fact of every partition in a span.
#[derive(Clone, Debug)]
pub struct FactChange {
    pub asset: AssetId,
    pub span: Span,
    pub fact: Fact,
}

/// What a person, an outside job or a scan says of some partitions.
#[derive(Clone, Debug)]
pub struct Marking {
    pub mark: Mark,
    /// Whether the mark counts as no change, so that dependants keep their statuses.
    pub keep_downstream: bool,
    pub data_version: Option<String>,
    pub metadata: Metadata,
}

impl Marking {
    /// A marking with no data version and no metadata.
    pub fn plain(mark: Mark, keep_downstream: bool) -> Self {
        Self { mark, keep_downstream, data_version: None, metadata: Metadata::new() }
    }
}

/// How a run ended for one partition.
#[derive(Clone, Debug, PartialEq)]
pub enum PartitionOutcome {
    Materialized {
        data_version: Option<String>,
    },
    Failed {
        error: String,
    },
    /// The run was cancelled or lost, so the data may be half written.
    Interrupted,
}

impl Fact {
    /// The fact after a run has ended with `outcome` for this partition.
    pub fn after(&self, outcome: &PartitionOutcome, build: &Build) -> Self {
        match outcome {
            PartitionOutcome::Materialized { data_version } => {
                self.built_by(build, data_version.as_deref().map(DataHash::of))
            }
            PartitionOutcome::Failed { .. } => {
                self.with_setbacks(|setbacks| setbacks.failed = Some(build.ended))
            }
            PartitionOutcome::Interrupted => {
                self.with_setbacks(|setbacks| setbacks.interrupted = true)
            }
        }
    }
}

impl Statuses {
    /// Notes on their inputs whether `readers`, which begin at `began`, read them blind; see
    /// [`BlindReads`].
    pub fn record_start(&mut self, readers: &AssetSets, began: Revision) -> Vec<FactChange> {
        let mut changes = Vec::new();
        for (asset, read) in self.outside_inputs(readers).iter() {
            self.open_blind_reads(asset, read, began, &mut changes);
            self.close_blind_reads(asset, read, began, &mut changes);
        }
        self.apply(&changes);
        changes
    }

    /// The inputs that can make `readers` stale, apart from those among the readers themselves.
    fn outside_inputs(&self, readers: &AssetSets) -> AssetSets {
        let mut inputs = AssetSets::default();
        for (asset, set) in readers.iter() {
            for edge in self.graph.catalog.inputs(asset).filter(|edge| edge.stales) {
                let read = self.graph.upstream_of(edge, set);
                inputs.add(edge.upstream, &read.difference(readers.get(edge.upstream)));
            }
        }
        inputs
    }

    /// Opens a stretch of blind reads on the partitions of `read` that are not materialized.
    fn open_blind_reads(
        &self,
        asset: AssetId,
        read: &PartitionSet,
        began: Revision,
        changes: &mut Vec<FactChange>,
    ) {
        let state = &self.assets[asset];
        let blind = self.not_materialized(asset, read).difference(&state.has_open_blind_reads);
        // An input without a data version needs no record, as its next build is a change anyway.
        for (span, fact) in
            state.facts.within(&blind).filter(|(_, fact)| fact.data_version.is_some())
        {
            let reads = match &fact.setbacks().blind_reads {
                Some(earlier) => earlier.opened(began),
                None => BlindReads::default().opened(began),
            };
            let fact = fact.with_setbacks(|setbacks| setbacks.blind_reads = Some(Arc::new(reads)));
            changes.push(FactChange { asset, span, fact });
        }
    }

    /// Closes the open stretch of the partitions of `read` that have turned materialized without a
    /// build, so that this reader does not count as blind.
    fn close_blind_reads(
        &self,
        asset: AssetId,
        read: &PartitionSet,
        began: Revision,
        changes: &mut Vec<FactChange>,
    ) {
        let state = &self.assets[asset];
        let open = read.intersection(&state.has_open_blind_reads);
        let recovered = self.with_status(asset, Status::Materialized, &open);
        for (span, fact) in state.facts.within(&recovered) {
            let reads =
                fact.setbacks().blind_reads.as_ref().map(|reads| Arc::new(reads.closed(began)));
            let fact = fact.with_setbacks(|setbacks| setbacks.blind_reads = reads);
            changes.push(FactChange { asset, span, fact });
        }
    }

    /// Records how a run ended. `outcomes` has one entry for each partition of `span`, in order.
    pub fn record_end(
        &mut self,
        asset: AssetId,
        span: &Span,
        outcomes: &[PartitionOutcome],
        build: &Build,
    ) -> Vec<FactChange> {
        let change = |(partition, outcome)| FactChange {
            asset,
            span: Span::from(partition),
            fact: self.fact(asset, partition).after(outcome, build),
        };
        let changes: Vec<FactChange> = span.partitions().zip(outcomes).map(change).collect();
        self.apply(&changes);
        changes
    }

    /// Records one mark of all of `marked`. They share `revision`, and so are no change to each
    /// other.
    pub fn record_mark(
        &mut self,
        marked: &AssetSets,
        marking: &Marking,
        revision: Revision,
    ) -> Vec<FactChange> {
        let mut changes = Vec::new();
        if marking.mark == Mark::Materialized {
            // Such a mark stands for a build, which may have read its inputs blind like any other.
            changes = self.record_start(marked, revision);
        }
        let marks: Vec<FactChange> = marked
            .iter()
            .flat_map(|(asset, set)| self.changes_for_mark(asset, set, marking, revision))
            .collect();
        self.apply(&marks);
        changes.extend(marks);
        changes
    }

    fn changes_for_mark(
        &self,
        asset: AssetId,
        set: &PartitionSet,
        marking: &Marking,
        revision: Revision,
    ) -> impl Iterator<Item = FactChange> {
        let Marking { mark, keep_downstream, .. } = *marking;
        let data_version = marking.data_version.as_deref().map(DataHash::of);
        let state = &self.assets[asset];
        let code_version = state.code_version;
        let build =
            Build { began: revision, ended: revision, code_version, params: None, keep_downstream };
        let facts = state.facts.covering(set).into_iter();
        facts.map(move |(span, fact)| FactChange {
            asset,
            span,
            fact: fact.marked(mark, &build, data_version),
        })
    }
}
