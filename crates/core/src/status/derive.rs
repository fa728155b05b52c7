//! Keeps the statuses in step with the facts, looking only at the partitions that a change can
//! reach.
//!
//! # The rule
//!
//! A built partition is stale in three cases. Only dependencies that carry staleness count, which
//! is all but those with `stales = false`.
//!
//! - It is *stale by itself*: it was interrupted, marked stale, built by other code or from other
//!   inputs, or built before its window closed.
//! - It is *outdated*: a direct input changed or failed after its run began (see `Fact::outdates`).
//! - It *inherits* staleness: a direct input is stale, and is not *sealed*. A sealed partition is
//!   one that is final and whole, and so will not change.
//!
//! # The algorithm
//!
//! The first two cases depend only on a partition and its direct inputs, so each asset keeps a set
//! for each. The third reaches through the whole graph. When the facts of some partitions have
//! changed, which makes them *touched*, `Statuses::derive` takes five steps:
//!
//! 1. Note the readers that the touched partitions may stop making stale: the outdated readers of
//!    those that were failed, had vanished, were written outside or were put back, and those that would read other partitions today.
//! 2. Classify the touched partitions by their own facts: built, failed, stale by itself.
//! 3. Decide afresh whether the touched partitions, and the readers from step 1, are outdated.
//! 4. Find the other readers that the touched partitions have just outdated.
//! 5. Take back all inherited staleness that may have come through the partitions of steps 3 and 4,
//!    and then spread again what still has a cause. That is simpler than tracking which of a
//!    partition's many inputs made it stale.
//!
//! # An example
//!
//! `report` reads `clean`, which reads `raw`, and all are materialized. The run of `clean` began at
//! revision 3, and that of `report` at 5.
//!
//! | Event | What the steps find | Stale afterwards |
//! |---|---|---|
//! | `raw` is rebuilt, and changes at 8 | Step 4: 8 is after 3, so `clean` is outdated. Step 5 spreads that. | `clean`, `report` |
//! | `clean` begins at 9, and reports its old data version | Step 3: 8 is before 9, so it is not outdated. Step 4: it has not changed since 5. Step 5 takes back the staleness of both, and finds no cause. | nothing |

use super::{FactChange, Statuses, StoredDefinitions, StoredFacts};
use crate::catalog::{AssetId, AssetSets, Direction, Edge, Graph};
use crate::partition::PartitionSet;
use crate::time::UnixSeconds;

impl Statuses {
    /// Takes in stored definitions. They must come before the facts that point to them.
    pub fn add_definitions(&mut self, stored: StoredDefinitions) {
        for (asset, id, definition) in stored.definitions {
            let definitions = &mut self.assets[asset].definitions;
            definitions.add(&self.graph.catalog, asset, id, definition, &stored.key_lists);
        }
    }

    /// The facts of the loaded assets, for a new catalog to take over.
    pub fn into_facts(self) -> impl Iterator<Item = (AssetId, StoredFacts)> {
        let loaded = self.assets.into_iter().enumerate().filter(|(_, state)| state.is_loaded);
        loaded.map(|(asset, state)| (asset, StoredFacts::All(state.facts)))
    }

    /// Stores changed facts in memory, and updates every status that they affect.
    pub fn apply(&mut self, changes: &[FactChange]) {
        let mut touched = AssetSets::default();
        for FactChange { asset, span, fact } in changes {
            self.assets[*asset].facts.insert(span, fact.clone());
            touched.add(*asset, &span.clone().into());
        }
        for (asset, set) in touched.iter() {
            let readers = self.graph.catalog.staling_outputs(asset).map(|edge| edge.downstream);
            readers.chain([asset]).for_each(|asset| self.assets[asset].backlog += set.len());
        }
        self.derive(&touched);
    }

    /// Moves to another instant. Returns whether any partition came to exist, closed, became final or
    /// slid out of reach, or the reverse.
    pub fn set_now(&mut self, now: UnixSeconds) -> bool {
        if now == self.graph.now {
            return false;
        }
        let graph = Graph::new(self.graph.catalog.clone(), now);
        let before = std::mem::replace(&mut self.graph, graph);
        let Some(aged) = before.aged_by(&self.graph) else {
            // The clock went back. That is rare enough to start afresh.
            self.derive_afresh((0..self.assets.len()).collect());
            return true;
        };
        let slid = before.slid_by(&self.graph);
        self.derive(&self.with_readers_of_changed_reads(&aged));
        self.derive_afresh(self.graph.catalog.lineage(&slid, Direction::Down));
        !aged.is_empty() || !slid.is_empty()
    }

    /// Forgets all that was derived for `assets`, which must include their dependants, and derives it again.
    fn derive_afresh(&mut self, mut assets: Vec<AssetId>) {
        assets.retain(|asset| self.is_loaded(*asset));
        let take_facts = |asset: AssetId| {
            let old = std::mem::take(&mut self.assets[asset]);
            self.assets[asset].definitions = old.definitions;
            (asset, StoredFacts::All(old.facts))
        };
        let facts = assets.into_iter().map(take_facts).collect();
        self.load(facts);
    }

