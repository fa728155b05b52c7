//! One process's handle on a project: its configuration, its store and the mirror of both.
//!
//! A write goes like this:
//!
//! 1. [`Project::write`] takes the store's write lock and then locks the mirror.
//! 2. It reloads the configuration if that has changed, catches the mirror up, and loads the facts
//!    that the caller needs. An edit of the project is recorded first, in a write of its own (see
//!    `edits.rs`). The mirror then matches the store, and no other process can write.
//! 3. The caller changes the mirror through the scheduler's methods, which do no I/O.
//! 4. [`Project::commit`] saves the difference, commits, and tells those who subscribe to
//!    [`Project::changes`].
//!
//! To abandon a write, drop its [`LockedMirror`]. The transaction rolls back, and the next catch-up
//! finds the unsaved changes and reads the mirror afresh. A read is the first two steps without the
//! write lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use infill_config::{Config, STATE_DIR, Secrets, make_state_dir};
use infill_core::catalog::Outline;
use infill_core::schedule::{OutsideRun, SchedulerState};
use infill_core::time::UnixSeconds;
use infill_process::LeaseFolder;
use infill_store::{Store, Transaction};
use infill_wire::{Error, Result, WorkerId};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use crate::activity_log::ActivityLog;
use crate::clock::now_millis;
use crate::leases::lease_folder;
use crate::live_config::LiveConfig;
use crate::mirror::{Mirror, NeededAssets, no_assets};

/// Recording an edit takes one write, or two with a rename. Any more are lost to a process with
/// another project, which may go on for as long as a deploy does.
const MAX_WRITES_FOR_AN_EDIT: u32 = 4;

const DEFAULT_STORE_FILE: &str = "store.db";

/// An open project, which all the tasks of a process share.
pub(crate) struct Project {
    pub store: Store,
    pub secrets: Secrets,
    leases: LeaseFolder,
    /// If set, this instant decides which partitions exist, in place of the clock.
    pinned_now: Option<UnixSeconds>,
    live_config: Mutex<LiveConfig>,
    /// A copy of the configuration in `live_config`, for callers that must not wait for a reload.
    current_config: watch::Sender<Arc<Config>>,
    config_error: watch::Sender<Option<String>>,
    is_reloading: AtomicBool,
    mirror: Arc<Mutex<Mirror>>,
    /// The mirror's change count, as it was last announced to subscribers.
    change_count: watch::Sender<u64>,
    /// The leases that had expired when the store was last asked. A lease that has expired never
    /// comes back, so an old answer is safe to act on.
    expired_leases: watch::Sender<Vec<String>>,
}

/// The mirror, locked, together with a transaction that sees the same revision of the store.
pub(crate) struct LockedMirror {
    pub tx: Transaction,
    pub mirror: OwnedMutexGuard<Mirror>,
    /// The leases that this write records as ended, whose files are removed once it has committed.
    ended_leases: Vec<String>,
}

impl Project {
    /// Loads the configuration in `file` and opens its store, or `store_override` if that is given.
    pub async fn open(
        file: &Path,
        store_override: Option<&str>,
        pinned_now: Option<UnixSeconds>,
        secrets: &Secrets,
    ) -> Result<Arc<Self>> {
        let now = pinned_now.unwrap_or(now_millis().seconds());
        let live = LiveConfig::load(file, now, secrets)?;
        let store = open_store(&live.config, store_override).await?;
        store.check_owner(live.config.name.as_deref()).await?;
        Ok(Arc::new(Self {
            leases: lease_folder(&store),
            store,
            secrets: secrets.clone(),
            expired_leases: watch::Sender::default(),
            pinned_now,
            mirror: Arc::new(Mutex::new(Mirror::new(live.config.project.clone(), now))),
            current_config: watch::Sender::new(live.config.clone()),
            live_config: Mutex::new(live),
            config_error: watch::Sender::new(None),
            is_reloading: AtomicBool::new(false),
            change_count: watch::Sender::new(0),
        }))
    }

    /// The instant that decides which partitions exist.
    pub fn now(&self) -> UnixSeconds {
        self.pinned_now.unwrap_or(now_millis().seconds())
    }

