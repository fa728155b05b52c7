//! Partitions of several assets.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{AssetId, Direction};
use crate::partition::PartitionSet;

/// A set of partitions for each of several assets. It holds no empty set, and iterates in
/// dependency order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AssetSets(BTreeMap<AssetId, PartitionSet>);

impl AssetSets {
    /// The partitions of a single asset.
    pub fn one(asset: AssetId, set: impl Into<PartitionSet>) -> Self {
        [(asset, set.into())].into_iter().collect()
    }

    /// The partitions of `asset`, which are the empty set if it has none here.
    pub fn get(&self, asset: AssetId) -> &PartitionSet {
        static NONE: LazyLock<PartitionSet> = LazyLock::new(PartitionSet::default);
        self.0.get(&asset).unwrap_or(&NONE)
    }

    pub fn iter(&self) -> impl Iterator<Item = (AssetId, &PartitionSet)> {
        self.0.iter().map(|(asset, set)| (*asset, set))
    }

    pub fn assets(&self) -> Vec<AssetId> {
        self.0.keys().copied().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many partitions it holds, over all assets.
    pub fn len(&self) -> u64 {
        self.0.values().map(PartitionSet::len).sum()
    }

    pub fn add(&mut self, asset: AssetId, set: &PartitionSet) {
        if !set.is_empty() {
            self.0.entry(asset).or_default().add(set);
        }
    }

    pub fn remove(&mut self, asset: AssetId, set: &PartitionSet) {
        if let Some(own) = self.0.get_mut(&asset) {
            own.remove(set);
            if own.is_empty() {
                self.0.remove(&asset);
            }
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|(asset, set)| self.add(asset, set));
    }

    /// Replaces each asset's set with what `change` makes of it, and drops those that become empty.
    pub fn map(&self, mut change: impl FnMut(AssetId, &PartitionSet) -> PartitionSet) -> Self {
        self.iter().map(|(asset, set)| (asset, change(asset, set))).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.map(|asset, set| set.difference(other.get(asset)))
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.map(|asset, set| set.intersection(other.get(asset)))
    }

    /// Takes out the asset that a walk in `direction` meets first.
    pub(super) fn pop(&mut self, direction: Direction) -> Option<(AssetId, PartitionSet)> {
        match direction {
            Direction::Down => self.0.pop_first(),
            Direction::Up => self.0.pop_last(),
        }
    }
}

impl FromIterator<(AssetId, PartitionSet)> for AssetSets {
    fn from_iter<I: IntoIterator<Item = (AssetId, PartitionSet)>>(sets: I) -> Self {
        let mut all = BTreeMap::<AssetId, PartitionSet>::new();
        for (asset, set) in sets.into_iter().filter(|(_, set)| !set.is_empty()) {
            match all.get_mut(&asset) {
                Some(earlier) => earlier.add(&set),
                None => drop(all.insert(asset, set)),
            }
        }
        Self(all)
    }
}
