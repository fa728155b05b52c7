//! The hash by which two processes tell whether they agree on the code of an asset and of
//! everything upstream of it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{AssetId, Catalog};
use crate::text::StableHasher;

impl Catalog {
    /// Fills in each asset's `lineage_version`. It goes in dependency order, so that an input's is
    /// known before its readers need it. The assets of a loop have no such order, and share one hash.
    pub(super) fn hash_lineages(&mut self) {
        let mut first = 0;
        while first < self.assets.len() {
            let cycle = self.project.loops.iter().find(|cycle| cycle.assets.start == first);
            let group = cycle.map_or(first..first + 1, |cycle| cycle.assets.clone());
            let hash = self.lineage_hash(group.clone());
            first = group.end;
            self.assets[group].iter_mut().for_each(|asset| asset.lineage_version.clone_from(&hash));
        }
    }

    /// Hashes the code versions of `group` with the lineage versions of its inputs. They are sorted
    /// first, so that their order in the configuration makes no difference.
    fn lineage_hash(&self, group: Range<AssetId>) -> String {
        let members = &self.assets[group.clone()];
        let own = members.iter().map(|asset| (&asset.spec.name, &asset.spec.version));
        let inputs = group.flat_map(|id| self.inputs(id)).map(|edge| &self.assets[edge.upstream]);
        let inherited = inputs.map(|input| (&input.spec.name, &input.lineage_version));
        let mut hasher = StableHasher::default();
        for (name, version) in own.chain(inherited).collect::<BTreeSet<_>>() {
            hasher.add(name).add(version);
        }
        hasher.finish_hex(8)
    }
}