    /// Returns `aged`, with the readers whose changed keys or days may matter now that those exist.
    fn with_readers_of_changed_reads(&self, aged: &AssetSets) -> AssetSets {
        let mut found = aged.clone();
        for (asset, _) in aged.iter() {
            for edge in self.graph.catalog.outputs(asset) {
                let reader = &self.assets[edge.downstream];
                if reader.definitions.has_changed_reads {
                    found.add(edge.downstream, &reader.built);
                }
            }
        }
        found
    }

    /// Updates the statuses after the facts of `touched` have changed, in the five steps that the
    /// top of this file explains.
    fn derive(&mut self, touched: &AssetSets) {
        let touched = touched.map(|asset, set| self.graph.existing(asset, set));
        // This needs the old statuses, so it has to come before the classifying.
        let rechecked = self.with_readers_that_may_recover(&touched);
        for (asset, set) in touched.iter() {
            self.assets[asset].classify(&self.graph, asset, set);
        }
        self.recheck_outdated(&rechecked);
        let affected = self.outdate_readers(&touched, &rechecked);
        let undecided = self.take_back_staleness(&affected);
        self.restore_staleness(&undecided);
    }

    /// Step 1. Returns `touched`, with the readers that they may stop making stale.
    fn with_readers_that_may_recover(&self, touched: &AssetSets) -> AssetSets {
        let mut found = touched.clone();
        for (asset, set) in touched.iter() {
            let state = &self.assets[asset];
            let may_have_outdated =
                set.intersection(&state.failed).union(&set.intersection(&state.vanished));
            for edge in self.graph.catalog.staling_outputs(asset) {
                let inputs = state.facts.within(set);
                let state = &self.assets[edge.downstream];
                if !state.outdated_by_input.is_empty() {
                    // A late report or an undo can take a change back. An undo leaves a note of the data's absence.
                    let taken_back = inputs.filter(|(_, fact)| {
                        !fact.outside_writes().is_empty() || fact.setbacks().blind_reads.is_some()
                    });
                    let inputs =
                        may_have_outdated.union(&taken_back.map(|(span, _)| span).collect());
                    let readers = self.graph.downstream_of(edge, &inputs);
                    found.add(edge.downstream, &readers.intersection(&state.outdated_by_input));
                }
                if !state.stale_by_reads.is_empty() {
                    let readers = self.graph.downstream_of(edge, set);
                    found.add(edge.downstream, &readers.intersection(&state.stale_by_reads));
                }
            }
        }
        found
    }

    /// Step 3. Decides afresh whether each of `readers` is outdated or would read other partitions, looking
    /// at all its inputs.
    pub(super) fn recheck_outdated(&mut self, readers: &AssetSets) {
        let catalog = self.graph.catalog.clone();
        for (asset, set) in readers.iter() {
            self.assets[asset].outdated_by_input.remove(set);
            let stale_by_reads = self.stale_by_reads(asset, set);
            self.assets[asset].stale_by_reads.remove(set);
            self.assets[asset].stale_by_reads.add(&stale_by_reads);
            for edge in catalog.staling_inputs(asset) {
                let outdated = self.find_outdated(edge, set, None);
                self.assets[asset].outdated_by_input.add(&outdated);
            }
        }
    }

    /// Step 4. Records the readers that `touched` has just outdated, passing over those that step 3
    /// has `rechecked`. Returns both kinds together: all whose own causes of staleness may differ.
    fn outdate_readers(&mut self, touched: &AssetSets, rechecked: &AssetSets) -> AssetSets {
        let catalog = self.graph.catalog.clone();
        let mut affected = rechecked.clone();
        for (asset, set) in touched.iter() {
            for edge in catalog.staling_outputs(asset) {
                let readers =
                    self.graph.downstream_of(edge, set).difference(rechecked.get(edge.downstream));
                let outdated = self.find_outdated(edge, &readers, Some(set));
                self.assets[edge.downstream].outdated_by_input.add(&outdated);
                affected.add(edge.downstream, &outdated);
            }
        }
        affected
    }

    /// The built `readers` that an input along `edge` outdates, and that are not known to be
    /// outdated yet. If `only_inputs` is given, no other inputs are looked at.
    fn find_outdated(
        &self,
        edge: &Edge,
        readers: &PartitionSet,
        only_inputs: Option<&PartitionSet>,
    ) -> PartitionSet {
        let downstream = &self.assets[edge.downstream];
        let readers =
            readers.intersection(&downstream.built).difference(&downstream.outdated_by_input);
        self.outdated_along(edge, &readers, only_inputs)
    }

    /// The stale partitions at the downstream end of `edge` that one of `inputs` outdates.
    pub fn made_stale_by(&self, edge: &Edge, inputs: &PartitionSet) -> PartitionSet {
        let readers = self.graph.readers_among(edge, &self.assets[edge.downstream].stale, inputs);
        self.outdated_along(edge, &readers, Some(inputs))
    }

