//! Turns the start of a run, its end and marks into changes of fact.
//!
//! Each `record_` method applies its changes in memory, and returns them for the store to save.

use std::sync::Arc;

use super::fact::Product;
use super::{
    BlindReads, Build, DataHash, DefinitionId, Fact, MarkKind, Marking, Revision, Statuses,
};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{PartitionSet, Span, Window};

/// The new fact of every partition in a span.
#[derive(Clone, Debug)]
pub struct FactChange {
    pub asset: AssetId,
    pub span: Span,
    pub fact: Fact,
}

/// How a run ended for one partition.
#[derive(Clone, Debug, PartialEq)]
pub enum PartitionOutcome {
    Materialized {
        data_version: Option<String>,
        content: Content,
    },
    Failed {
        error: String,
    },
    /// The run was cancelled or lost, so the data may be half written.
    Interrupted,
}

/// What a successful run left in a partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Data,
    /// Rightly no data.
    Empty,
    /// Nothing at the scanned path, which may well be the wrong path.
    NothingFound,
}

impl PartitionOutcome {
    /// A success that left data.
    pub const fn with_data(data_version: Option<String>) -> Self {
        Self::Materialized { data_version, content: Content::Data }
    }

    /// The word that a partition's history has for it, which is stored.
    pub fn in_history(&self) -> &'static str {
        match self {
            Self::Materialized { content: Content::Empty, .. } => "empty",
            Self::Materialized { .. } => "materialized",
            Self::Failed { .. } => "failed",
            Self::Interrupted => "interrupted",
        }
    }

    /// The same for a staged run, until it is published.
    pub fn in_history_of_stage(&self) -> &'static str {
        match self {
            Self::Materialized { content: Content::Empty, .. } => "staged empty",
            Self::Materialized { .. } => "staged",
            Self::Failed { .. } => "failed in a stage",
            Self::Interrupted => "interrupted in a stage",
        }
    }

    pub const fn is_materialized(&self) -> bool {
        matches!(self, Self::Materialized { .. })
    }
}

impl Fact {
    /// The fact after a run has ended with `outcome` for this partition, which covers `window`.
    pub fn after(&self, outcome: &PartitionOutcome, build: &Build, window: Window) -> Self {
        match outcome {
            PartitionOutcome::Materialized { data_version, content } => {
                let data_version = match content {
                    Content::Empty => Some(DataHash::EMPTY),
                    _ => data_version.as_deref().map(DataHash::of),
                };
                let is_partial = build.began_at.is_some_and(|began_at| began_at < window.end);
                let left_nothing = *content == Content::NothingFound;
                self.built_by(build, Product { data_version, is_partial, left_nothing })
            }
            PartitionOutcome::Failed { .. } => {
                self.with_setbacks(|setbacks| setbacks.failed = Some(build.ended))
            }
            PartitionOutcome::Interrupted => {
                self.with_setbacks(|setbacks| setbacks.interrupted = Some(build.ended))
            }
        }
    }
}

impl Statuses {
    /// Notes on their inputs whether `readers`, which begin at `began`, read them blind; see
    /// [`BlindReads`].
    pub fn record_start(&mut self, readers: &AssetSets, began: Revision) -> Vec<FactChange> {
        let mut changes = Vec::new();
        for (asset, read) in self.inputs_of(readers).difference(readers).iter() {
            self.open_blind_reads(asset, read, began, &mut changes);
            self.close_blind_reads(asset, read, began, &mut changes);
        }
        self.apply(&changes);
        changes
    }

    /// The inputs that can make `readers` stale.
    pub(super) fn inputs_of(&self, readers: &AssetSets) -> AssetSets {
        let mut inputs = AssetSets::default();
        for (asset, set) in readers.iter() {
            for edge in self.graph.catalog.staling_inputs(asset) {
                inputs.add(edge.upstream, &self.graph.upstream_of(edge, set));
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
        let blind = self.holes(asset, read).difference(&state.has_open_blind_reads);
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
        let recovered = open.difference(&self.holes(asset, &open));
        for (span, fact) in state.facts.within(&recovered) {
            let reads =
                fact.setbacks().blind_reads.as_ref().map(|reads| Arc::new(reads.closed(began)));
            let fact = fact.with_setbacks(|setbacks| setbacks.blind_reads = reads);
            changes.push(FactChange { asset, span, fact });
        }
    }

    /// The partitions of `span` that were marked missing after a run `began`, and so stay missing
    /// although it succeeds.
    pub fn wiped_since(&self, asset: AssetId, span: &Span, began: Revision) -> PartitionSet {
        let set = PartitionSet::from(span.clone());
        let facts = self.assets[asset].facts.within(&set);
        facts
            .filter(|(_, fact)| fact.setbacks().wiped > Some(began))
            .map(|(span, _)| span)
            .collect()
    }

    /// Records how a run ended. `outcomes` has one entry for each partition of `span`, in order.
    pub fn record_end(
        &mut self,
        asset: AssetId,
        span: &Span,
        outcomes: &[PartitionOutcome],
        build: &Build,
    ) -> Vec<FactChange> {
        let space = &self.graph.asset(asset).space;
        let change = |(partition, outcome)| FactChange {
            asset,
            span: Span::from(partition),
            fact: self.fact(asset, partition).after(outcome, build, space.window(partition)),
        };
        let changes: Vec<FactChange> = span.partitions().zip(outcomes).map(change).collect();
        self.apply(&changes);
        changes
    }

    /// Records one mark of all of `marked`. They share `revision`, and so are no change to each
    /// other. If the mark needs today's definition of their assets, that must be stored already.
    pub fn record_mark(
        &mut self,
        marked: &AssetSets,
        marking: &Marking,
        revision: Revision,
    ) -> Vec<FactChange> {
        let mut changes = Vec::new();
        if marking.kind.is_build() {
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
    ) -> Vec<FactChange> {
        let (state, spec) = (&self.assets[asset], &self.graph.asset(asset).spec);
        let build = Build {
            began: revision,
            ended: revision,
            began_at: (!spec.is_source()).then_some(self.graph.now),
            definition: state.definitions.current.unwrap_or(DefinitionId::stored_at(revision)),
            params: None,
            keep_downstream: marking.keep_downstream,
        };
        let data_version = marking.data_version.as_deref().map(DataHash::of);
        let closed = set.in_steps(self.graph.closed_steps(asset));
        let open = set.difference(&closed);
        let mut changes = Vec::new();
        for (set, is_partial) in [(closed, false), (open, build.began_at.is_some())] {
            let product = Product { data_version, is_partial, left_nothing: false };
            for (span, earlier) in state.facts.covering(&set) {
                let mut fact = earlier.marked(marking.kind, &build, product);
                // Whatever rewrote it may have run the edited code, so undoing the edit must not make it green.
                if marking.kind == MarkKind::Changed && !state.has_current_code(&fact, spec) {
                    fact.definition = Some(DefinitionId::UNKNOWN);
                }
                changes.push(FactChange { asset, span, fact });
            }
        }
        changes
    }
}
