//! One process's handle on a project: its configuration, its store and the mirror of both.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use infill_config::{Config, Secrets, make_state_dir};
use infill_core::time::UnixSeconds;
use infill_process::LeaseFolder;
use infill_store::{Store, Tx};
use infill_wire::{Error, Result, WorkerId};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::config::LiveConfig;
use super::journal::Journal;
use super::{Mirror, Needs};

pub struct Project {
    pub store: Store,
    pub secrets: Secrets,
    leases: LeaseFolder,
    pinned_now: Option<UnixSeconds>,
    config: Mutex<LiveConfig>,
    /// The same, for those who must not wait for a reload.
    in_force: watch::Sender<Arc<Config>>,
    config_error: watch::Sender<Option<String>>,
    is_reloading: AtomicBool,
    mirror: Arc<Mutex<Mirror>>,
    generation: watch::Sender<u64>,
    /// As the store last said. A lease that has expired stays so.
    expired_leases: watch::Sender<Vec<String>>,
}

/// The mirror, locked, and a transaction that sees the same revision.
pub struct Session {
    pub tx: Tx,
    pub mirror: OwnedMutexGuard<Mirror>,
    ended_leases: Vec<String>,
}

impl Project {
    /// `store` overrides the configuration's, and `pinned_now` the clock that partitions go by.
    pub async fn open(
        file: &Path,
        store: Option<&str>,
        pinned_now: Option<UnixSeconds>,
        secrets: &Secrets,
    ) -> Result<Arc<Self>> {
        let now = pinned_now.unwrap_or(crate::clock::now_millis().seconds());
        let live = LiveConfig::load(file, now, secrets)?;
        let store = open_store(&live.config, store).await?;
        store.check_owner(live.config.name.as_deref()).await?;
        Ok(Arc::new(Self {
            leases: crate::leases::lease_folder(&store),
            store,
            secrets: secrets.clone(),
            expired_leases: watch::Sender::default(),
            pinned_now,
            mirror: Arc::new(Mutex::new(Mirror::new(live.config.project.clone(), now))),
            in_force: watch::Sender::new(live.config.clone()),
            config: Mutex::new(live),
            config_error: watch::Sender::new(None),
            is_reloading: AtomicBool::new(false),
            generation: watch::Sender::new(0),
        }))
    }

    /// The instant that decides which partitions exist.
    pub fn now(&self) -> UnixSeconds {
        self.pinned_now.unwrap_or(crate::clock::now_millis().seconds())
    }

    pub fn changes(&self) -> watch::Receiver<u64> {
        self.generation.subscribe()
    }

    /// Ticks each time the configuration is read again.
    pub(super) fn reloads(&self) -> watch::Receiver<Option<String>> {
        self.config_error.subscribe()
    }

    pub fn config(&self) -> Arc<Config> {
        self.in_force.borrow().clone()
    }

    /// The code on disk has changed, and its new versions are not known yet.
    pub(super) fn is_reloading(&self) -> bool {
        self.is_reloading.load(Ordering::Relaxed)
    }

    pub fn config_error(&self) -> Option<String> {
        self.config_error.borrow().clone()
    }

    /// A snapshot. It does not wait for writers in other processes.
    pub async fn read(self: &Arc<Self>, needs: Needs<'_>) -> Result<Session> {
        // In a task of its own, because a catch-up that is dropped halfway has to start afresh.
        let project = self.clone();
        let caught_up = tokio::spawn(async move {
            let mirror = project.mirror.clone().lock_owned().await;
            project.catch_up(project.store.read().await?, mirror).await
        });
        let mut session = caught_up.await.map_err(|error| Error::system(error.to_string()))??;
        session.mirror.load(&mut session.tx, needs).await?;
        Ok(session)
    }

    /// The mirror as it last was, without asking the store.
    pub(super) async fn glance<T>(&self, look: impl FnOnce(&Mirror) -> T) -> T {
        look(&*self.mirror.lock().await)
    }

    /// Takes the store's write lock. Leases that have ended are recorded as such first.
    pub async fn write(self: &Arc<Self>, needs: Needs<'_>) -> Result<Session> {
        let mut session = self.begin_write().await?;
        // Reading an asset's facts can take seconds, for which other processes should not wait.
        if !session.mirror.unloaded(needs)?.is_empty() {
            drop(session);
            drop(self.read(needs).await?);
            session = self.begin_write().await?;
        }
        session.mirror.load(&mut session.tx, needs).await?;
        for (worker, lease) in self.ended_leases(&session.mirror) {
            session.mirror.board.end_lease(worker);
            session.ended_leases.push(lease);
        }
        Ok(session)
    }

    /// Returns the mirror's generation after the write.
    pub async fn commit(&self, Session { tx, mut mirror, ended_leases }: Session) -> Result<u64> {
        for event in &mut mirror.board.changes.events {
            self.secrets.hide_in(&mut event.detail);
        }
        let journal = Journal::of(&mirror.board.changes);
        mirror.commit(tx).await?;
        journal.write();
        ended_leases.iter().for_each(|lease| self.leases.clear(lease));
        self.announce(&mirror);
        Ok(mirror.generation)
    }

    async fn begin_write(&self) -> Result<Session> {
        // Other processes should not wait while a page here loads facts.
        drop(self.mirror.lock().await);
        // In this order, so that pages are not kept waiting while the store is locked.
        let tx = self.store.write().await?;
        self.catch_up(tx, self.mirror.clone().lock_owned().await).await
    }

    async fn catch_up(&self, mut tx: Tx, mut mirror: OwnedMutexGuard<Mirror>) -> Result<Session> {
        let mut live = self.config.lock().await;
        if live.refresh(self.now()).await {
            self.in_force.send_replace(live.config.clone());
            self.config_error.send_replace(live.error.clone());
        }
        self.is_reloading.store(live.is_reloading(), Ordering::Relaxed);
        mirror.catch_up(&mut tx, &live.config.project, self.now()).await?;

        self.announce(&mirror);
        Ok(Session { tx, mirror, ended_leases: Vec::new() })
    }

    fn announce(&self, mirror: &Mirror) {
        self.generation.send_if_modified(|seen| {
            std::mem::replace(seen, mirror.generation) != mirror.generation
        });
    }

    fn ended_leases(&self, mirror: &Mirror) -> Vec<(WorkerId, String)> {
        let expired = self.expired_leases.borrow();
        let has_ended = |lease: &String| {
            expired.contains(lease) || self.leases.has_ended(lease, self.store.may_be_recovering())
        };
        let ended = mirror.board.workers.iter().filter(|worker| has_ended(&worker.lease));
        ended.map(|worker| (worker.id, worker.lease.clone())).collect()
    }

    pub(super) async fn record_lost_workers(self: &Arc<Self>) -> Result<()> {
        self.expired_leases.send_replace(self.store.expired_leases().await?);
        if self.glance(|mirror| !self.ended_leases(mirror).is_empty()).await {
            self.commit(self.write(&|_| Ok(Vec::new())).await?).await?;
        }
        Ok(())
    }
}

/// `chosen` overrides the configuration's.
pub async fn open_store(config: &Config, chosen: Option<&str>) -> Result<Store> {
    match (chosen, &config.store) {
        (Some(chosen), _) => Store::open(chosen, Path::new(".")).await,
        (None, Some(configured)) => Store::open(configured, &config.dir).await,
        (None, None) => Store::open("store.db", &make_state_dir(&config.dir)).await,
    }
}