    /// Those of `readers`, which must have been built, that an input along `edge` outdates. If
    /// `only_inputs` is given, no other inputs are looked at.
    pub(super) fn outdated_along(
        &self,
        edge: &Edge,
        readers: &PartitionSet,
        only_inputs: Option<&PartitionSet>,
    ) -> PartitionSet {
        let (upstream, downstream) = (&self.assets[edge.upstream], &self.assets[edge.downstream]);
        let early_readers = downstream
            .facts
            .within(readers)
            .filter(|(_, reader)| reader.began < upstream.latest_outdating_event);
        let mut found = PartitionSet::default();
        // Adjacent readers with equal facts come as one span, and are judged together.
        for (span, reader) in early_readers {
            let group = PartitionSet::from(span);
            let mut inputs = self.graph.upstream_of(edge, &group);
            if let Some(only_inputs) = only_inputs {
                inputs = inputs.intersection(only_inputs);
            }
            let mut newer_inputs = upstream
                .facts
                .within(&inputs)
                .filter(|(_, input)| input.outdates(reader).is_some())
                .map(|(span, _)| span);
            if group.len() == 1 {
                // A lone reader reads all of these inputs, so the first newer one decides.
                if newer_inputs.next().is_some() {
                    found.add(&group);
                }
            } else {
                found.add(&self.graph.readers_among(edge, &group, &newer_inputs.collect()));
            }
        }
        found
    }

    /// The first half of step 5. Clears the inherited staleness in `affected` and downstream of it,
    /// stopping at partitions that have a cause of their own. Returns all that must be decided
    /// again.
    fn take_back_staleness(&mut self, affected: &AssetSets) -> AssetSets {
        let inherited = |asset: AssetId, set: &PartitionSet| {
            let state = &self.assets[asset];
            set.intersection(&state.stale)
                .difference(&state.stale_by_itself)
                .difference(&state.outdated_by_input)
                .difference(&state.stale_by_reads)
        };
        // A final partition can start or stop passing its staleness on while it stays stale.
        let seeds = affected.map(|asset, set| {
            let final_and_stale =
                self.graph.final_among(asset, set).intersection(&self.assets[asset].stale);
            inherited(asset, set).union(&final_and_stale)
        });
        let mut undecided = self.spread_staleness(seeds, inherited);
        for (asset, set) in undecided.iter() {
            self.assets[asset].stale.remove(set);
        }
        undecided.add_all(affected);
        undecided
    }

    /// The second half of step 5. Makes stale those of `undecided` that have a cause, and all that
    /// is built downstream of them.
    pub(super) fn restore_staleness(&mut self, undecided: &AssetSets) {
        let seeds = undecided.map(|asset, set| self.newly_stale(asset, set));
        let spreading_seeds = seeds.map(|asset, set| set.difference(self.sealed(asset)));
        let mut stale = self.spread_staleness(spreading_seeds, |asset, set| {
            let state = &self.assets[asset];
            set.intersection(&state.built).difference(&state.stale).difference(&state.sealed)
        });
        stale.add_all(&self.sealed_readers_of(&stale));
        stale.add_all(&seeds);
        for (asset, set) in stale.iter() {
            self.assets[asset].stale.add(set);
        }
    }

    /// The sealed partitions that read `inputs`. Staleness reaches them, and goes no further.
    pub fn sealed_readers_of(&self, inputs: &AssetSets) -> AssetSets {
        let mut readers = AssetSets::default();
        for (asset, set) in inputs.iter() {
            for edge in self.graph.catalog.staling_outputs(asset) {
                let sealed = self.sealed(edge.downstream);
                if !sealed.is_empty() {
                    let reached = self.graph.downstream_of(edge, set).intersection(sealed);
                    readers.add(edge.downstream, &reached);
                }
            }
        }
        readers
    }

    /// The partitions of `set` that are not yet recorded as stale, although they are stale by
    /// themselves, are outdated, or read a partition that is recorded as stale.
    fn newly_stale(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let state = &self.assets[asset];
        let mut stale = set
            .intersection(&state.stale_by_itself)
            .union(&set.intersection(&state.outdated_by_input))
            .union(&set.intersection(&state.stale_by_reads));
        for edge in self.graph.catalog.staling_inputs(asset) {
            if !self.assets[edge.upstream].stale.is_empty() {
                let rest = set.intersection(&state.built).difference(&stale);
                let inputs = self.graph.upstream_of(edge, &rest);
                let stale_inputs = self.spreading_staleness(edge.upstream, &inputs);
                stale.add(&self.graph.downstream_of(edge, &stale_inputs).intersection(&rest));
            }
        }
        stale.difference(&state.stale)
    }

    /// Returns `seeds` and all that lies downstream of them along dependencies that carry
    /// staleness. It passes only through the partitions that `admit` keeps of those that it is
    /// offered.
    pub fn spread_staleness(
        &self,
        seeds: AssetSets,
        admit: impl Fn(AssetId, &PartitionSet) -> PartitionSet,
    ) -> AssetSets {
        self.graph.spread(seeds, Direction::Down, |edge, set| {
            if edge.stales { admit(edge.downstream, &set) } else { PartitionSet::default() }
        })
    }
}
