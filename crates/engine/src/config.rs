//! The configuration as it is on disk now, or the last good one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use infill_config::{Config, Secrets, Watch};
use infill_core::time::UnixSeconds;
use infill_wire::Result;
use tokio::task::JoinHandle;

/// Looking at a handful of files is done before every run. Looking at thousands is spaced out.
const REST_PER_CHECK: u32 = 20;

/// An editor that saves in place leaves the file empty or half written for a moment.
const SETTLE: Duration = Duration::from_millis(25);
const SETTLE_TRIES: u32 = 4;

/// The caller holds locks, so a reload that waits for dbt goes on without it.
const QUICK_RELOAD: Duration = Duration::from_secs(1);

pub struct LiveConfig {
    file: PathBuf,
    secrets: Secrets,
    pub config: Arc<Config>,
    /// Why the file on disk is not the one in force.
    pub error: Option<String>,
    watch: Watch,
    next_check: Instant,
    reload: Option<JoinHandle<(Result<Config>, Watch)>>,
}

impl LiveConfig {
    pub fn load(file: &Path, now: UnixSeconds, secrets: &Secrets) -> Result<Self> {
        let mut watch = Watch::default();
        let config = Arc::new(Config::load(file, now, &mut watch, secrets)?);
        Ok(Self {
            file: file.to_owned(),
            secrets: secrets.clone(),
            config,
            error: None,
            watch,
            next_check: Instant::now(),
            reload: None,
        })
    }

    pub fn is_reloading(&self) -> bool {
        self.reload.is_some()
    }

    fn has_changed(&mut self) -> bool {
        let started = Instant::now();
        let has_changed = started >= self.next_check && self.watch.has_changed();
        if !has_changed && started >= self.next_check && self.watch.is_large() {
            self.next_check = Instant::now() + started.elapsed() * REST_PER_CHECK;
        }
        has_changed
    }

    /// Returns whether it read the files again.
    pub async fn refresh(&mut self, now: UnixSeconds) -> bool {
        let mut patience = Duration::ZERO;
        if self.reload.is_none() && self.has_changed() {
            let (file, secrets) = (self.file.clone(), self.secrets.clone());
            self.reload =
                Some(tokio::task::spawn_blocking(move || load_when_settled(&file, now, &secrets)));
            patience = QUICK_RELOAD;
        }
        let Some(reload) =
            self.reload.as_mut().filter(|it| it.is_finished() || !patience.is_zero())
        else {
            return false;
        };
        let Ok(finished) = tokio::time::timeout(patience, reload).await else { return false };
        self.reload = None;
        let Ok((loaded, mut watch)) = finished else { return false };
        let error =
            loaded.as_ref().err().map(|error| self.secrets.hide(&error.message).into_owned());
        match &error {
            Some(error) if self.error.as_ref() != Some(error) => {
                tracing::error!("{error}; the last good configuration stays in force");
            }
            None if self.error.is_some() => tracing::info!("the configuration is good again"),
            _ => {}
        }
        self.config =
            Arc::new(loaded.unwrap_or_else(|_| self.config.with_current_code(&mut watch)));
        (self.error, self.watch) = (error, watch);
        true
    }
}

fn load_when_settled(file: &Path, now: UnixSeconds, secrets: &Secrets) -> (Result<Config>, Watch) {
    let mut tries = 0;
    loop {
        let mut watch = Watch::default();
        let loaded = Config::load(file, now, &mut watch, secrets);
        tries += 1;
        if tries == SETTLE_TRIES || !watch.has_changed() {
            return (loaded, watch);
        }
        std::thread::sleep(SETTLE);
    }
}
