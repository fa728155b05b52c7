//! Records what has happened to partitions without a run: marks, acceptances and what scans found.

use infill_wire::words;

use super::{Actor, RecordedMark, SchedulerState};
use crate::catalog::AssetSets;
use crate::status::{AssetScan, Marking, ScanMark};

impl SchedulerState {
    /// Records a mark, and logs it in the audit trail with `action` and `detail`.
    pub fn mark(
        &mut self,
        marked: AssetSets,
        marking: Marking,
        by: &Actor,
        action: &'static str,
        detail: String,
    ) {
        if marking.kind.needs_definition() {
            for asset in marked.assets() {
                self.store_definition(asset);
            }
        }
        self.log_event(by, action, None, detail);
        self.changes.facts.extend(self.statuses.record_mark(&marked, &marking, self.revision));
        let revision = self.revision;
        self.changes.marks.push(RecordedMark { revision, marking, partitions: marked });
    }

    /// Records what one scan has found of several assets.
    pub fn record_scan(&mut self, scans: &[AssetScan], by: &Actor) {
        let older_readers = self.statuses.older_readers(scans);
        for ScanMark { partitions, marking, description } in ScanMark::all(scans, &older_readers) {
            let count = words::count(partitions.len(), "partition");
            let detail =
                format!("found {count} of {} {description}", self.graph().list_names(&partitions));
            self.mark(partitions, marking, by, "scan", detail);
        }
    }

    /// A copy of the statuses, on which marks can be tried out. It must never be saved.
    pub fn scratch_copy(&self) -> Self {
        Self {
            revision: self.revision,
            statuses: self.statuses.clone(),
            ..Self::new(self.graph().clone())
        }
    }
}
