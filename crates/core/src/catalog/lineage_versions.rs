//! The hash by which two processes tell whether they agree on the code of an asset and of
//! everything upstream of it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{AssetId, AssetSpec, Catalog};
use crate::text::StableHasher;

impl Catalog {
    /// The lineage version of each asset, if each had the name and version that `identify` gives.
    ///
    /// It goes in dependency order, so that an input's is known before its readers need it. The
    /// assets of a loop have no such order, and share one hash.
    pub fn hash_lineages<'a>(
        &'a self,
        identify: impl Fn(&'a AssetSpec) -> (&'a str, String),
    ) -> Vec<String> {
        let identities: Vec<_> = self.assets.iter().map(|asset| identify(&asset.spec)).collect();
        let mut lineages = vec![String::new(); self.assets.len()];
        let mut first = 0;
        while first < self.assets.len() {
            let cycle = self.project.loops.iter().find(|cycle| cycle.assets.start == first);
            let group = cycle.map_or(first..first + 1, |cycle| cycle.assets.clone());
            let hash = self.lineage_hash(group.clone(), &identities, &lineages);
            first = group.end;
            lineages[group].fill(hash);
        }
        lineages
    }

    /// Hashes the code versions of `group` with the lineage versions of its inputs. They are sorted
    /// first, so that their order in the configuration makes no difference.
    fn lineage_hash(
        &self,
        group: Range<AssetId>,
        identities: &[(&str, String)],
        lineages: &[String],
    ) -> String {
        let own = identities[group.clone()].iter().map(|(name, version)| (*name, version));
        let inputs = group.flat_map(|id| self.inputs(id)).map(|edge| edge.upstream);
        let inherited = inputs.map(|input| (identities[input].0, &lineages[input]));
        let mut hasher = StableHasher::default();
        for (name, version) in own.chain(inherited).collect::<BTreeSet<_>>() {
            hasher.add(name).add(version);
        }
        hasher.finish_hex(8)
    }
}