    /// Subscribes to the mirror's change count, which moves whenever a page could look different.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.change_count.subscribe()
    }

    /// Subscribes to reloads of the configuration. The value is the error of the latest, if it
    /// failed.
    pub fn reloads(&self) -> watch::Receiver<Option<String>> {
        self.config_error.subscribe()
    }

    /// The configuration in force, which is the last good one.
    pub fn config(&self) -> Arc<Config> {
        self.current_config.borrow().clone()
    }

    /// Whether the code on disk has changed and its new versions are not known yet.
    pub fn is_reloading(&self) -> bool {
        self.is_reloading.load(Ordering::Relaxed)
    }

    /// Why the configuration on disk is not the one in force, if it is not.
    pub fn config_error(&self) -> Option<String> {
        self.config_error.borrow().clone()
    }

    /// Catches the mirror up to a snapshot of the store, with the facts that `needs` names. It does
    /// not wait for writers in other processes, except once after the project has been edited.
    pub async fn read(self: &Arc<Self>, needs: NeededAssets<'_>) -> Result<LockedMirror> {
        // The catch-up runs in a task of its own, so that it finishes even if the caller is
        // dropped. One that stopped halfway would force the next to read everything afresh.
        let project = self.clone();
        let caught_up = tokio::spawn(async move { project.read_after_any_edit().await });
        let mut locked = caught_up.await.map_err(|error| Error::system(error.to_string()))??;
        locked.mirror.load_facts(&mut locked.tx, needs).await?;
        Ok(locked)
    }

    async fn read_after_any_edit(&self) -> Result<LockedMirror> {
        let mut locked = self.lock_for_read().await?;
        if !locked.mirror.has_unrecorded_edit() {
            return Ok(locked);
        }
        let outline = Outline::of(locked.mirror.scheduler.graph());
        let is_optional = locked.mirror.stored_outline_hash.is_some()
            && locked.stored_outline().await?.needs_no_rewrite_for(&outline);
        drop(locked);
        let recorded = self.lock_for_write(Mirror::has_unrecorded_edit).await.map(drop);
        let mut locked = self.lock_for_read().await?;
        // A store that cannot be written, as on a full disk, can still be read after an edit of code.
        if recorded.is_err() && is_optional {
            locked.mirror.last_recorded_outline = locked.mirror.outline_hash.clone();
            return Ok(locked);
        }
        recorded.map(|()| locked)
    }

    async fn lock_for_read(&self) -> Result<LockedMirror> {
        let mirror = self.lock_mirror().await;
        self.catch_up(self.store.read().await?, mirror).await
    }

    pub(crate) async fn lock_mirror(&self) -> OwnedMutexGuard<Mirror> {
        self.mirror.clone().lock_owned().await
    }

    /// Looks at the mirror as it was last caught up, without asking the store.
    pub async fn peek_mirror<T>(&self, inspect: impl FnOnce(&Mirror) -> T) -> T {
        inspect(&*self.mirror.lock().await)
    }

    /// Begins a write, with the facts that `needs` names. Every write also records the end of any
    /// lease that has ended, so that a dead worker's runs never hold up the caller.
    pub async fn write(self: &Arc<Self>, needs: NeededAssets<'_>) -> Result<LockedMirror> {
        self.begin_write(needs, Mirror::differs_from_stored_outline).await
    }

    /// Like [`Project::write`], for a caller that records no result and no mark. It leaves the
    /// store's outline to any process with another project that has written since this one did.
    pub async fn write_no_results(
        self: &Arc<Self>,
        needs: NeededAssets<'_>,
    ) -> Result<LockedMirror> {
        self.begin_write(needs, Mirror::has_unrecorded_edit).await
    }

    async fn begin_write(
        self: &Arc<Self>,
        needs: NeededAssets<'_>,
        must_record_edit: fn(&Mirror) -> bool,
    ) -> Result<LockedMirror> {
        let needs = &|scheduler: &SchedulerState| {
            let silent = self
                .silent_outside_runs(scheduler)
                .flat_map(|run| run.held_assets(scheduler.graph()));
            Ok(silent.chain(needs(scheduler)?).collect())
        };
        let mut locked = self.lock_for_write(must_record_edit).await?;
        // Reading an asset's facts can take seconds, and other processes should not wait for that.
        // So the write lock is given up while they are read.
        if !locked.mirror.unloaded_assets(needs)?.is_empty() {
            drop(locked);
            drop(self.read(needs).await?);
            locked = self.lock_for_write(must_record_edit).await?;
        }
        locked.mirror.load_facts(&mut locked.tx, needs).await?;
        for (worker, lease) in self.workers_with_ended_leases(&locked.mirror) {
            locked.mirror.scheduler.end_lease(worker);
            locked.ended_leases.push(lease);
        }
        let scheduler = &mut locked.mirror.scheduler;
        let has_its_facts = |run: &&OutsideRun| {
            run.held_assets(scheduler.graph())
                .iter()
                .all(|asset| scheduler.statuses.is_loaded(*asset))
        };
        for run in
            self.silent_outside_runs(scheduler).filter(has_its_facts).cloned().collect::<Vec<_>>()
        {
            scheduler.give_up_outside_run(run, "nothing more was heard of it".to_owned());
        }
        Ok(locked)
    }

    /// Saves and commits a write, and returns the mirror's change count after it.
    pub async fn commit(&self, locked: LockedMirror) -> Result<u64> {
        Ok(self.save_and_commit(locked).await?.change_count)
    }

    async fn save_and_commit(&self, locked: LockedMirror) -> Result<OwnedMutexGuard<Mirror>> {
        let LockedMirror { tx, mut mirror, ended_leases } = locked;
        for event in &mut mirror.scheduler.changes.events {
            self.secrets.mask_in_place(&mut event.detail);
        }
        let activity_log = ActivityLog::of(&mirror.scheduler.changes);
        mirror.commit(tx).await?;
        activity_log.write();
        ended_leases.iter().for_each(|lease| self.leases.remove_lease(lease));
        self.announce_changes(&mirror);
        Ok(mirror)
    }

    /// Takes the locks, after recording the project's edit if `must_record_edit` says so.
    async fn lock_for_write(&self, must_record_edit: fn(&Mirror) -> bool) -> Result<LockedMirror> {
        for _ in 0..MAX_WRITES_FOR_AN_EDIT {
            let mut locked = self.take_write_locks().await?;
            // While a reload is under way, this project is known to be out of date itself.
            if !must_record_edit(&locked.mirror) || self.is_reloading() {
                return Ok(locked);
            }
            let has_rewritten_rows = Box::pin(locked.record_edit()).await?;
            let mut mirror = self.save_and_commit(locked).await?;
            if has_rewritten_rows {
                mirror.distrust();
            }
        }
        self.take_write_locks().await
    }

    /// Takes the store's write lock and the mirror's lock, and catches the mirror up.
    async fn take_write_locks(&self) -> Result<LockedMirror> {
        // A page may be holding the mirror while it loads facts. Waiting for it here, before taking
        // the write lock, keeps other processes from waiting too.
        drop(self.mirror.lock().await);
        // The store is locked before the mirror, so that pages can use the mirror while another
        // process has the write lock.
        let tx = self.store.write().await?;
        self.catch_up(tx, self.lock_mirror().await).await
    }

    /// Reloads the configuration if it has changed, and brings the mirror to the revision that `tx`
    /// sees.
    pub(crate) async fn catch_up(
        &self,
        mut tx: Transaction,
        mut mirror: OwnedMutexGuard<Mirror>,
    ) -> Result<LockedMirror> {
        let mut live = self.live_config.lock().await;
        if live.refresh(self.now()).await {
            self.current_config.send_replace(live.config.clone());
            self.config_error.send_replace(live.error.clone());
        }
        self.is_reloading.store(live.is_reloading(), Ordering::Relaxed);
        mirror.catch_up(&mut tx, &live.config.project, self.now()).await?;

        self.announce_changes(&mirror);
        Ok(LockedMirror { tx, mirror, ended_leases: Vec::new() })
    }

    /// Wakes the subscribers of [`Project::changes`], unless they have been told of this count
    /// already.
    fn announce_changes(&self, mirror: &Mirror) {
        self.change_count.send_if_modified(|seen| {
            std::mem::replace(seen, mirror.change_count) != mirror.change_count
        });
    }

    /// The id and the lease of each registered worker whose processes are known to be gone.
    fn workers_with_ended_leases(&self, mirror: &Mirror) -> Vec<(WorkerId, String)> {
        let expired = self.expired_leases.borrow();
        let has_ended = |lease: &String| {
            expired.contains(lease) || self.leases.has_ended(lease, self.store.may_be_recovering())
        };
        let ended = mirror.scheduler.workers.iter().filter(|worker| has_ended(&worker.lease));
        ended.map(|worker| (worker.id, worker.lease.clone())).collect()
    }

    /// While the store was out of reach nobody could be heard, so each outside run first gets time to speak again.
    fn silent_outside_runs<'a>(
        &self,
        scheduler: &'a SchedulerState,
    ) -> impl Iterator<Item = &'a OutsideRun> + use<'a> {
        let is_trusted = !self.store.may_be_recovering();
        scheduler.silent_outside_runs().filter(move |_| is_trusted)
    }

    /// Records the end of every lease that has ended, and of each outside run that has fallen silent. It takes the write lock only if there is one.
    pub async fn record_lost_workers(self: &Arc<Self>) -> Result<()> {
        self.expired_leases.send_replace(self.store.expired_leases().await?);
        let has_any = |mirror: &Mirror| {
            !self.workers_with_ended_leases(mirror).is_empty()
                || self.silent_outside_runs(&mirror.scheduler).next().is_some()
        };
        if self.peek_mirror(has_any).await {
            self.commit(self.write_no_results(&no_assets).await?).await?;
        }
        Ok(())
    }
}

/// The store's address, and the folder that a relative path starts from. It is `store_override` if that is
/// given, or else the configuration's store, or else the default one.
pub(crate) fn store_address<'a>(
    config: &'a Config,
    store_override: Option<&'a str>,
) -> (&'a str, PathBuf) {
    match (store_override, &config.store) {
        (Some(store_override), _) => (store_override, PathBuf::from(".")),
        (None, Some(configured)) => (configured, config.dir.clone()),
        (None, None) => (DEFAULT_STORE_FILE, config.dir.join(STATE_DIR)),
    }
}

pub(crate) async fn open_store(config: &Config, store_override: Option<&str>) -> Result<Store> {
    if store_override.is_none() && config.store.is_none() {
        make_state_dir(&config.dir);
    }
    let (address, base) = store_address(config, store_override);
    Store::open(address, &base).await
}

/// Like [`open_store`], but it creates nothing and migrates nothing.
pub(crate) async fn open_store_as_it_is(
    config: &Config,
    store_override: Option<&str>,
) -> Result<Option<Store>> {
    let (address, base) = store_address(config, store_override);
    Store::open_as_it_is(address, &base).await
}
