//! What happens to scanned files behind infill's back, and the scan that then looks at them.

use std::rc::Rc;

use infill_wire::Status;

use super::LivingProject;
use super::steps::FileEvent;
use super::warehouse::Rows;
use crate::catalog::AssetId;
use crate::catalog::testing::Cell;
use crate::partition::PartitionSet;
use crate::schedule::ENGINE;
use crate::status::{AssetScan, FoundData, ScanFindings, ScanFingerprint, ScanRecord};

impl LivingProject {
    pub(super) fn change_files(&mut self, event: FileEvent, mut cells: Vec<Cell>) {
        // A scan says nothing of a partition whose last attempt did not finish.
        cells.retain(|cell| {
            self.shape(*cell).is_scanned
                && self.status(*cell) != Status::Failed
                && self.warehouse.rows(self.layout.locations[cell]) != Rows::HalfWritten
        });
        match event {
            FileEvent::MoveAway => self.move_away(&cells),
            FileEvent::MoveBack => self.move_back(&cells),
            FileEvent::Flicker => {
                let before = self.statuses_by_location();
                cells.retain(|cell| self.file_time(*cell).is_some());
                self.move_away(&cells);
                self.scan();
                self.move_back(&cells);
                self.scan();
                self.check_statuses_are_as(&before);
            }
            FileEvent::Overwrite { readers_first } => self.overwrite(&cells, readers_first),
        }
        self.scan();
    }

    fn move_away(&mut self, cells: &[Cell]) {
        for cell in cells {
            if self.file_time(*cell).is_some() {
                let moved = self.warehouse.data.remove_entry(&self.layout.locations[cell]);
                self.warehouse.set_aside.extend(moved);
            }
        }
    }

    fn move_back(&mut self, cells: &[Cell]) {
        for cell in cells {
            let moved = self.warehouse.set_aside.remove_entry(&self.layout.locations[cell]);
            self.warehouse.data.extend(moved);
        }
    }

    /// The job runs today's code on what is there. Where infill has a partition as stale or as vanished,
    /// a new file proves nothing of the kind, so there today's code only patches the rows.
    fn overwrite(&mut self, cells: &[Cell], readers_first: bool) {
        let mut by_asset: Vec<&[Cell]> =
            cells.chunk_by(|one, other| one.asset == other.asset).collect();
        let mut vouched = Vec::new();
        if readers_first {
            by_asset.reverse();
        }
        for cell in by_asset
            .into_iter()
            .flat_map(|cells| self.layout.in_order_of_reading(cells))
            .collect::<Vec<_>>()
        {
            let location = self.layout.locations[&cell];
            let stale =
                self.warehouse.data.get(&location).filter(|_| self.status(cell) == Status::Stale);
            let origin = match stale.or(self.warehouse.set_aside.get(&location)) {
                Some(patched) => patched.origin.clone().map(|mut origin| {
                    if origin.code != self.graph().asset(cell.asset).spec.version {
                        origin.code = "old code, patched by newer code".to_owned();
                    }
                    origin
                }),
                None if self.shape(cell).is_source => None,
                None => {
                    vouched.push(location);
                    Some(self.origin(cell, self.warehouse.snapshot()))
                }
            };
            self.warehouse.write(location, self.warehouse.novel_rows(), origin);
        }
        // Nothing records in which order one scan's news were written, unless one is declared to read
        // the other. So the job is taken to have got the order right for dependencies yet to come.
        let written: Vec<_> = cells.iter().map(|cell| self.layout.locations[cell]).collect();
        let rows: Vec<_> =
            written.iter().map(|location| (*location, self.warehouse.rows(*location))).collect();
        for reader in &vouched {
            let origin = self.warehouse.data.get_mut(reader).unwrap().origin.as_mut().unwrap();
            let inputs = &self.layout.possible_inputs[reader];
            Rc::make_mut(&mut origin.saw)
                .extend(rows.iter().copied().filter(|(other, _)| !inputs.contains(other)));
        }
    }

    /// Scans every asset that has a scan, and records the findings together.
    pub(super) fn scan(&mut self) {
        let graph = self.graph().clone();
        let scanned = self.assets.iter().filter(|asset| asset.is_scanned);
        let looks: Vec<_> =
            scanned.map(|asset| self.look_at(graph.catalog.find(&asset.name).unwrap())).collect();
        let scans: Vec<AssetScan> = looks
            .iter()
            .map(|(asset, found, findings)| AssetScan {
                asset: *asset,
                found,
                findings,
                is_first_scan: false,
            })
            .collect();
        self.scheduler.record_scan(&scans, ENGINE);
        let recorded_at = self.scheduler.next_revision();
        for AssetScan { asset, findings, .. } in scans {
            for (partition, fingerprint) in &findings.fingerprints_to_store {
                let record = ScanRecord { fingerprint: *fingerprint, recorded_at };
                self.store.set_sighting(graph.asset(asset), *partition, Some(record));
            }
            for partition in &findings.fingerprints_to_delete {
                self.store.set_sighting(graph.asset(asset), *partition, None);
            }
        }
    }

    fn look_at(&self, asset: AssetId) -> (AssetId, FoundData, ScanFindings) {
        let mut found = FoundData::default();
        for partition in self.graph().all_partitions(asset).partitions() {
            if let Some(time) = self.file_time(Cell { asset, partition }) {
                found.fingerprints.insert(partition, ScanFingerprint(time));
                found.written_at.insert(partition, time);
            }
        }
        let (earlier, began) =
            (self.store.sightings(self.graph().asset(asset)), self.scheduler.revision);
        let nothing_runs = PartitionSet::default();
        let findings =
            self.scheduler.statuses.scan_findings(asset, &found, &earlier, began, &nothing_runs);
        (asset, found, findings)
    }
}
