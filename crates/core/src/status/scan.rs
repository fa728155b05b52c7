//! Decides what a scan's findings mean, given the facts and what was seen before.
//!
//! A scan gives a fingerprint for each partition that is there. `scan_marks` turns the findings into
//! marks, so statuses keep one set of rules.
//!
//! | Finding | When |
//! |---|---|
//! | new | It is there, but infill has it as missing or empty |
//! | changed | Its fingerprint differs, and no run explains that |
//! | vanished | It is not there, but infill has it as built with data |
//! | returned | It had vanished, and is back with the fingerprint that it had |
//!
//! A scan must never turn a partition green by mistake. So it vouches for none that is running,
//! failed, interrupted or stale, nor for one to which anything happened while it looked.

use std::collections::HashMap;

use super::{Fact, Revision, ScanFingerprint, Statuses};
use crate::catalog::AssetId;
use crate::partition::{Partition, PartitionSet};

/// What was last seen of a partition, by a scan or at the end of a run.
#[derive(Clone, Copy, Debug)]
pub struct ScanRecord {
    pub fingerprint: ScanFingerprint,
    pub recorded_at: Revision,
}

/// What has been seen of one asset's partitions.
pub type ScanRecords = HashMap<Partition, ScanRecord>;

/// What a scan found of one asset's data.
#[derive(Default)]
pub struct FoundData {
    /// Has an entry for each partition that is there.
    pub fingerprints: HashMap<Partition, ScanFingerprint>,
    /// When each of those was last written, in nanoseconds since 1970. Only files have such a time.
    pub written_at: HashMap<Partition, i64>,
    /// This scan cannot tell a partition that was built with no rows from one that is gone.
    pub omits_empty_partitions: bool,
    /// The partitions that were looked at, if not all were. Nothing is concluded about the others.
    pub within: Option<PartitionSet>,
}

impl FoundData {
    pub fn was_looked_at(&self, partition: Partition) -> bool {
        self.within.as_ref().is_none_or(|within| within.contains(partition))
    }
}

/// How a scan of one asset differs from what infill knew.
#[derive(Debug, Default, PartialEq)]
pub struct ScanFindings {
    pub new: PartitionSet,
    pub changed: PartitionSet,
    pub vanished: PartitionSet,
    pub returned: PartitionSet,
    /// The new and changed partitions that the scan may not vouch for. They are a change to their
    /// dependants, and otherwise stay as they were.
    pub unvouched: PartitionSet,
    /// The new partitions of which nothing was known. A first scan takes these to have been there
    /// all along.
    pub unheard_of: PartitionSet,
    /// Their runs left nothing at the path, which the data of other partitions now shows to be right.
    pub found_empty: PartitionSet,
    /// Their runs seemed to leave nothing at the path, but their data is there now.
    pub found_data: PartitionSet,
    /// The fingerprints to store for the next scan to compare with.
    pub fingerprints_to_store: Vec<(Partition, ScanFingerprint)>,
    /// The partitions whose stored fingerprints are to be deleted.
    pub fingerprints_to_delete: Vec<Partition>,
}

impl Statuses {
    /// Compares what a scan has `found` with the facts and with `earlier` fingerprints.
    ///
    /// `scan_began` is the revision at which the scan started to look, and `running` is what runs
    /// now.
    pub fn scan_findings(
        &self,
        asset: AssetId,
        found: &FoundData,
        earlier: &ScanRecords,
        scan_began: Revision,
        running: &PartitionSet,
    ) -> ScanFindings {
        let comparison = Comparison { statuses: self, asset, found, earlier, scan_began, running };
        let mut findings = ScanFindings::default();
        for (&partition, &fingerprint) in &found.fingerprints {
            if comparison.was_undisturbed(partition) {
                comparison.judge_found(partition, fingerprint, &mut findings);
            }
        }
        let is_absent = |partition: &Partition| {
            !found.fingerprints.contains_key(partition) && comparison.was_undisturbed(*partition)
        };
        for partition in self.of(asset).built.partitions().filter(is_absent) {
            comparison.judge_absent(partition, &mut findings);
        }
        // The fingerprint of what has vanished or ceased to exist is kept, by which to know it if it comes back.
        let may_return = |partition: &Partition| {
            !self.graph.asset(asset).space.exists(*partition, self.graph.now)
                || findings.vanished.contains(*partition)
                || self.of(asset).vanished.contains(*partition)
        };
        let forgotten = earlier.keys().copied().filter(is_absent).filter(|gone| !may_return(gone));
        findings.fingerprints_to_delete = forgotten.collect();
        findings
    }
}

