//! Turns what one scan found of several assets into marks, in the order in which they must be made.
//!
//! Partitions that one mark covers are no change to each other, so news in both an input and its
//! reader normally leaves the reader materialized. If the reader's files are the older, it cannot
//! have been made from the input's. It is then marked first, and so the input's mark outdates it.

use infill_wire::Mark;

use super::{FoundData, MarkKind, Marking, ScanFindings, Statuses};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::{Partition, PartitionSet};

/// One asset's share of a scan.
pub struct AssetScan<'a> {
    pub asset: AssetId,
    pub found: &'a FoundData,
    pub findings: &'a ScanFindings,
    /// Whether the asset has never been scanned in this way before.
    pub is_first_scan: bool,
}

/// One mark that a scan makes.
pub struct ScanMark {
    pub partitions: AssetSets,
    pub marking: Marking,
    /// Ends the audit trail's sentence "found 3 partitions of orders ...".
    pub description: &'static str,
}

/// New or changed partitions whose files are older than those of a new or changed input.
pub struct OlderReaders {
    pub asset: AssetId,
    pub input: AssetId,
    pub partitions: PartitionSet,
    /// A first scan found one of the two. Copying a folder scrambles its times, so this is then only
    /// worth a warning.
    pub is_doubtful: bool,
}

impl AssetScan<'_> {
    fn news(&self) -> PartitionSet {
        self.findings.new.union(&self.findings.changed)
    }

    /// What a first scan finds was there all along, so it does not make its dependants stale.
    fn adopted(&self) -> PartitionSet {
        if self.is_first_scan { self.findings.unheard_of.clone() } else { PartitionSet::default() }
    }

    fn vouched_news(&self) -> PartitionSet {
        self.news().difference(&self.findings.unvouched).difference(&self.adopted())
    }
}

impl Statuses {
    /// Compares the times of the news in each scanned asset with those of the news in its inputs.
    pub fn older_readers(&self, scans: &[AssetScan]) -> Vec<OlderReaders> {
        let mut found = Vec::new();
        for reader in scans.iter().filter(|scan| !scan.found.written_at.is_empty()) {
            // An asset that reads its own past is often rewritten in any order by one job.
            let edges = self.graph.catalog.staling_inputs(reader.asset);
            for edge in edges.filter(|edge| edge.upstream != reader.asset) {
                let Some(input) = scans.iter().find(|scan| scan.asset == edge.upstream) else {
                    continue;
                };
                let (input_news, input_adopted) = (input.news(), input.adopted());
                let reader_adopted = reader.adopted();
                let (mut certain, mut doubtful) = <(PartitionSet, PartitionSet)>::default();
                for partition in
                    self.graph.readers_among(edge, &reader.news(), &input_news).partitions()
                {
                    let written_at = reader.found.written_at.get(&partition);
                    let inputs = self.graph.upstream_of(edge, &partition.into());
                    let is_newer =
                        |other: &Partition| input.found.written_at.get(other) > written_at;
                    for newer in inputs.intersection(&input_news).partitions().filter(is_newer) {
                        if reader_adopted.contains(partition) || input_adopted.contains(newer) {
                            doubtful.insert(partition.into());
                        } else {
                            certain.insert(partition.into());
                        }
                    }
                }
                for (partitions, is_doubtful) in [(certain, false), (doubtful, true)] {
                    if !partitions.is_empty() {
                        let (asset, input) = (reader.asset, input.asset);
                        found.push(OlderReaders { asset, input, partitions, is_doubtful });
                    }
                }
            }
        }
        found
    }
}

impl ScanMark {
    /// The marks that record `scans`, in order. `older` is what [`Statuses::older_readers`] found.
    pub fn all(scans: &[AssetScan], older: &[OlderReaders]) -> Vec<Self> {
        let gather = |pick: &dyn Fn(&AssetScan) -> PartitionSet| -> AssetSets {
            scans.iter().map(|scan| (scan.asset, pick(scan))).collect()
        };
        let finding = |pick: fn(&ScanFindings) -> &PartitionSet, kind, description| Self {
            partitions: gather(&|scan| pick(scan.findings).clone()),
            marking: Marking::of(kind),
            description,
        };
        let vouching = |partitions, keep_downstream, description| Self {
            partitions,
            marking: Marking::plain(Mark::Materialized, keep_downstream),
            description,
        };
        let news = gather(&|scan| scan.vouched_news());
        let certain = older.iter().filter(|older| !older.is_doubtful);
        let older: AssetSets =
            certain.map(|older| (older.asset, older.partitions.clone())).collect();
        let older = older.intersection(&news);

        let mut marks = vec![
            finding(|found| &found.vanished, MarkKind::Vanished, "gone"),
            finding(|found| &found.returned, MarkKind::Returned, "back, unchanged"),
            finding(|found| &found.found_empty, MarkKind::FoundEmpty, "to be empty"),
            finding(|found| &found.found_data, MarkKind::FoundData, "written after their runs"),
        ];
        // An older reader may itself be the newer input of another, so the furthest downstream go first.
        marks.extend(older.assets().into_iter().rev().map(|asset| {
            let partitions = AssetSets::one(asset, older.get(asset).clone());
            vouching(partitions, false, "new or changed, but older than an input")
        }));
        marks.extend([
            finding(|found| &found.unvouched, MarkKind::Changed, "changed"),
            vouching(news.difference(&older), false, "new or changed"),
            vouching(gather(&|scan| scan.adopted()), true, "there already"),
        ]);
        marks.retain(|mark| !mark.partitions.is_empty());
        marks
    }
}
