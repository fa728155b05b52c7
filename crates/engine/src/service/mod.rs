//! The use cases: everything that a person or a program can ask infill to do.
//!
//! The command line, the REST API and the dashboard all call these methods and add no rules of
//! their own, so they cannot disagree. Each file adds the methods of one subject to [`Service`].

mod access;
mod assets;
mod attention;
pub mod audit;
mod backfills;
mod check;
mod code_change;
mod control;
mod diagnosis;
mod launch;
mod logs;
mod marks;
pub mod metrics;
mod outside;
mod partitions;
mod refuse_secrets;
mod repeating_scans;
mod scan_failures;
mod scan_warnings;
mod scans;
mod stage;
mod upkeep;
mod why;

use std::path::Path;
use std::sync::Arc;

use infill_config::{Config, Secrets};
use infill_core::catalog::AssetId;
use infill_core::schedule::SchedulerState;
use infill_core::time::UnixSeconds;
use infill_store::Store;
use infill_wire::{Backfill, Error, Result};
use tokio::sync::watch;

pub use self::access::{SESSION_LIFETIME, TOKEN_PREFIX};
pub use self::partitions::PartitionPage;
use crate::project::{Project, open_store};
use crate::{Mirror, WorkerOptions, WorkerOrder, worker};

/// An open project and all that can be done with it. Clones are cheap, and share the project.
#[derive(Clone)]
pub struct Service {
    project: Arc<Project>,
}

impl Service {
    /// Loads `config_file` and opens its store, or `store_override` if that is given. If
    /// `pinned_now` is given, it decides which partitions exist, in place of the clock.
    pub async fn open(
        config_file: &Path,
        store_override: Option<&str>,
        pinned_now: Option<UnixSeconds>,
        secrets: &Secrets,
    ) -> Result<Self> {
        Ok(Self { project: Project::open(config_file, store_override, pinned_now, secrets).await? })
    }

    /// Records this project as the owner of the store, which is needed after the project's name has
    /// changed. Returns the store's name.
    pub async fn adopt_store(config: &Config, store_override: Option<&str>) -> Result<String> {
        let store = open_store(config, store_override).await?;
        store.set_owner(config.name.as_deref()).await?;
        store.close().await;
        Ok(store.name().to_owned())
    }

    /// Runs each `keys_from` that has no stored keys yet. A command that fails is logged as a
    /// warning.
    pub async fn list_new_keys(&self) -> Result<()> {
        self.project.list_new_keys(&mut Default::default()).await
    }

    pub fn secrets(&self) -> &Secrets {
        &self.project.secrets
    }

    pub fn store(&self) -> &Store {
        &self.project.store
    }

    /// Subscribes to a count that rises on any write to the store, on an edit of the configuration,
    /// and when time brings a new partition. To hear of what happens outside this process, use it
    /// inside [`Service::while_following_changes`].
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.project.changes()
    }

    /// The configuration in force, which is the last good one.
    pub fn config(&self) -> Arc<Config> {
        self.project.config()
    }

    /// Why the configuration on disk is not the one in force, if it is not.
    pub fn config_error(&self) -> Option<String> {
        self.project.config_error()
    }

    /// Returns, with the error to report, once the store's file has been removed or replaced.
    pub async fn until_store_is_gone(&self) -> Error {
        self.project.until_store_is_gone().await
    }

    /// Leaves what this process has worked out for the next one, and closes the store.
    pub async fn close(&self) {
        Box::pin(self.project.save_snapshots()).await;
        self.store().close().await;
    }

    /// Calls `inspect` with the mirror, caught up and with the facts of every asset. The mirror is
    /// locked meanwhile, so `inspect` should be quick.
    pub async fn with_mirror<T>(&self, inspect: impl FnOnce(&Mirror) -> T) -> Result<T> {
        Ok(inspect(&self.project.read(&every_asset).await?.mirror))
    }

    /// Runs `task`, and meanwhile follows the store, the configuration and the clock, so that
    /// [`Service::changes`] tells of what happens outside this process.
    pub async fn while_following_changes<T>(&self, task: impl Future<Output = T>) -> T {
        let project = self.project.clone();
        let follower = tokio::spawn(async move { project.follow_changes().await });
        let result = task.await;
        follower.abort();
        follower.await.ok();
        result
    }

    /// Runs `task`, and meanwhile delivers queued notifications to webhooks. When the task has
    /// ended, the deliveries that are due get one last attempt.
    pub async fn while_delivering_webhooks<T>(&self, task: impl Future<Output = T>) -> T {
        let (end_delivery, is_ending) = watch::channel(false);
        let deliverer = tokio::spawn(self.project.clone().deliver_webhooks(is_ending));
        let result = task.await;
        end_delivery.send_replace(true);
        deliverer.await.ok();
        result
    }

    /// Runs a worker until `orders` or `options` end it. Call it inside
    /// [`Service::while_following_changes`], or the worker does not hear of other processes'
    /// writes.
    pub async fn run_worker(
        &self,
        options: WorkerOptions,
        orders: watch::Receiver<WorkerOrder>,
    ) -> Result<()> {
        // A worker that is kept to some assets may not reach the data of the others.
        let (takes_everything, only_backfill) =
            (options.assets.is_empty() && options.pools.is_empty(), options.only_backfill);
        // This future is large, and every future that awaits it would otherwise hold a copy.
        let work = Box::pin(worker::work(self.project.clone(), options, orders));
        if takes_everything {
            self.while_tending_stages(only_backfill, work).await
        } else {
            work.await
        }
    }
}

/// For a caller that may use the facts of any asset.
fn every_asset(scheduler: &SchedulerState) -> Result<Vec<AssetId>> {
    Ok((0..scheduler.graph().catalog.assets.len()).collect())
}

/// For a caller that uses the facts of a backfill's assets. Those that are gone from the
/// configuration are left out.
fn assets_of(backfill: Backfill) -> impl Fn(&SchedulerState) -> Result<Vec<AssetId>> + Sync {
    move |scheduler| {
        Ok(backfill
            .assets
            .iter()
            .filter_map(|name| scheduler.graph().catalog.id_of(name))
            .collect())
    }
}
