//! Keeps the statuses in step with the facts, looking only at the partitions that a change can
//! reach.
//!
//! # The rule
//!
//! A built partition is stale in three cases. Only dependencies that carry staleness count, which
//! is all but those with `stales = false`.
//!
//! - It is *stale by itself*: it was interrupted, marked stale, or built by other code.
//! - It is *outdated*: a direct input changed or failed after its run began (see `Fact::outdates`).
//! - It *inherits* staleness: a direct input is stale.
//!
//! # The algorithm
//!
//! The first two cases depend only on a partition and its direct inputs, so each asset keeps a set
//! for each. The third reaches through the whole graph. When the facts of some partitions have
//! changed, which makes them *touched*, `Statuses::derive` takes five steps:
//!
//! 1. Note the outdated readers of touched partitions that were failed. A failure is the only thing
//!    that can stop outdating a reader while that reader stays as it is.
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

use super::{AssetState, Fact, FactChange, Statuses};
use crate::catalog::{AssetId, AssetSets, Direction, Edge, Graph};
use crate::partition::{PartitionMap, PartitionSet};
use crate::time::UnixSeconds;

impl Statuses {
    /// Brings in assets with their facts. All their inputs must be among them, or loaded already.
    pub fn load(&mut self, assets: Vec<(AssetId, PartitionMap<Fact>)>) {
        let mut touched = AssetSets::default();
        for (asset, facts) in assets {
            touched.add(asset, &facts.entries().map(|(span, _)| span).collect());
            self.assets[asset].facts = facts;
            self.assets[asset].is_loaded = true;
        }
        self.derive(&touched);
    }

    /// The facts of the loaded assets, for a new catalog to take over.
    pub fn into_facts(self) -> impl Iterator<Item = (AssetId, PartitionMap<Fact>)> {
        let loaded = self.assets.into_iter().enumerate().filter(|(_, state)| state.is_loaded);
        loaded.map(|(asset, state)| (asset, state.facts))
    }

    /// Stores changed facts in memory, and updates every status that they affect.
    pub fn apply(&mut self, changes: &[FactChange]) {
        let mut touched = AssetSets::default();
        for FactChange { asset, span, fact } in changes {
            self.assets[*asset].facts.insert(span, fact.clone());
            touched.add(*asset, &span.clone().into());
        }
        self.derive(&touched);
    }

    /// Moves to another instant. Returns whether that changed which partitions exist.
    pub fn set_now(&mut self, now: UnixSeconds) -> bool {
        if now == self.graph.now {
            return false;
        }
        let graph = Graph::new(self.graph.catalog.clone(), now);
        let before = std::mem::replace(&mut self.graph, graph);
        let resized = before.resized_assets(&self.graph);
        if resized.iter().any(|asset| self.graph.step_count(*asset) < before.step_count(*asset)) {
            // The clock went back and partitions vanished. That is rare enough to start afresh.
            let old = std::mem::replace(self, Self::new(self.graph.clone()));
            self.load(old.into_facts().collect());
        } else {
            let appeared = |asset: &AssetId| {
                let steps = before.step_count(*asset)..self.graph.step_count(*asset);
                (*asset, self.graph.asset(*asset).space.across_lanes(steps))
            };
            self.derive(&resized.iter().map(appeared).collect());
        }
        !resized.is_empty()
    }

    /// Updates the statuses after the facts of `touched` have changed, in the five steps that the
    /// top of this file explains.
    fn derive(&mut self, touched: &AssetSets) {
        let touched = touched.map(|asset, set| self.graph.existing(asset, set));
        // This needs the old statuses, so it has to come before the classifying.
        let rechecked = self.with_outdated_readers_of_failures(&touched);
        for (asset, set) in touched.iter() {
            self.assets[asset].classify(set);
        }
        self.recheck_outdated(&rechecked);
        let affected = self.outdate_readers(&touched, &rechecked);
        let undecided = self.take_back_staleness(&affected);
        self.restore_staleness(&undecided);
    }

