//! Describes the assets as the configuration defines them, and the workers that build them.

use std::collections::BTreeSet;
use std::sync::Arc;

use infill_core::catalog::{AssetId, Catalog, Direction};
use infill_core::schedule::Worker;
use infill_core::time;
use infill_wire::{AssetDefinition, Result, WorkerStatus};

use super::Service;
use crate::mirror::no_assets;

impl Service {
    /// The assets and their dependencies, with the keys that are stored for them.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(self.project.read(&no_assets).await?.mirror.scheduler.graph().catalog.clone())
    }

    /// The assets that match `patterns`, in dependency order. No pattern means every asset.
    pub async fn definitions(&self, patterns: &[String]) -> Result<Vec<AssetDefinition>> {
        let catalog = self.catalog().await?;
        Ok(catalog
            .choose_whole_assets(patterns)?
            .into_iter()
            .map(|id| definition_of(&catalog, id))
            .collect())
    }

    pub async fn definition(&self, name: &str) -> Result<AssetDefinition> {
        let catalog = self.catalog().await?;
        Ok(definition_of(&catalog, catalog.find(name)?))
    }

    /// The workers that hold a lease.
    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        let mirror = self.project.read(&no_assets).await?.mirror;
        let status = |worker: &Worker| WorkerStatus {
            id: worker.id,
            host: worker.host.clone(),
            pid: worker.pid,
            slots: worker.slots,
            running: mirror
                .scheduler
                .runs
                .values()
                .filter(|run| run.worker == Some(worker.id))
                .count() as u32,
            only_backfill: worker.only_backfill,
            started_at: time::format_utc(worker.started_at.seconds()),
        };
        Ok(mirror.scheduler.workers.iter().map(status).collect())
    }
}

fn definition_of(catalog: &Catalog, id: AssetId) -> AssetDefinition {
    let asset = &catalog.assets[id];
    let neighbours = |direction: Direction| {
        let ids: BTreeSet<AssetId> =
            catalog.edges(id, direction).map(|edge| edge.towards(direction)).collect();
        ids.into_iter().map(|id| catalog.assets[id].spec.name.clone()).collect()
    };
    AssetDefinition {
        asset: asset.spec.name.clone(),
        description: asset.spec.description.clone(),
        tags: asset.spec.tags.clone(),
        partitions: asset.space.describe(),
        timezone: asset.spec.time.as_ref().map(|time| time.zone_name().to_owned()),
        version: asset.spec.version.clone(),
        source: asset.spec.is_source(),
        upstream: neighbours(Direction::Up),
        downstream: neighbours(Direction::Down),
        params: asset.spec.params.iter().map(|(name, param)| param.describe(name)).collect(),
        was: asset.spec.was.clone(),
        final_after_seconds: asset.spec.final_after.map(|after| after.as_secs()),
        keep_seconds: asset.spec.time.as_ref().and_then(|time| Some(time.keep_seconds? as u64)),
        calendar: asset
            .spec
            .time
            .as_ref()
            .and_then(|time| Some(time.calendar_name.as_ref()?.to_string())),
        axes: asset.space.named_axes().to_vec(),
    }
}
