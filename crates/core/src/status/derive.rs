//! Keeps the status sets in step with the facts, looking only at the ranges that a change touches.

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

    pub fn apply(&mut self, changes: &[FactChange]) {
        let mut touched = AssetSets::default();
        for FactChange { asset, span, fact } in changes {
            self.assets[*asset].facts.insert(span, fact.clone());
            touched.add(*asset, &span.clone().into());
        }
        self.derive(&touched);
    }

    /// Moves to another instant. Returns whether the partitions that exist have changed.
    pub fn set_now(&mut self, now: UnixSeconds) -> bool {
        if now == self.graph.now {
            return false;
        }
        let graph = Graph::new(self.graph.catalog.clone(), now);
        let before = std::mem::replace(&mut self.graph, graph);
        let resized = before.resized(&self.graph);
        if resized.iter().any(|asset| self.graph.len(*asset) < before.len(*asset)) {
            let old = std::mem::replace(self, Self::new(self.graph.clone()));
            self.load(old.into_facts().collect());
        } else {
            let appeared = |asset: &AssetId| {
                let steps = before.len(*asset)..self.graph.len(*asset);
                (*asset, self.graph.asset(*asset).space.across(steps))
            };
            self.derive(&resized.iter().map(appeared).collect());
        }
        !resized.is_empty()
    }

    fn derive(&mut self, touched: &AssetSets) {
        let touched = touched.map(|asset, set| self.graph.existing(asset, set));
        let catalog = self.graph.catalog.clone();

        // A failure is the one cause that can go away while the reader stays as it is.
        let mut doubted = touched.clone();
        for (asset, set) in touched.iter() {
            let was_failed = set.intersection(&self.assets[asset].failed);
            for edge in catalog.outputs(asset).filter(|edge| edge.stales) {
                let readers = self.graph.downstream_of(edge, &was_failed);
                doubted.add(
                    edge.downstream,
                    &readers.intersection(&self.assets[edge.downstream].outdated),
                );
            }
            self.assets[asset].classify(set);
        }
        for (asset, set) in doubted.iter() {
            self.assets[asset].outdated.remove(set);
            for edge in catalog.inputs(asset).filter(|edge| edge.stales) {
                self.find_outdated(edge, set, None);
            }
        }
        let mut moved = doubted.clone();
        for (asset, set) in touched.iter() {
            for edge in catalog.outputs(asset).filter(|edge| edge.stales) {
                let readers =
                    self.graph.downstream_of(edge, set).difference(doubted.get(edge.downstream));
                moved.add(edge.downstream, &self.find_outdated(edge, &readers, Some(set)));
            }
        }
        self.restale(moved);
    }

    /// Adds and returns the `readers` that an input along `edge` outdates, looking at `only` if given.
    fn find_outdated(
        &mut self,
        edge: &Edge,
        readers: &PartitionSet,
        only: Option<&PartitionSet>,
    ) -> PartitionSet {
        let (up, down) = (&self.assets[edge.upstream], &self.assets[edge.downstream]);
        let readers = readers.intersection(&down.built).difference(&down.outdated);
        let mut found = PartitionSet::default();
        for (span, reader) in
            down.facts.within(&readers).filter(|(_, it)| it.began < up.quiet_since)
        {
            let group = PartitionSet::from(span);
            let mut inputs = self.graph.upstream_of(edge, &group);
            if let Some(only) = only {
                inputs = inputs.intersection(only);
            }
            let newer =
                up.facts.within(&inputs).filter(|(_, input)| input.outdates(reader).is_some());
            let enough = if group.len() == 1 { 1 } else { usize::MAX };
            let newer: PartitionSet = newer.take(enough).map(|(span, _)| span).collect();
            if !newer.is_empty() {
                found.add(&if enough == 1 {
                    group
                } else {
                    self.graph.reading(edge, &group, &newer)
                });
            }
        }
        self.assets[edge.downstream].outdated.add(&found);
        found
    }

    /// Takes back the staleness that may have come through `moved`, then spreads what still holds.
    fn restale(&mut self, moved: AssetSets) {
        let inherited = |asset: AssetId, set: &PartitionSet| {
            let state = &self.assets[asset];
            set.intersection(&state.stale).difference(&state.flawed).difference(&state.outdated)
        };
        let mut doubted = self.spread_staleness(moved.map(inherited), inherited);
        for (asset, set) in doubted.iter() {
            self.assets[asset].stale.remove(set);
        }
        doubted.add_all(&moved);

        let stale = doubted.map(|asset, set| {
            let state = &self.assets[asset];
            let mut stale =
                set.intersection(&state.flawed).union(&set.intersection(&state.outdated));
            let rest = set.intersection(&state.built).difference(&stale);
            for edge in self.graph.catalog.inputs(asset).filter(|edge| edge.stales) {
                stale.add(&self.graph.reading(edge, &rest, &self.assets[edge.upstream].stale));
            }
            stale.difference(&state.stale)
        });
        let stale = self.spread_staleness(stale, |asset, set| {
            set.intersection(&self.assets[asset].built).difference(&self.assets[asset].stale)
        });
        for (asset, set) in stale.iter() {
            self.assets[asset].stale.add(set);
        }
    }

    /// Spreads downstream along the edges that carry staleness, through what `admit` keeps.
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
    /// Sorts partitions by what their own facts say.
    fn classify(&mut self, set: &PartitionSet) {
        let Self { built, failed, flawed, other_code, being_read_blind, .. } = self;
        for derived in [&mut *built, failed, flawed, other_code, being_read_blind] {
            derived.remove(set);
        }
        for (span, fact) in self.facts.within(set) {
            let latest_blind_read =
                if fact.setbacks().blind_reads.is_some() { fact.built } else { None };
            self.quiet_since = self
                .quiet_since
                .max(fact.changed)
                .max(fact.setbacks().failed)
                .max(latest_blind_read);
            if fact.setbacks().blind_reads.as_ref().is_some_and(|reads| reads.is_open()) {
                being_read_blind.insert(span.clone());
            }
            if fact.setbacks().failed.is_some() {
                failed.insert(span);
            } else if fact.is_built() {
                if fact.flaw(self.code_version).is_some() {
                    flawed.insert(span.clone());
                }
                if fact.code_version != Some(self.code_version) {
                    other_code.insert(span.clone());
                }
                built.insert(span);
            }
        }
    }
}
