//! What a scan's findings mean, given the facts and the scan before.

use std::collections::HashMap;

use super::{Revision, Statuses};
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};
use crate::status::ScanFingerprint;

/// What the last scan that found a partition saw of it.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub fingerprint: ScanFingerprint,
    pub recorded_at: Revision,
}

pub type Sightings = HashMap<Partition, Sighting>;

#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    pub new: PartitionSet,
    pub changed: PartitionSet,
    pub vanished: PartitionSet,
    /// The fingerprints to record, and those to forget.
    pub seen: Vec<(Partition, ScanFingerprint)>,
    pub gone: Vec<Partition>,
}

impl Statuses {
    /// `began` is the revision at which the scan started to look, and `busy` what runs now. Of a
    /// scan that `omits_empty` partitions, only rows that it saw after their last build can vanish.
    pub fn findings(
        &self,
        asset: AssetId,
        found: &HashMap<Partition, ScanFingerprint>,
        omits_empty: bool,
        before: &Sightings,
        began: Revision,
        busy: &PartitionSet,
    ) -> Findings {
        let (state, is_source) = (self.of(asset), self.graph.asset(asset).spec.is_source());
        // What the scan saw of these may be out of date already, or half written.
        let is_settled = |partition: Partition| {
            let fact = self.fact(asset, partition);
            let last_sighting = before.get(&partition).map(|it| it.recorded_at);
            !busy.contains(partition)
                && [
                    fact.built,
                    fact.setbacks().failed,
                    fact.setbacks().wiped,
                    fact.setbacks().marked_stale,
                    last_sighting,
                ]
                .iter()
                .all(|at| *at <= Some(began))
        };
        let mut findings = Findings::default();
        for (&partition, &fingerprint) in found.iter().filter(|(it, _)| is_settled(**it)) {
            let (fact, earlier) = (self.fact(asset, partition), before.get(&partition));
            let differs = earlier.is_none_or(|it| it.fingerprint != fingerprint);
            let was_built_since = earlier.is_none_or(|it| fact.built > Some(it.recorded_at));
            // A mark begins and ends at one revision, and a run does not.
            let was_run_since = was_built_since && fact.began != fact.built;
            if fact.setbacks().failed.is_some() || fact.setbacks().interrupted {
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
            !omits_empty
                || before
                    .get(it)
                    .is_some_and(|seen| Some(seen.recorded_at) >= self.fact(asset, *it).built)
        };
        findings.vanished =
            state.built.partitions().filter(is_gone).filter(had_data).map(Into::into).collect();
        findings.gone = before.keys().copied().filter(is_gone).collect();
        findings
    }
}
