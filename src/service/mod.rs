//! The use cases. The command line and the dashboard are thin doors onto these, so they cannot disagree.

mod access;
mod assets;
pub mod audit;
mod backfills;
mod control;
mod launch;
mod logs;
mod marks;
#[cfg(feature = "ssr")]
pub mod metrics;
mod partitions;
mod scans;
mod upkeep;
mod why;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

#[cfg(feature = "ssr")]
pub use self::access::{SESSION_LIFE, TOKEN_PREFIX};
pub use self::partitions::Listing;
use crate::catalog::{AssetId, Config};
use crate::engine::{self, Mirror, Order, Project, WorkerOptions};
use crate::schedule::Board;
use crate::store::Store;
use crate::wire::{Backfill, Result};

#[derive(Clone)]
pub struct Service {
    project: Arc<Project>,
}

impl Service {
    /// `store` overrides the configuration's, and `pinned_now` the clock that partitions go by.
    pub async fn open(config: &Path, store: Option<&str>, pinned_now: Option<i64>) -> Result<Self> {
        Ok(Self { project: Project::open(config, store, pinned_now).await? })
    }

    /// Makes the store that of this project, after a change of its name. Returns the store's name.
    pub async fn adopt_store(config: &Config, store: Option<&str>) -> Result<String> {
        let store = engine::open_store(config, store).await?;
        store.set_owner(config.name.as_deref()).await?;
        store.close().await;
        Ok(store.name().to_owned())
    }

    /// Runs each `keys_from` that has no stored keys yet. One that fails is only a warning.
    pub async fn list_new_keys(&self) -> Result<()> {
        self.project.list_new_keys(&mut Default::default()).await
    }

    pub fn store(&self) -> &Store {
        &self.project.store
    }

    /// Ticks on any write to the store, on an edit, and when time brings a new partition.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.project.changes()
    }

    pub fn config(&self) -> Arc<Config> {
        self.project.config()
    }

    /// Why the configuration on disk is not the one in force.
    pub fn config_error(&self) -> Option<String> {
        self.project.config_error()
    }

    /// Looks at everything as it is now. `look` holds a lock, so it should be quick.
    pub async fn read<T>(&self, look: impl FnOnce(&Mirror) -> T) -> Result<T> {
        Ok(look(&self.project.read(&every_asset).await?.mirror))
    }

    /// Runs `task` while keeping [`Service::changes`] ticking.
    pub async fn following<T>(&self, task: impl Future<Output = T>) -> T {
        let project = self.project.clone();
        let follower = tokio::spawn(async move { project.follow().await });
        let result = task.await;
        follower.abort();
        follower.await.ok();
        result
    }

    /// Runs `task` while delivering what webhooks are owed, and then tries what is still due.
    pub async fn notifying<T>(&self, task: impl Future<Output = T>) -> T {
        let (end, is_ending) = watch::channel(false);
        let courier = tokio::spawn(self.project.clone().deliver_news(is_ending));
        let result = task.await;
        end.send_replace(true);
        courier.await.ok();
        result
    }

    /// Executes runs, inside [`Service::following`].
    pub async fn work(&self, options: WorkerOptions, orders: watch::Receiver<Order>) -> Result<()> {
        engine::work(self.project.clone(), options, orders).await
    }
}

fn every_asset(board: &Board) -> Result<Vec<AssetId>> {
    Ok((0..board.graph().catalog.assets.len()).collect())
}

fn assets_of(backfill: Backfill) -> impl Fn(&Board) -> Result<Vec<AssetId>> + Sync {
    move |board| {
        Ok(backfill.assets.iter().filter_map(|name| board.graph().catalog.id_of(name)).collect())
    }
}

fn no_assets(_: &Board) -> Result<Vec<AssetId>> {
    Ok(Vec::new())
}
