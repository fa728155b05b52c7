//! Keeps track of the assets whose latest scan failed, since nothing then checks that their
//! statuses are still true.

use infill_wire::{Error, Result, ScanFailure};

use super::Service;
use crate::mirror::no_assets;

/// An asset's name, and why its scan failed.
pub(super) type FailedScan = (String, Error);

impl Service {
    /// The assets that have a `scan`, and whose latest one failed.
    pub async fn scan_failures(&self) -> Result<Vec<ScanFailure>> {
        let mut locked = self.project.read(&no_assets).await?;
        let mut failures = locked.tx.scan_failures().await?;
        let catalog = &locked.mirror.scheduler.graph().catalog;
        failures.retain(|failure| {
            catalog.id_of(&failure.asset).is_some_and(|id| catalog.assets[id].spec.scan.is_some())
        });
        Ok(failures)
    }

    pub(super) fn describe_failure(&self, (asset, error): &FailedScan) -> ScanFailure {
        let error = self.secrets().mask(&error.message).into_owned();
        ScanFailure { asset: asset.clone(), error, since: None }
    }

    /// Stores the failures, and forgets those of the assets that `succeeded`. It writes only if
    /// something differs, because a scan may be repeated every few seconds.
    pub(super) async fn note_scan_outcomes(
        &self,
        succeeded: &[&str],
        failed: &[FailedScan],
    ) -> Result<()> {
        let stored = self.store().read().await?.scan_failures().await?;
        let mut new: Vec<ScanFailure> =
            failed.iter().map(|failed| self.describe_failure(failed)).collect();
        new.retain(|new| {
            !stored.iter().any(|old| old.asset == new.asset && old.error == new.error)
        });
        let cleared: Vec<&ScanFailure> =
            stored.iter().filter(|old| succeeded.contains(&old.asset.as_str())).collect();
        if new.is_empty() && cleared.is_empty() {
            return Ok(());
        }
        let mut locked = self.project.write(&no_assets).await?;
        for failure in &new {
            locked.tx.save_scan_failure(failure, locked.mirror.scheduler.clock).await?;
        }
        for failure in cleared {
            locked.tx.clear_scan_failure(&failure.asset).await?;
        }
        // Open pages hear of a write only if the revision moves.
        locked.mirror.scheduler.next_revision();
        self.project.commit(locked).await.map(drop)
    }
}
