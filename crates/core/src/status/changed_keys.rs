//! Finds the partitions that would read other keys today than they did when they were built.
//!
//! A key that has gone makes its readers stale, since they still hold its rows. A new key does not,
//! because its first build is a change like any other. The exception is a key that comes back with
//! data from before the reader was built: no build follows, and the reader lacks its rows.

use std::collections::BTreeMap;

use super::definition::KeyChange;
use super::{DefinitionId, Statuses};
use crate::catalog::{AssetId, Edge};
use crate::partition::{PartitionSet, Span};

/// Readers whose input along one edge has other keys than it had.
pub(super) struct ChangedKeys {
    pub readers: PartitionSet,
    /// One of the keys, for an explanation.
    pub key: String,
    pub is_gone: bool,
}

impl Statuses {
    /// The built partitions of `set` that are stale by the keys of any input.
    pub(super) fn stale_by_keys(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let mut stale = PartitionSet::default();
        let state = &self.assets[asset];
        if !state.definitions.has_key_changes {
            return stale;
        }
        let built = set.intersection(&state.built);
        for edge in self.graph.catalog.staling_inputs(asset) {
            self.changed_keys(edge, &built).iter().for_each(|changed| stale.add(&changed.readers));
        }
        stale
    }

    /// The partitions of `set`, which must have been built, that are stale by the keys of the input
    /// along `edge`.
    pub(super) fn changed_keys(&self, edge: &Edge, set: &PartitionSet) -> Vec<ChangedKeys> {
        let state = &self.assets[edge.downstream];
        let built = set.in_steps(self.graph.steps_with_inputs(edge));
        let mut by_definition: BTreeMap<DefinitionId, PartitionSet> = BTreeMap::new();
        for (span, fact) in state.facts.within(&built) {
            if let Some(id) = fact.definition {
                by_definition.entry(id).or_default().insert(span);
            }
        }
        let mut found = Vec::new();
        for (id, readers) in &by_definition {
            let changes = state.definitions.get(*id).into_iter().flat_map(|old| &old.key_changes);
            for change in changes.filter(|change| change.input == edge.upstream) {
                found.extend(self.reading_gone_keys(edge, change, readers));
                found.extend(self.lacking_returned_keys(edge, change, readers));
            }
        }
        found
    }

    fn reading_gone_keys(
        &self,
        edge: &Edge,
        change: &KeyChange,
        readers: &PartitionSet,
    ) -> Option<ChangedKeys> {
        let key = change.a_gone_key.clone()?;
        let space = &self.graph.asset(edge.downstream).space;
        if edge.all_keys || space.keys.is_none() {
            return Some(ChangedKeys { readers: readers.clone(), key, is_gone: true });
        }
        let has_lost_a_key = |span: &Span| change.gone_key_by_lane.contains_key(&span.lane);
        let readers: PartitionSet = readers.spans().filter(has_lost_a_key).collect();
        let key = change.gone_key_by_lane[&readers.first_from_lane(0)?.lane].clone();
        Some(ChangedKeys { readers, key, is_gone: true })
    }

    fn lacking_returned_keys(
        &self,
        edge: &Edge,
        change: &KeyChange,
        readers: &PartitionSet,
    ) -> Option<ChangedKeys> {
        if change.added_lanes.is_empty() {
            return None;
        }
        let reader_facts = &self.assets[edge.downstream].facts;
        let latest_reader =
            reader_facts.within(readers).filter_map(|(_, fact)| fact.began).max()?;
        let inputs = self.graph.upstream_of(edge, readers).intersection(&change.added_lanes);
        let (mut lacking, mut a_lane) = (PartitionSet::default(), None);
        for (span, input) in self.assets[edge.upstream].facts.within(&inputs) {
            // Data that was adopted, or built with `--keep-downstream`, has never counted as changed.
            let Some(there_since) = input.changed.or(input.built).filter(|at| *at <= latest_reader)
            else {
                continue;
            };
            let lane = span.lane;
            let its_readers = self.graph.downstream_of(edge, &span.into()).intersection(readers);
            for (span, reader) in reader_facts.within(&its_readers) {
                if reader.began >= Some(there_since) {
                    lacking.insert(span);
                    a_lane = Some(lane);
                }
            }
        }
        let key = self.graph.asset(edge.upstream).space.lane_name(a_lane?).to_owned();
        Some(ChangedKeys { readers: lacking, key, is_gone: false })
    }
}
