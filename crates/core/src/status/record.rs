//! Turns runs and marks into changes of fact.

use std::sync::Arc;

use infill_wire::{Mark, Metadata, Status};

use super::{Build, Fact, Revision, Statuses};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{PartitionSet, Span};
use crate::status::DataHash;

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
    pub keep_downstream: bool,
    pub data_version: Option<String>,
    pub metadata: Metadata,
}

impl Marking {
    pub fn plain(mark: Mark, keep_downstream: bool) -> Self {
        Self { mark, keep_downstream, data_version: None, metadata: Metadata::new() }
    }
}

/// How a run ended for one partition.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Materialized {
        data_version: Option<String>,
    },
    Failed {
        error: String,
    },
    /// Cancelled or lost, so its data may be half written.
    Interrupted,
}

impl Fact {
    pub fn after(&self, outcome: &Outcome, build: &Build) -> Self {
        match outcome {
            Outcome::Materialized { data_version } => {
                self.built_by(build, data_version.as_deref().map(DataHash::of))
            }
            Outcome::Failed { .. } => self.with_setbacks(|it| it.failed = Some(build.ended)),
            Outcome::Interrupted => self.with_setbacks(|it| it.interrupted = true),
        }
    }
}

/// Each of these applies its changes, and returns them for the store.
impl Statuses {
    /// Notes the state in which `readers`, which begin at `began`, find their inputs.
    pub fn record_start(&mut self, readers: &AssetSets, began: Revision) -> Vec<FactChange> {
        let mut inputs = AssetSets::default();
        for (asset, set) in readers.iter() {
            for edge in self.graph.catalog.inputs(asset).filter(|edge| edge.stales) {
                let read = self.graph.upstream_of(edge, set);
                inputs.add(edge.upstream, &read.difference(readers.get(edge.upstream)));
            }
        }
        let mut changes = Vec::new();
        for (asset, read) in inputs.iter() {
            let state = &self.assets[asset];
            // Without a data version its next build is a change in any case.
            let blind = self.unsound(asset, read).difference(&state.being_read_blind);
            for (span, fact) in
                state.facts.within(&blind).filter(|(_, fact)| fact.data_version.is_some())
            {
                let reads = fact
                    .setbacks()
                    .blind_reads
                    .as_deref()
                    .cloned()
                    .unwrap_or_default()
                    .opened(began);
                let fact = fact.with_setbacks(|it| it.blind_reads = Some(Arc::new(reads)));
                changes.push(FactChange { asset, span, fact });
            }
            let healed = self.having(
                asset,
                Status::Materialized,
                &read.intersection(&state.being_read_blind),
            );
            for (span, fact) in state.facts.within(&healed) {
                let blind_reads =
                    fact.setbacks().blind_reads.as_ref().map(|reads| Arc::new(reads.closed(began)));
                changes.push(FactChange {
                    asset,
                    span,
                    fact: fact.with_setbacks(|it| it.blind_reads = blind_reads),
                });
            }
        }
        self.apply(&changes);
        changes
    }

    /// `outcomes` has one entry for each partition of `span`.
    pub fn record_end(
        &mut self,
        asset: AssetId,
        span: &Span,
        outcomes: &[Outcome],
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

    pub fn record_mark(
        &mut self,
        marked: &AssetSets,
        marking: &Marking,
        revision: Revision,
    ) -> Vec<FactChange> {
        let mut changes = Vec::new();
        if marking.mark == Mark::Materialized {
            changes = self.record_start(marked, revision);
        }
        let marks: Vec<FactChange> = marked
            .iter()
            .flat_map(|(asset, set)| self.marks(asset, set, marking, revision))
            .collect();
        self.apply(&marks);
        changes.extend(marks);
        changes
    }

    fn marks(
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
