//! Decides what a scan's findings mean, given the facts and what earlier scans saw.
//!
//! A scan gives a fingerprint for each partition that is there. The caller records the findings as
//! marks, so statuses keep one set of rules.
//!
//! | Finding | When | Recorded as |
//! |---|---|---|
//! | new | It is there, but infill has it as missing | materialized |
//! | changed | Its fingerprint differs, and no run explains that | materialized, and so a change |
//! | vanished | It is not there, but infill has it as built | missing |
//!
//! A scan must never turn a partition green by mistake. So it vouches for none that is running,
//! failed or interrupted, nor for one to which anything happened while it looked.

use std::collections::HashMap;

use super::{Fact, Revision, ScanFingerprint, Statuses};
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};

/// What the last scan that found a partition saw of it.
#[derive(Clone, Copy, Debug)]
pub struct ScanRecord {
    pub fingerprint: ScanFingerprint,
    pub recorded_at: Revision,
}

/// What earlier scans saw of one asset's partitions.
pub type ScanRecords = HashMap<Partition, ScanRecord>;

/// How a scan of one asset differs from what infill knew.
#[derive(Debug, Default, PartialEq)]
pub struct ScanFindings {
    pub new: PartitionSet,
    pub changed: PartitionSet,
    pub vanished: PartitionSet,
    /// The fingerprints to store for the next scan to compare with.
    pub fingerprints_to_store: Vec<(Partition, ScanFingerprint)>,
    /// The partitions whose stored fingerprints are to be deleted.
    pub fingerprints_to_delete: Vec<Partition>,
}

impl Statuses {
    /// Compares the fingerprints that a scan has `found` with the facts and with `earlier` scans.
    ///
    /// `scan_began` is the revision at which the scan started to look, and `running` is what runs
    /// now. A scan that `omits_empty` cannot tell a partition with no rows from one that is gone,
    /// so there a partition vanishes only if a scan has seen it since its last build.
    pub fn scan_findings(
        &self,
        asset: AssetId,
        found: &HashMap<Partition, ScanFingerprint>,
        omits_empty: bool,
        earlier: &ScanRecords,
        scan_began: Revision,
        running: &PartitionSet,
    ) -> ScanFindings {
        let comparison = Comparison { statuses: self, asset, earlier, scan_began, running };
        let mut findings = ScanFindings::default();
        for (&partition, &fingerprint) in found {
            if comparison.was_undisturbed(partition) {
                comparison.judge_found(partition, fingerprint, &mut findings);
            }
        }
        let is_gone = |partition: &Partition| {
            !found.contains_key(partition) && comparison.was_undisturbed(*partition)
        };
        let had_data =
            |partition: &Partition| !omits_empty || comparison.was_seen_since_build(*partition);
        let built = self.of(asset).built.partitions();
        findings.vanished = built.filter(is_gone).filter(had_data).map(Into::into).collect();
        findings.fingerprints_to_delete = earlier.keys().copied().filter(is_gone).collect();
        findings
    }
}

/// What one scan of one asset is compared with.
struct Comparison<'a> {
    statuses: &'a Statuses,
    asset: AssetId,
    earlier: &'a ScanRecords,
    scan_began: Revision,
    running: &'a PartitionSet,
}

impl Comparison<'_> {
    fn fact(&self, partition: Partition) -> Fact {
        self.statuses.fact(self.asset, partition)
    }

    /// Whether the partition is not running, and nothing was recorded of it since the scan began.
    /// Otherwise what the scan saw may be half written, or out of date already.
    fn was_undisturbed(&self, partition: Partition) -> bool {
        let fact = self.fact(partition);
        let setbacks = fact.setbacks();
        let last_scanned = self.earlier.get(&partition).map(|record| record.recorded_at);
        let events =
            [fact.built, setbacks.failed, setbacks.wiped, setbacks.marked_stale, last_scanned];
        !self.running.contains(partition)
            && events.iter().all(|event| *event <= Some(self.scan_began))
    }

    fn was_seen_since_build(&self, partition: Partition) -> bool {
        let record = self.earlier.get(&partition);
        record.is_some_and(|record| Some(record.recorded_at) >= self.fact(partition).built)
    }

    /// Adds to `findings` what follows from the partition being there with this fingerprint.
    fn judge_found(
        &self,
        partition: Partition,
        fingerprint: ScanFingerprint,
        findings: &mut ScanFindings,
    ) {
        let fact = self.fact(partition);
        if fact.setbacks().failed.is_some() || fact.setbacks().interrupted {
            return;
        }
        let earlier = self.earlier.get(&partition);
        let differs = earlier.is_none_or(|record| record.fingerprint != fingerprint);
        let was_built_since = earlier.is_none_or(|record| fact.built > Some(record.recorded_at));
        // The first fingerprint after a run is taken for that run's work. A run can be told from a
        // mark because a mark begins and ends at one revision.
        let was_run_since = was_built_since && fact.began != fact.built;

        if !self.statuses.of(self.asset).built.contains(partition) {
            // Data that someone has marked missing stays so while its fingerprint is the same.
            if differs {
                findings.new.insert(partition.into());
            }
        } else if differs
            && earlier.is_some()
            && !was_run_since
            && self.may_record_change(partition)
        {
            findings.changed.insert(partition.into());
        }
        if differs || was_built_since {
            findings.fingerprints_to_store.push((partition, fingerprint));
        }
    }

    /// A change is recorded as a mark as materialized, which clears staleness. A scan may do that
    /// to a source, but not to a partition that infill has to rebuild.
    fn may_record_change(&self, partition: Partition) -> bool {
        self.statuses.graph.asset(self.asset).spec.is_source()
            || !self.statuses.of(self.asset).stale.contains(partition)
    }
}