    /// Step 1. Returns `touched`, with the outdated readers of those among them that were failed.
    fn with_outdated_readers_of_failures(&self, touched: &AssetSets) -> AssetSets {
        let mut found = touched.clone();
        for (asset, set) in touched.iter() {
            let was_failed = set.intersection(&self.assets[asset].failed);
            for edge in self.graph.catalog.outputs(asset).filter(|edge| edge.stales) {
                let readers = self.graph.downstream_of(edge, &was_failed);
                let outdated = &self.assets[edge.downstream].outdated_by_input;
                found.add(edge.downstream, &readers.intersection(outdated));
            }
        }
        found
    }

    /// Step 3. Decides afresh whether each of `readers` is outdated, looking at all its inputs.
    fn recheck_outdated(&mut self, readers: &AssetSets) {
        let catalog = self.graph.catalog.clone();
        for (asset, set) in readers.iter() {
            self.assets[asset].outdated_by_input.remove(set);
            for edge in catalog.inputs(asset).filter(|edge| edge.stales) {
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
            for edge in catalog.outputs(asset).filter(|edge| edge.stales) {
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
        let (upstream, downstream) = (&self.assets[edge.upstream], &self.assets[edge.downstream]);
        let readers =
            readers.intersection(&downstream.built).difference(&downstream.outdated_by_input);
        let early_readers = downstream
            .facts
            .within(&readers)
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
        };
        let mut undecided = self.spread_staleness(affected.map(inherited), inherited);
        for (asset, set) in undecided.iter() {
            self.assets[asset].stale.remove(set);
        }
        undecided.add_all(affected);
        undecided
    }

    /// The second half of step 5. Makes stale those of `undecided` that have a cause, and all that
    /// is built downstream of them.
    fn restore_staleness(&mut self, undecided: &AssetSets) {
        let seeds = undecided.map(|asset, set| self.newly_stale(asset, set));
        let stale = self.spread_staleness(seeds, |asset, set| {
            set.intersection(&self.assets[asset].built).difference(&self.assets[asset].stale)
        });
        for (asset, set) in stale.iter() {
            self.assets[asset].stale.add(set);
        }
    }

    /// The partitions of `set` that are not yet recorded as stale, although they are stale by
    /// themselves, are outdated, or read a partition that is recorded as stale.
    fn newly_stale(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let state = &self.assets[asset];
        let mut stale = set
            .intersection(&state.stale_by_itself)
            .union(&set.intersection(&state.outdated_by_input));
        let rest = set.intersection(&state.built).difference(&stale);
        for edge in self.graph.catalog.inputs(asset).filter(|edge| edge.stales) {
            stale.add(&self.graph.readers_among(edge, &rest, &self.assets[edge.upstream].stale));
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

impl AssetState {
    /// Step 2. Puts each partition of `set` into the sets that its own fact calls for.
    fn classify(&mut self, set: &PartitionSet) {
        let Self {
            built, failed, stale_by_itself, built_by_other_code, has_open_blind_reads, ..
        } = self;
        for derived in
            [&mut *built, failed, stale_by_itself, built_by_other_code, has_open_blind_reads]
        {
            derived.remove(set);
        }
        for (span, fact) in self.facts.within(set) {
            // A blind reader is outdated by a build that is no change, so that build counts too.
            let build_after_blind_reads =
                if fact.setbacks().blind_reads.is_some() { fact.built } else { None };
            self.latest_outdating_event = self
                .latest_outdating_event
                .max(fact.changed)
                .max(fact.setbacks().failed)
                .max(build_after_blind_reads);
            if fact.setbacks().blind_reads.as_ref().is_some_and(|reads| reads.is_open()) {
                has_open_blind_reads.insert(span.clone());
            }
            if fact.setbacks().failed.is_some() {
                failed.insert(span);
            } else if fact.is_built() {
                if fact.own_cause_of_staleness(self.code_version).is_some() {
                    stale_by_itself.insert(span.clone());
                }
                if fact.code_version != Some(self.code_version) {
                    built_by_other_code.insert(span.clone());
                }
                built.insert(span);
            }
        }
    }
}
