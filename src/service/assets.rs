//! What the configuration says of assets, and the workers that build them.

use std::sync::Arc;

use super::{Service, no_assets};
use crate::catalog::{AssetId, Catalog, Direction};
use crate::partition::clock;
use crate::schedule::Worker;
use crate::wire::{AssetDefinition, Result, WorkerStatus};

impl Service {
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(self.project.read(&no_assets).await?.mirror.graph().catalog.clone())
    }

    /// In dependency order. No pattern means every asset.
    pub async fn definitions(&self, patterns: &[String]) -> Result<Vec<AssetDefinition>> {
        let catalog = self.catalog().await?;
        Ok(catalog.choose_whole(patterns)?.into_iter().map(|id| define(&catalog, id)).collect())
    }

    pub async fn definition(&self, name: &str) -> Result<AssetDefinition> {
        let catalog = self.catalog().await?;
        Ok(define(&catalog, catalog.find(name)?))
    }

    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        let mirror = self.project.read(&no_assets).await?.mirror;
        let status = |worker: &Worker| WorkerStatus {
            id: worker.id,
            host: worker.host.clone(),
            pid: worker.pid,
            slots: worker.slots,
            running: mirror.runs.values().filter(|run| run.worker == worker.id).count() as u32,
            only_backfill: worker.only_backfill,
            started_at: clock::utc(worker.started_at / 1000),
        };
        Ok(mirror.workers.iter().map(status).collect())
    }
}

fn define(catalog: &Catalog, id: AssetId) -> AssetDefinition {
    let asset = &catalog.assets[id];
    let neighbours = |direction: Direction| {
        let ids: std::collections::BTreeSet<AssetId> =
            catalog.edges(id, direction).map(|edge| edge.towards(direction)).collect();
        ids.into_iter().map(|id| catalog.assets[id].name.clone()).collect()
    };
    AssetDefinition {
        asset: asset.name.clone(),
        description: asset.description.clone(),
        tags: asset.tags.clone(),
        partitions: asset.space.describe(),
        timezone: asset.time.as_ref().map(|time| time.zone_name().to_owned()),
        version: asset.version.clone(),
        source: asset.is_source(),
        upstream: neighbours(Direction::Up),
        downstream: neighbours(Direction::Down),
        params: asset.params.iter().map(|(name, param)| param.describe(name)).collect(),
    }
}