/// What one scan of one asset is compared with.
struct Comparison<'a> {
    statuses: &'a Statuses,
    asset: AssetId,
    found: &'a FoundData,
    earlier: &'a ScanRecords,
    scan_began: Revision,
    running: &'a PartitionSet,
}

impl Comparison<'_> {
    fn fact(&self, partition: Partition) -> Fact {
        self.statuses.fact(self.asset, partition)
    }

    /// Whether the partition was looked at, is not running, and has had nothing recorded since the
    /// scan began. Otherwise what the scan saw may be half written, or out of date already.
    fn was_undisturbed(&self, partition: Partition) -> bool {
        let fact = self.fact(partition);
        let setbacks = fact.setbacks();
        let last_seen = self.earlier.get(&partition).map(|record| record.recorded_at);
        let events =
            [fact.built, setbacks.failed, setbacks.wiped, setbacks.marked_stale, last_seen];
        self.found.was_looked_at(partition)
            && !self.running.contains(partition)
            && events.iter().all(|event| *event <= Some(self.scan_began))
    }

    fn was_seen_since_build(&self, partition: Partition, fact: &Fact) -> bool {
        self.earlier.get(&partition).is_some_and(|record| Some(record.recorded_at) >= fact.built)
    }

    /// Adds to `findings` what follows from a built partition not being there.
    fn judge_absent(&self, partition: Partition, findings: &mut ScanFindings) {
        let fact = self.fact(partition);
        if fact.is_empty() {
            return;
        }
        if fact.setbacks().doubts.left_nothing && !self.found.fingerprints.is_empty() {
            findings.found_empty.insert(partition.into());
        } else if !self.found.omits_empty_partitions || self.was_seen_since_build(partition, &fact)
        {
            findings.vanished.insert(partition.into());
        }
    }

    /// Adds to `findings` what follows from the partition being there with this fingerprint.
    fn judge_found(
        &self,
        partition: Partition,
        fingerprint: ScanFingerprint,
        findings: &mut ScanFindings,
    ) {
        let fact = self.fact(partition);
        if fact.setbacks().failed.is_some() {
            return;
        }
        let earlier = self.earlier.get(&partition);
        let differs = earlier.is_none_or(|record| record.fingerprint != fingerprint);
        let was_seen_since_build = self.was_seen_since_build(partition, &fact);
        // Where a run's end took no fingerprint, the first one after it is taken for that run's work.
        // A run can be told from a mark because a mark begins and ends at one revision.
        let is_work_of_run = !was_seen_since_build && fact.began != fact.built;

        let mut finding = None;
        if fact.vanished().is_some() {
            let is_same = !differs && was_seen_since_build;
            finding = Some(if is_same { &mut findings.returned } else { &mut findings.new });
        } else if !fact.has_data() || fact.is_empty() {
            if fact.setbacks().interrupted.is_some() && !fact.has_data() {
                return;
            }
            // What someone has marked missing or empty stays so while its fingerprint is the same.
            finding = differs.then_some(&mut findings.new);
        } else if fact.setbacks().doubts.left_nothing {
            finding = Some(&mut findings.found_data);
        } else if differs && earlier.is_some() && !is_work_of_run {
            finding = Some(&mut findings.changed);
        }
        let is_finding = finding.map(|set| set.insert(partition.into())).is_some();

        let is_news = findings.new.contains(partition) || findings.changed.contains(partition);
        if is_news && !self.may_vouch_for(partition, &fact) {
            findings.unvouched.insert(partition.into());
        } else if is_news && !fact.has_data() && fact.vanished().is_none() {
            findings.unheard_of.insert(partition.into());
        }
        if is_finding || differs || !was_seen_since_build {
            findings.fingerprints_to_store.push((partition, fingerprint));
        }
    }

    /// Vouching is a mark as materialized, which clears staleness. A scan may do that to a source,
    /// but not to a partition that infill has to rebuild, or may have had to before it vanished.
    fn may_vouch_for(&self, partition: Partition, fact: &Fact) -> bool {
        self.statuses.graph.asset(self.asset).spec.is_source()
            || !(fact.vanished().is_some()
                || self.statuses.of(self.asset).stale.contains(partition))
    }
}
