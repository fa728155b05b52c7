//! The hash by which two processes tell whether they agree on an asset's code and on all its inputs'.

use super::Catalog;
use crate::text::Fingerprint;

impl Catalog {
    /// In dependency order, with the assets of a loop taken together.
    pub(super) fn hash_lineages(&mut self) {
        let mut first = 0;
        while first < self.assets.len() {
            let cycle = self.project.loops.iter().find(|it| it.assets.start == first);
            let group = cycle.map_or(first..first + 1, |it| it.assets.clone());
            let own =
                group.clone().map(|id| (&self.assets[id].spec.name, &self.assets[id].spec.version));
            let inputs = group
                .clone()
                .flat_map(|id| self.inputs(id))
                .map(|edge| &self.assets[edge.upstream]);
            let parts: std::collections::BTreeSet<_> =
                own.chain(inputs.map(|it| (&it.spec.name, &it.lineage_version))).collect();
            let mut hash = Fingerprint::default();
            for (name, version) in parts {
                hash.add(name).add(version);
            }
            let hash = hash.hex(8);
            first = group.end;
            self.assets[group].iter_mut().for_each(|asset| asset.lineage_version.clone_from(&hash));
        }
    }
}
