//! Finds the partitions that would read other partitions today than they did when they were built,
//! because an input's keys (`changed_keys`) or a calendar's days (`changed_days`) are not what they were.
//!
//! What has gone makes its readers stale, since they still hold its rows. What is new does not, because
//! its first build is a change like any other. The exception is a key or a day that comes back with data
//! from before the reader was built: no build follows, and the reader lacks its rows.

use std::collections::BTreeMap;

use super::{DefinitionId, InputsChange, Statuses};
use crate::catalog::{AssetId, Edge};
use crate::partition::{Partition, PartitionSet};

/// Readers that would read something else along one edge.
pub(super) struct ChangedRead {
    pub readers: PartitionSet,
    /// What has changed for one of them, for an explanation.
    pub change: InputsChange,
}

impl Statuses {
    /// The built partitions of `set` that would read something else of any input.
    pub(super) fn stale_by_reads(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let mut stale = PartitionSet::default();
        let state = &self.assets[asset];
        if !state.definitions.has_changed_reads {
            return stale;
        }
        let built = set.intersection(&state.built);
        for edge in self.graph.catalog.staling_inputs(asset) {
            self.changed_reads(edge, &built).iter().for_each(|changed| stale.add(&changed.readers));
        }
        stale
    }

    /// The partitions of `set`, which must have been built, that would read something else along `edge`.
    pub(super) fn changed_reads(&self, edge: &Edge, set: &PartitionSet) -> Vec<ChangedRead> {
        let state = &self.assets[edge.downstream];
        let mut by_definition: BTreeMap<DefinitionId, PartitionSet> = BTreeMap::new();
        for (span, fact) in state.facts.within(set) {
            if let Some(id) = fact.definition {
                by_definition.entry(id).or_default().insert(span);
            }
        }
        let mut found = Vec::new();
        for (old, readers) in
            by_definition.iter().filter_map(|(id, set)| Some((state.definitions.get(*id)?, set)))
        {
            for change in old.key_changes.iter().filter(|change| change.input == edge.upstream) {
                found.extend(self.reads_of_changed_keys(edge, change, readers));
            }
            for change in old.days_changes.iter().filter(|change| change.input == edge.upstream) {
                found.extend(self.reads_of_changed_days(edge, change, readers));
            }
        }
        found.retain(|changed| !changed.readers.is_empty());
        found
    }

    /// Those of `readers` that were built without one of the `returned` inputs, although its data was
    /// there already, and one such input.
    pub(super) fn lacking_returned(
        &self,
        edge: &Edge,
        readers: &PartitionSet,
        returned: &PartitionSet,
    ) -> Option<(PartitionSet, Partition)> {
        let reader_facts = &self.assets[edge.downstream].facts;
        let latest_reader =
            reader_facts.within(readers).filter_map(|(_, fact)| fact.began).max()?;
        let (mut lacking, mut example) = (PartitionSet::default(), None);
        for (span, input) in self.assets[edge.upstream].facts.within(returned) {
            // Data that was adopted, or built with `--keep-downstream`, has never counted as changed.
            let Some(there_since) = input.changed.or(input.built).filter(|at| *at <= latest_reader)
            else {
                continue;
            };
            let first = span.first();
            let its_readers = self.graph.downstream_of(edge, &span.into()).intersection(readers);
            for (span, reader) in reader_facts.within(&its_readers) {
                if reader.began >= Some(there_since) {
                    lacking.insert(span);
                    example = Some(first);
                }
            }
        }
        Some((lacking, example?))
    }
}
