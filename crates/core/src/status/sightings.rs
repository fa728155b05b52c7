//! What a scan's findings mean, given the facts and the scan before.

use std::collections::HashMap;

use super::{Revision, Statuses};
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};

/// A partition's fingerprint, and when it was recorded.
pub type Sightings = HashMap<Partition, (i64, Revision)>;

#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    pub new: PartitionSet,
    pub changed: PartitionSet,
    pub vanished: PartitionSet,
    /// The fingerprints to record, and those to forget.
    pub seen: Vec<(Partition, i64)>,
    pub gone: Vec<Partition>,
}

impl Statuses {
    /// `began` is the revision at which the scan started to look, and `busy` what runs now. Of a
    /// scan that `omits_empty` partitions, only rows that it saw after their last build can vanish.
    pub fn findings(
        &self,
        asset: AssetId,
        found: &HashMap<Partition, i64>,
        omits_empty: bool,
        before: &Sightings,
        began: Revision,
        busy: &PartitionSet,
    ) -> Findings {
        let (state, is_source) = (self.of(asset), self.graph.asset(asset).spec.is_source());
        // What the scan saw of these may be out of date already, or half written.
        let is_settled = |partition: Partition| {
            let fact = self.fact(asset, partition);
            let last_sighting = before.get(&partition).map_or(0, |it| it.1);
            !busy.contains(partition)
                && [
                    fact.built,
                    fact.setbacks.failed,
                    fact.setbacks.wiped,
                    fact.setbacks.marked_stale,
                    last_sighting,
                ]
                .iter()
                .all(|at| *at <= began)
        };
        let mut findings = Findings::default();
        for (&partition, &fingerprint) in found.iter().filter(|(it, _)| is_settled(**it)) {
            let (fact, earlier) = (self.fact(asset, partition), before.get(&partition));
            let differs = earlier.is_none_or(|it| it.0 != fingerprint);
            let was_built_since = earlier.is_none_or(|it| fact.built > it.1);
            // A mark begins and ends at one revision, and a run does not.
            let was_run_since = was_built_since && fact.began != fact.built;
            if fact.setbacks.failed > 0 || fact.setbacks.interrupted {
                continue;
            } else if !state.built.contains(partition) {
                // The same data that someone has marked missing stays so.
                if differs {
                    findings.new.insert(partition.into());
                }
            } else if differs
                && earlier.is_some()
                && !was_run_since
                && (is_source || !state.stale.contains(partition))
            {
                findings.changed.insert(partition.into());
            }
            if differs || was_built_since {
                findings.seen.push((partition, fingerprint));
            }
        }
        let is_gone =
            |partition: &Partition| !found.contains_key(partition) && is_settled(*partition);
        let had_data = |it: &Partition| {
            !omits_empty || before.get(it).is_some_and(|seen| seen.1 >= self.fact(asset, *it).built)
        };
        findings.vanished =
            state.built.partitions().filter(is_gone).filter(had_data).map(Into::into).collect();
        findings.gone = before.keys().copied().filter(is_gone).collect();
        findings
    }
}
